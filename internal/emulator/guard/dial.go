package guard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// ErrRefused is wrapped by the error for an address that is not loopback.
var ErrRefused = errors.New("tests may connect only to loopback addresses")

// DialFunc has the signature of net.Dialer.DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer passes TCP connections to loopback on to next and refuses all others. No name is ever resolved:
// localhost becomes 127.0.0.1, and any other name is refused.
func Dialer(next DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		target, ok := loopback(address)
		if !ok || !strings.HasPrefix(network, "tcp") {
			return nil, fmt.Errorf("dial %s %s: %w", network, address, ErrRefused)
		}
		return next(ctx, network, target)
	}
}

func loopback(address string) (string, bool) {
	if port, ok := strings.CutPrefix(strings.ToLower(address), "localhost:"); ok {
		address = "127.0.0.1:" + port
	}
	target, err := netip.ParseAddrPort(address)
	return address, err == nil && target.Addr().IsLoopback()
}

// Transport returns a transport that uses no proxy and reaches only loopback.
func Transport() *http.Transport {
	return &http.Transport{DialContext: Dialer(new(net.Dialer).DialContext)}
}

// Client returns a client over a new [Transport].
func Client() *http.Client {
	return &http.Client{Transport: Transport()}
}
