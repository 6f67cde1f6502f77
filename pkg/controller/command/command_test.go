package command

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestEveryBadFlagIsNamed(t *testing.T) {
	flags := []string{
		"--enable-scheme=mxjob", "--controller-threads=0", "--kube-api-qps=-1", "--cluster-domain=a_b",
		"--apiserver-url=http://127.0.0.1", "--apiserver-ca-configmap=ca",
	}
	command := New()
	command.SetArgs(flags)
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	err := command.Execute()
	for _, flag := range flags {
		if name, _, _ := strings.Cut(flag, "="); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named in: %v", name, err)
		}
	}
}

func TestDirectRouteIsTakenOnlyWhenItIsTrusted(t *testing.T) {
	echo := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w, name+" "+r.Header.Get("Authorization")+" "+string(body))
		}
	}
	direct := httptest.NewUnstartedServer(echo("direct"))
	direct.EnableHTTP2, direct.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	direct.StartTLS()
	defer direct.Close()
	mux := http.NewServeMux()
	mux.Handle("/", echo("host"))
	mux.HandleFunc("/api/v1/namespaces/system/configmaps/ca", func(w http.ResponseWriter, _ *http.Request) {
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: direct.Certificate().Raw})
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(corev1.ConfigMap{Data: map[string]string{"ca.crt": string(authority)}})
	})
	host := httptest.NewServer(mux)
	defer host.Close()

	// The test server's certificate is for example.com, a name that is only compared.
	for _, c := range []struct{ name, token, want string }{
		{"example.com", "secret", "direct Bearer secret status"},
		{"other.test", "secret", "host Bearer secret status"},
		{"example.com", "", "host  status"},
	} {
		config := &rest.Config{Host: host.URL, BearerToken: c.token}
		o := &options{directURL: direct.URL, directCA: "system/ca", directName: c.name}
		config.Wrap(o.directRoute(typedcorev1.NewForConfigOrDie(config)))
		reply, err := typedcorev1.NewForConfigOrDie(config).RESTClient().Put().AbsPath("/job").Body([]byte("status")).DoRaw(t.Context())
		if err != nil || string(reply) != c.want {
			t.Errorf("%+v: got %q, %v", c, reply, err)
		}
	}
}
