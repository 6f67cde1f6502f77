package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/artifacts"
)

// layoutAnnotation, on our namespace, holds the layout that was last installed.
const layoutAnnotation = "training.kubeflow.org/layout"

// layout is every choice that shapes an installation.
type layout struct {
	HA              bool     `json:"ha,omitempty"`
	FreeVersions    bool     `json:"freeVersions,omitempty"`
	PreferV1        bool     `json:"preferV1,omitempty"`
	WatchNamespace  string   `json:"watchNamespace,omitempty"`
	StorageClass    string   `json:"storageClass,omitempty"`
	APIServerImage  string   `json:"apiserverImage,omitempty"`
	ControllerImage string   `json:"controllerImage,omitempty"`
	EtcdImage       string   `json:"etcdImage,omitempty"`
	Components      []string `json:"components,omitempty"`
	APIServerArgs   []string `json:"apiserverArgs,omitempty"`
	ControllerArgs  []string `json:"controllerArgs,omitempty"`

	// versions are those to serve, which the checks work out.
	versions []string
}

// addFlags binds the layout to flags, with its present values as their defaults.
func (l *layout) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&l.HA, "ha", l.HA, "Run two API servers on a three-member etcd, and two controllers")
	flags.BoolVar(&l.FreeVersions, "free-versions", l.FreeVersions, "Serve only the versions of kubeflow.org that nothing else uses")
	flags.BoolVar(&l.PreferV1, "prefer-v1", l.PreferV1, "Make v1 the version that kubectl shows")
	flags.StringVar(&l.WatchNamespace, "watch-namespace", l.WatchNamespace, "Limit the controller, and its rights, to this namespace")
	flags.StringVar(&l.StorageClass, "storage-class", l.StorageClass, "The class of the store's volumes, if not the cluster's default")
	flags.StringVar(&l.APIServerImage, "apiserver-image", l.APIServerImage, "Another image for the API server")
	flags.StringVar(&l.ControllerImage, "controller-image", l.ControllerImage, "Another image for the controller")
	flags.StringVar(&l.EtcdImage, "etcd-image", l.EtcdImage, "Another image for etcd, with --ha")
	flags.StringSliceVar(&l.Components, "component", l.Components, "Optional parts of the manifests: "+strings.Join(optionalComponents(), ", "))
	flags.StringArrayVar(&l.APIServerArgs, "apiserver-arg", l.APIServerArgs, "A further argument for the API server (repeatable)")
	flags.StringArrayVar(&l.ControllerArgs, "controller-arg", l.ControllerArgs, "A further argument for the controller (repeatable)")
}

// optionalComponents are the shipped components that no flag of their own selects.
func optionalComponents() []string {
	var names []string
	entries, _ := artifacts.FS.ReadDir("components") // The compiler has embedded it.
	for _, entry := range entries {
		if !slices.Contains([]string{"ha", "migrated", "one-namespace", "shared-group"}, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// override takes the flags that the user gave, and keeps the rest. An empty value clears a list.
func (l *layout) override(given *pflag.FlagSet) error {
	own := pflag.NewFlagSet("layout", pflag.ContinueOnError)
	l.addFlags(own)
	var err error
	given.Visit(func(flag *pflag.Flag) {
		if own.Lookup(flag.Name) == nil || err != nil {
			return
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			err = own.Lookup(flag.Name).Value.(pflag.SliceValue).Replace(slices.DeleteFunc(list.GetSlice(), func(item string) bool { return item == "" }))
		} else {
			err = own.Set(flag.Name, flag.Value.String())
		}
	})
	return err
}

// recordedLayout returns the layout that was last installed, or nil.
func (c *cluster) recordedLayout(ctx context.Context) (*layout, error) {
	namespace, err := c.kube.CoreV1().Namespaces().Get(ctx, systemNamespace, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	record, ok := namespace.Annotations[layoutAnnotation]
	if !ok {
		return nil, nil
	}
	var l layout
	if err := json.Unmarshal([]byte(record), &l); err != nil {
		return nil, fmt.Errorf("reading annotation %s of namespace %s: %w", layoutAnnotation, systemNamespace, err)
	}
	return &l, nil
}
