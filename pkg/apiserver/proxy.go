package apiserver

import (
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

// withTrustedProxy asks clients to retry until the host's proxy certificate can be checked. The library
// starts to load its authority only as it starts to listen, and meanwhile forbids everyone as anonymous.
func withTrustedProxy(next http.Handler, authority dynamiccertificates.CAContentProvider) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, loaded := authority.VerifyOptions(); !loaded {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "the server is starting", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// newProxyAuthenticator is the library's request-header authenticator, but remembers a
// verified certificate for a while, as the library does a token. Nearly every request comes
// with the host's one certificate, and checking its signature is a tenth of the cost of a get.
func newProxyAuthenticator(proxy *authenticatorfactory.RequestHeaderConfig, remember time.Duration) authenticator.Request {
	headers := headerrequest.NewDynamic(proxy.UsernameHeaders, proxy.UIDHeaders, proxy.GroupHeaders, proxy.ExtraHeaderPrefixes)
	verified := cache.NewExpiring()
	verifier := x509.NewDynamicCAVerifier(proxy.CAContentProvider.VerifyOptions,
		authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
			certificate := r.TLS.PeerCertificates[0]
			verified.Set(string(certificate.Raw), nil, min(remember, time.Until(certificate.NotAfter)))
			return headers.AuthenticateRequest(r)
		}), proxy.AllowedClientNames)
	return group.NewAuthenticatedGroupAdder(authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			if _, found := verified.Get(string(r.TLS.PeerCertificates[0].Raw)); found {
				return headers.AuthenticateRequest(r)
			}
		}
		return verifier.AuthenticateRequest(r)
	}))
}
