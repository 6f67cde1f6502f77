package command

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

const (
	connectTimeout = 3 * time.Second
	// detour is how long requests go through the host after a failure to connect.
	detour = 10 * time.Second
)

// directRoute sends requests for jobs straight to the training API server, which spares the host from relaying them.
type directRoute struct {
	address      string
	direct, host http.RoundTripper
	detourEnds   atomic.Int64
}

// connectError means that nothing of a request was sent.
type connectError struct{ error }

func (o *options) directRoute(configMaps typedcorev1.ConfigMapsGetter) transport.WrapperFunc {
	target, _ := url.Parse(o.directURL) // checked with the flags
	namespace, name, _ := strings.Cut(o.directCA, "/")
	// The authority is rotated, so each connection reads it anew.
	connect := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		published, err := configMaps.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		roots, err := cert.NewPoolFromBytes([]byte(published.Data["ca.crt"]))
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: o.directName, NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS12}}
		return dialer.DialContext(ctx, network, address)
	}
	direct := &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := connect(ctx, network, address)
			if err != nil {
				return nil, connectError{err}
			}
			return conn, nil
		},
	}
	return func(host http.RoundTripper) http.RoundTripper {
		return &directRoute{address: net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443")), direct: direct, host: host}
	}
}

func (r *directRoute) RoundTrip(request *http.Request) (*http.Response, error) {
	// A client certificate is for the host alone.
	if request.Header.Get("Authorization") == "" || time.Now().UnixNano() < r.detourEnds.Load() {
		return r.host.RoundTrip(request)
	}
	rerouted := request.Clone(request.Context())
	rerouted.Host, rerouted.URL.Scheme, rerouted.URL.Host = r.address, "https", r.address
	if request.GetBody != nil {
		// The original is kept unread for the host.
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		rerouted.Body = body
	}
	response, err := r.direct.RoundTrip(rerouted)
	if !errors.As(err, &connectError{}) {
		return response, err
	}
	klog.FromContext(request.Context()).Info("Going through the host, since the API server cannot be reached directly", "address", r.address, "err", err)
	r.detourEnds.Store(time.Now().Add(detour).UnixNano())
	return r.host.RoundTrip(request)
}
