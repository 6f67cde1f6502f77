package identity

import (
	"errors"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/training-apiserver/training-apiserver/pkg/apiserver/embeddedetcd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *clientv3.Client {
	t.Helper()
	server, err := embeddedetcd.Start(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(server.Stop)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Endpoint}, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func checker(store *clientv3.Client, host *fake.Clientset) *Checker {
	return New(store, "/registry", host.CoreV1(), "system")
}

func TestReplicasThatStartTogetherAllServe(t *testing.T) {
	store, host := newStore(t), fake.NewClientset()
	var replicas errgroup.Group
	for range 8 {
		replicas.Go(func() error { return checker(store, host).Check(t.Context()) })
	}
	must(t, replicas.Wait())
}

func TestCrashBeforeTheRecordIsWrittenDoesNoHarm(t *testing.T) {
	store, host := newStore(t), fake.NewClientset()
	crashed := true
	host.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return crashed, nil, errors.New("crash")
	})
	if err := checker(store, host).Check(t.Context()); err == nil || errors.Is(err, ErrWrongStore) {
		t.Fatalf("with no record written: %v", err)
	}
	crashed = false
	must(t, checker(store, host).Check(t.Context()))
}

func TestWrongStoreIsRefusedUntilTheRecordIsDeleted(t *testing.T) {
	cases := map[string]func(t *testing.T, right, wrong *clientv3.Client){
		"is empty": func(*testing.T, *clientv3.Client, *clientv3.Client) {},
		"this is store": func(t *testing.T, _, wrong *clientv3.Client) {
			must(t, checker(wrong, fake.NewClientset()).Check(t.Context()))
		},
		"old copy": func(t *testing.T, right, wrong *clientv3.Client) {
			reply, err := right.Get(t.Context(), "/registry/identity")
			must(t, err)
			_, err = wrong.Put(t.Context(), "/registry/identity", string(reply.Kvs[0].Value))
			must(t, err)
		},
	}
	for fault, prepare := range cases {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			right, wrong, host := newStore(t), newStore(t), fake.NewClientset()
			records := host.CoreV1().ConfigMaps("system")
			shown := func() string {
				record, err := records.Get(t.Context(), RecordName, metav1.GetOptions{})
				must(t, err)
				return record.Data[RefusalKey]
			}
			must(t, checker(right, host).Check(t.Context()))
			_, err := right.Put(t.Context(), "/registry/job", "")
			must(t, err)
			must(t, checker(right, host).Check(t.Context()))
			prepare(t, right, wrong)

			if err := checker(wrong, host).Check(t.Context()); !errors.Is(err, ErrWrongStore) || !strings.Contains(shown(), fault) {
				t.Fatalf("got %v, and the record says %q", err, shown())
			}
			must(t, checker(right, host).Check(t.Context()))
			if shown() != "" {
				t.Errorf("the right store is back, but the record says %q", shown())
			}
			must(t, records.Delete(t.Context(), RecordName, metav1.DeleteOptions{}))
			must(t, checker(wrong, host).Wait(t.Context()))
		})
	}
}

func TestRunningServerNoticesAWipeEvenWithoutARecord(t *testing.T) {
	store, host := newStore(t), fake.NewClientset()
	running := checker(store, host)
	must(t, running.Check(t.Context()))
	_, err := store.Delete(t.Context(), "/", clientv3.WithPrefix())
	must(t, err)
	must(t, host.CoreV1().ConfigMaps("system").Delete(t.Context(), RecordName, metav1.DeleteOptions{}))
	if err := running.Check(t.Context()); !errors.Is(err, ErrWrongStore) {
		t.Fatal(err)
	}
}
