package embeddedetcd

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// Direct makes the API server's stores call this etcd as a library. The stores that
// k8s.io/apiserver opens can only use gRPC, which here would be a fifth of the cost of a write.
func (s *Server) Direct(options generic.RESTOptionsGetter) generic.RESTOptionsGetter {
	return directOptions{options, s}
}

type directOptions struct {
	generic.RESTOptionsGetter
	server *Server
}

func (d directOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := d.RESTOptionsGetter.GetRESTOptions(resource, example)
	options.Decorator = d.server.openStore
	return options, err
}

// openStore is a generic.StorageDecorator: an etcd store behind a watch cache.
func (s *Server) openStore(config *storagebackend.ConfigForResource, resourcePrefix string, key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	// All the stores get the same compactor, and are closed together.
	compactor, versioner := etcd3.StartCompactorPerEndpoint(s.client.Client, config.CompactionInterval), storage.APIObjectVersioner{}
	store, err := etcd3.New(s.client, compactor, config.Codec, newObject, newList, config.Prefix, resourcePrefix, config.GroupResource,
		etcd3.WithCorruptObjErrorHandlingTransformer(config.Transformer), config.LeaseManagerConfig,
		etcd3.WithCorruptObjErrorHandlingDecoder(etcd3.NewDefaultDecoder(config.Codec, versioner)), versioner)
	if err != nil {
		return nil, nil, err
	}
	uncached := etcd3.NewStoreWithUnsafeCorruptObjectDeletion(store, config.GroupResource)
	watchCache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage: uncached, Versioner: versioner, Codec: config.Codec,
		GroupResource: config.GroupResource, ResourcePrefix: resourcePrefix, EventsHistoryWindow: config.EventsHistoryWindow,
		KeyFunc: key, NewFunc: newObject, NewListFunc: newList, GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
	})
	if err != nil {
		return nil, nil, err
	}
	cached := cacher.NewCacheDelegator(watchCache, uncached)
	return cached, sync.OnceFunc(func() {
		cached.Stop()
		watchCache.Stop()
		store.Close()
		compactor.Stop()
	}), nil
}
