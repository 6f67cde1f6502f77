package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
)

const day = 24 * time.Hour

// host is a cluster with one APIService of ours and one of someone else's.
type host struct {
	*testing.T
	core    *fake.Clientset
	dynamic *dynamicfake.FakeDynamicClient
	clock   *clocktesting.FakeClock
}

func newHost(t *testing.T) host {
	t.Helper()
	apiService := func(name, service string) runtime.Object {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
			"metadata": map[string]any{"name": name},
			"spec":     map[string]any{"service": map[string]any{"name": service, "namespace": "system"}},
		}}
	}
	dynamic := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), apiService("ours", "api"), apiService("theirs", "other"))
	return host{t, fake.NewClientset(), dynamic, clocktesting.NewFakeClock(time.Now())}
}

func (h host) replica() *Manager {
	m := &Manager{
		options: Options{ServiceName: "api", ServiceNamespace: "system", Lifetime: DefaultLifetime},
		core:    h.core.CoreV1(), dynamic: h.dynamic, clock: h.clock,
	}
	h.sync(m)
	return m
}

func (h host) sync(m *Manager) {
	if err := m.sync(h.Context()); err != nil {
		h.Fatal(err)
	}
}

func (h host) caBundle(name string) []byte {
	object, err := h.dynamic.Resource(apiServices).Get(h.Context(), name, metav1.GetOptions{})
	if err != nil {
		h.Fatal(err)
	}
	encoded, _, _ := unstructured.NestedString(object.Object, "spec", "caBundle")
	bundle, _ := base64.StdEncoding.DecodeString(encoded)
	return bundle
}

func (h host) trusts(bundle []byte, m *Manager) error {
	cert, key := m.CurrentCertKeyContent()
	return verify(bundle, cert, key, x509.VerifyOptions{DNSName: "api.system.svc", CurrentTime: h.clock.Now()})
}

func verify(bundle, cert, key []byte, options x509.VerifyOptions) error {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return err
	}
	options.Roots = x509.NewCertPool()
	options.Roots.AppendCertsFromPEM(bundle)
	_, err = pair.Leaf.Verify(options)
	return err
}

func TestReplicasStayTrustedThroughYearsOfRotation(t *testing.T) {
	h := newHost(t)
	replicas := []*Manager{h.replica(), h.replica()}
	for step := range 150 {
		stale := h.caBundle("ours")
		h.clock.Step(7 * day)
		h.sync(replicas[step%2])
		for _, m := range replicas {
			if err := errors.Join(h.trusts(stale, m), h.trusts(h.caBundle("ours"), m)); err != nil {
				t.Fatalf("week %d: %v", step, err)
			}
		}
	}
	published, err := h.core.CoreV1().ConfigMaps("system").Get(t.Context(), AuthorityName, metav1.GetOptions{})
	if err != nil || published.Data[BundleKey] != string(h.caBundle("ours")) {
		t.Errorf("the ConfigMap differs from the APIService: %v", err)
	}
	if len(h.caBundle("theirs")) > 0 {
		t.Error("someone else's APIService was changed")
	}
}

func TestTrustReturnsAfterALongShutdown(t *testing.T) {
	for _, down := range []time.Duration{364 * day, 3 * DefaultLifetime} {
		h := newHost(t)
		h.replica()
		h.clock.Step(down)
		m := h.replica()
		for range 48 {
			h.clock.Step(time.Hour)
			if err := h.trusts(h.caBundle("ours"), m); err != nil {
				t.Fatalf("after %s: %v", down, err)
			}
			h.sync(m)
		}
	}
}

func TestDamagedSecretIsReplacedAndTheOldAuthorityDistrusted(t *testing.T) {
	h := newHost(t)
	old := h.replica()
	damaged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: AuthorityName}, Data: map[string][]byte{"ca.crt": []byte("junk")}}
	if _, err := h.core.CoreV1().Secrets("system").Update(t.Context(), damaged, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	fresh := h.replica()
	if err := h.trusts(h.caBundle("ours"), fresh); err != nil {
		t.Error(err)
	}
	if h.trusts(h.caBundle("ours"), old) == nil {
		t.Error("the old CA is still trusted")
	}
}

func TestUnpublishedAuthorityDoesNotSign(t *testing.T) {
	h := newHost(t)
	m := h.replica()
	h.dynamic.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("host is down")
	})
	for _, step := range []time.Duration{250 * day, 50 * day} {
		h.clock.Step(step)
		if m.sync(t.Context()) == nil {
			t.Fatal("the failure to publish went unreported")
		}
	}
	if err := h.trusts(h.caBundle("ours"), m); err != nil {
		t.Error(err)
	}
}

func TestEtcdMemberAndClientShareAnAuthority(t *testing.T) {
	secrets := fake.NewClientset().CoreV1().Secrets("system")
	client := etcdIssuer{secrets: secrets, dir: t.TempDir()}
	member := etcdIssuer{secrets: secrets, dir: t.TempDir(), serveAs: "etcd-0.etcd"}
	if err := errors.Join(client.run(t.Context(), false), member.run(t.Context(), false)); err != nil {
		t.Fatal(err)
	}
	accepts := func(judge, peer etcdIssuer, usage x509.ExtKeyUsage) error {
		bundle, _ := os.ReadFile(filepath.Join(judge.dir, "ca.crt"))
		pair, _ := os.ReadFile(filepath.Join(peer.dir, "tls.pem"))
		return verify(bundle, pair, pair, x509.VerifyOptions{DNSName: peer.serveAs, KeyUsages: []x509.ExtKeyUsage{usage}})
	}
	if err := errors.Join(
		accepts(client, member, x509.ExtKeyUsageServerAuth),
		accepts(member, client, x509.ExtKeyUsageClientAuth),
		accepts(member, member, x509.ExtKeyUsageClientAuth),
	); err != nil {
		t.Error(err)
	}
	if accepts(member, client, x509.ExtKeyUsageServerAuth) == nil {
		t.Error("a client's certificate can serve")
	}
}
