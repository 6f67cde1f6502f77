package embeddedetcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// connect returns a client that reads, writes and watches by function calls. All else goes through the socket.
func (s *Server) connect() (*kubernetes.Client, error) {
	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{s.Endpoint}, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	calls := adapter.KvServerToKvClient(v3rpc.NewQuotaKVServer(s.etcd.Server))
	client.KV = clientv3.NewKVFromKVClient(directKV{calls, clientv3.RetryKVClient(client.Client)}, client.Client)
	client.Watcher = clientv3.NewWatchFromWatchClient(adapter.WatchServerToWatchClient(v3rpc.NewWatchServer(s.etcd.Server)), client.Client)
	return client, nil
}

// directKV adds the one call that etcd's adapter lacks.
type directKV struct {
	pb.KVClient
	socket pb.KVClient
}

func (kv directKV) RangeStream(ctx context.Context, request *pb.RangeRequest, options ...grpc.CallOption) (pb.KV_RangeStreamClient, error) {
	return kv.socket.RangeStream(ctx, request, options...)
}
