package apiserver

import (
	"crypto/tls"
	"net/http"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	certutil "k8s.io/client-go/util/cert"
)

func TestOnlyTheProxyMayNameAUser(t *testing.T) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	trusted, _, err := loadCredential(t.TempDir())
	must(err)
	stranger, _, err := loadCredential(t.TempDir())
	must(err)
	authority, err := dynamiccertificates.NewStaticCAContent("proxy", trusted)
	must(err)

	for _, allowed := range []string{"local-user", "another-proxy"} {
		none := headerrequest.StaticStringSlice{}
		proxy := newProxyAuthenticator(&authenticatorfactory.RequestHeaderConfig{
			UsernameHeaders: headerrequest.StaticStringSlice{"X-Remote-User"}, UIDHeaders: none, GroupHeaders: none, ExtraHeaderPrefixes: none,
			CAContentProvider: authority, AllowedClientNames: headerrequest.StaticStringSlice{allowed},
		}, time.Minute)
		// The second round meets whatever the first had remembered.
		for _, user := range []string{"first", "second"} {
			for _, certificate := range []string{string(trusted), string(stranger), ""} {
				request := &http.Request{Header: http.Header{"X-Remote-User": {user}}, TLS: &tls.ConnectionState{}}
				request.TLS.PeerCertificates, _ = certutil.ParseCertsPEM([]byte(certificate))
				response, ok, _ := proxy.AuthenticateRequest(request)
				if want := certificate == string(trusted) && allowed == "local-user"; ok != want || ok && response.User.GetName() != user {
					t.Errorf("allowing %s, as %s: got %v, %t; want %t", allowed, user, response, ok, want)
				}
			}
		}
	}
}
