package registry

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/watch"
)

// Watch tells a client to list again if it resumes from a version that this store has yet to reach. Such a version
// is from the CRD that we replaced, or from a store that was lost, and the library would keep that watch open and silent.
func (r jobREST) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	// A version that does not parse is the library's to refuse.
	if from, err := r.Storage.Versioner().ParseResourceVersion(options.ResourceVersion); err == nil && from > 0 {
		current, err := r.Storage.Storage.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		} else if from > current {
			return nil, apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is from another store: this one is at %d", from, current))
		}
	}
	return r.Store.Watch(ctx, options)
}
