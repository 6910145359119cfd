package gke

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	compute "google.golang.org/api/compute/v1"
)

// Token gives an OAuth access token. It is asked before each call, so that rotation needs no restart.
type Token func() (string, error)

// StaticToken always gives one token.
func StaticToken(token string) Token { return func() (string, error) { return token, nil } }

// TokenFile gives the token that a file holds.
func TokenFile(path string) Token {
	return func() (string, error) {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("reading the token file: %w", err)
		}
		token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
			return "", fmt.Errorf("the token file %s must hold an access token and nothing else; "+
				"name a service account's key in GOOGLE_APPLICATION_CREDENTIALS instead", path)
		}
		return token, nil
	}
}

var errNoCredentials = errors.New("no Google credentials were found")

// bearer signs with a Token, and so never looks for credentials.
type bearer struct {
	token Token
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := b.token()
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return b.next.RoundTrip(r)
}

// defaultChain signs with Application Default Credentials. The search for them may ask the metadata server, so it
// waits for the first call, and is repeated until it succeeds.
type defaultChain struct {
	mu     sync.Mutex
	signed http.RoundTripper
}

func (d *defaultChain) RoundTrip(r *http.Request) (*http.Response, error) {
	signed, err := d.find()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	return signed.RoundTrip(r)
}

func (d *defaultChain) find() (http.RoundTripper, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.signed == nil {
		client, err := httptransport.NewClient(&httptransport.Options{
			DetectOpts:       &credentials.DetectOptions{Scopes: []string{compute.CloudPlatformScope}},
			BaseRoundTripper: http.DefaultTransport, DisableTelemetry: true,
		})
		if err != nil {
			return nil, err
		}
		d.signed = client.Transport
	}
	return d.signed, nil
}
