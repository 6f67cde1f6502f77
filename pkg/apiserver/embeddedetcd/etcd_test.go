package embeddedetcd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const testQuota = 8 << 20

func connect(t *testing.T, dir string) (*Server, *clientv3.Client) {
	t.Helper()
	server, err := start(t.Context(), dir, testQuota)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Endpoint}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return server, client
}

func TestDataOutlivesTheServerInAnyDirectory(t *testing.T) {
	for name, sub := range map[string]string{"plain": "d", "deep": strings.Repeat("deep/", 40), "spaced": "a b:é", "url": "5%#?"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), sub)
			server, client := connect(t, dir)
			if _, err := client.Put(t.Context(), "key", "value"); err != nil {
				t.Fatal(err)
			}
			socket := strings.TrimPrefix(server.Endpoint, "unix://")
			if info, err := os.Stat(filepath.Dir(socket)); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the socket's directory is not private: %v, %v", info, err)
			}
			_ = client.Close()
			server.Stop()
			if _, err := os.Stat(socket); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the socket is left behind: %v", err)
			}

			_, client = connect(t, dir)
			if reply, err := client.Get(t.Context(), "key"); err != nil || len(reply.Kvs) != 1 {
				t.Fatalf("after a restart: %v, %v", reply, err)
			}
		})
	}
}

func TestSecondServerIsRefusedAndHarmless(t *testing.T) {
	dir := t.TempDir()
	_, client := connect(t, dir)
	if _, err := Start(t.Context(), dir); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("second start: %v", err)
	}
	if _, err := client.Put(t.Context(), "key", "value"); err != nil {
		t.Fatal(err)
	}
}

// fill writes to the keys that key names until the quota stops it.
func fill(t *testing.T, server *Server, client *clientv3.Client, key func(int) string) {
	t.Helper()
	for i := range 200 {
		if _, err := client.Put(t.Context(), key(i), strings.Repeat("x", 200<<10)); errors.Is(err, rpctypes.ErrNoSpace) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		server.etcd.Server.Backend().ForceCommit()
	}
	t.Fatal("the store never filled")
}

func TestStoreFullOfHistoryRecovers(t *testing.T) {
	server, client := connect(t, t.TempDir())
	fill(t, server, client, func(int) string { return "job" })
	if err := server.reclaimSpace(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Put(t.Context(), "key", "value"); err != nil {
		t.Fatal(err)
	}
	if size := server.etcd.Server.Backend().Size(); size > testQuota/4 {
		t.Errorf("the database still takes %d bytes", size)
	}
}

func TestStoreFullOfJobsRecoversOnceTheyAreDeleted(t *testing.T) {
	server, client := connect(t, t.TempDir())
	fill(t, server, client, func(i int) string { return fmt.Sprint("job", i) })
	// This may win back the file's unused end, but no more.
	_ = server.reclaimSpace(t.Context())
	fill(t, server, client, func(i int) string { return fmt.Sprint("job-late", i) })
	if _, err := client.Delete(t.Context(), "job", clientv3.WithPrefix()); err != nil {
		t.Fatal(err)
	}
	if err := server.reclaimSpace(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Put(t.Context(), "key", strings.Repeat("x", 1<<20)); err != nil {
		t.Fatal(err)
	}
}
