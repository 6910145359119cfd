package gke_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

// forbidMetadata puts a loopback server in the metadata server's place, and fails the test if anything calls it.
func forbidMetadata(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	t.Cleanup(func() {
		if server.Close(); calls.Load() > 0 {
			t.Errorf("%d calls went to the metadata server", calls.Load())
		}
	})
}

func listWith(t *testing.T, opts gke.ClientOptions) func() error {
	t.Helper()
	client, err := gke.NewClient(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	backend := gke.New(gke.Options{
		Client: client, Cluster: gke.Cluster{Project: gkeemu.Project, Location: gkeemu.Region, Name: gkeemu.ClusterName},
		Selection: gke.Selection{Discoveries: []gke.Discovery{{Pools: "*"}}},
	})
	return func() error {
		_, err := backend.List(t.Context(), nil)
		return err
	}
}

func TestATokenFileReachesLoopbackAndFollowsRotation(t *testing.T) {
	forbidMetadata(t)
	// With no key file named, the SDK's own search would end at the metadata server.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("HOME", t.TempDir())
	cloud := gkeemu.New(gkeemu.Options{})
	cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 1})
	server := httptest.NewServer(cloud)
	defer server.Close()

	path := filepath.Join(t.TempDir(), "token")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("expired")
	list := listWith(t, gke.ClientOptions{URL: server.URL + "/", Token: gke.TokenFile(path)})
	if err := list(); !errors.Is(err, manager.ErrMisconfigured) {
		t.Errorf("got %v, want a refusal", err)
	}
	write("\ufeff" + gkeemu.Token + "\r\n")
	if err := list(); err != nil {
		t.Error(err)
	}

	write(`{"private_key": "secret"}`)
	if _, err := gke.NewClient(t.Context(), gke.ClientOptions{Token: gke.TokenFile(path)}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want an error that does not quote the key", err)
	}
}

func TestAnotherAddressNeverGetsDefaultCredentials(t *testing.T) {
	forbidMetadata(t)
	token := gke.StaticToken(gkeemu.Token)
	for name, opts := range map[string]gke.ClientOptions{
		"an address alone":  {URL: "http://127.0.0.1:1"},
		"a transport alone": {Transport: gkeemu.New(gkeemu.Options{})},
		"plain http":        {URL: "http://proxy.invalid", Token: token},
		"no scheme":         {URL: "proxy.invalid", Token: token},
		"a missing file":    {URL: "http://127.0.0.1:1", Token: gke.TokenFile(filepath.Join(t.TempDir(), "none"))},
	} {
		if _, err := gke.NewClient(t.Context(), opts); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

// The guard names an empty key file, at which the SDK's search ends before it makes any request.
func TestUnderTheGuardDefaultCredentialsFailAtOnce(t *testing.T) {
	forbidMetadata(t)
	if os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") != os.DevNull {
		t.Fatal("the guard names no key file")
	}
	if err := listWith(t, gke.ClientOptions{})(); !errors.Is(err, manager.ErrMisconfigured) || !strings.Contains(err.Error(), "Workload Identity") {
		t.Errorf("got %v, want advice on credentials", err)
	}
}

// inMemory stands in for the whole network.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	return wire.RoundTrip(m.Handler, r)
}

func TestAKeyFileSignsCallsToGooglesOwnAddresses(t *testing.T) {
	forbidMetadata(t)
	cloud := gkeemu.New(gkeemu.Options{})
	cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 1})
	network := http.NewServeMux()
	for _, api := range []string{"compute", "container", "dataproc"} {
		network.Handle(api+".googleapis.com/", cloud)
	}
	network.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, gkeemu.Token)
	})
	guarded := http.DefaultTransport
	http.DefaultTransport = inMemory{network}
	defer func() { http.DefaultTransport = guarded }()

	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "key.json")
	text := fmt.Appendf(nil, `{"type": "service_account", "client_email": "a@example.com", "token_uri": "http://127.0.0.1:0/token", "private_key": %q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
	if err := listWith(t, gke.ClientOptions{})(); err != nil || len(cloud.Calls(gkeemu.ListDataproc, gkeemu.GetTemplate)) != 2 {
		t.Errorf("got %v after the calls %v", err, cloud.Calls())
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var followed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			followed.Store(true)
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	if err := listWith(t, gke.ClientOptions{URL: server.URL, Token: gke.StaticToken(gkeemu.Token)})(); err == nil || followed.Load() {
		t.Errorf("got %v, and followed it: %t", err, followed.Load())
	}
}
