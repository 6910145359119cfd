package guard

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDialer(t *testing.T) {
	// The dialer behind the guard is a fake, so no row touches the network.
	for _, test := range []struct{ network, address, want string }{
		{"tcp", "127.0.0.1:80", "127.0.0.1:80"},
		{"tcp4", "127.9.9.9:80", "127.9.9.9:80"},
		{"tcp6", "[::1]:80", "[::1]:80"},
		{"tcp", "LocalHost:80", "127.0.0.1:80"},
		{"tcp", "192.0.2.1:443", ""},
		{"tcp", "[2001:db8::1]:443", ""},
		{"tcp", "[::ffff:192.0.2.1]:443", ""},
		{"tcp", "0.0.0.0:80", ""},
		{"tcp", ":80", ""},
		{"tcp", "127.0.0.1", ""},
		{"tcp", "cloud.invalid:443", ""},
		{"tcp", "localhost.invalid:443", ""},
		{"tcp", "127.0.0.1.invalid:443", ""},
		{"udp", "127.0.0.1:80", ""},
	} {
		var dialed string
		dial := Dialer(func(_ context.Context, _, address string) (net.Conn, error) {
			dialed = address
			return nil, nil
		})
		_, err := dial(t.Context(), test.network, test.address)
		if dialed != test.want || errors.Is(err, ErrRefused) != (test.want == "") {
			t.Errorf("%s %s: dialed %q with error %v, want %q", test.network, test.address, dialed, err, test.want)
		}
	}
}

func soilEnvironment(t *testing.T) {
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ENDPOINT_URL_EC2", "AWS_WEB_IDENTITY_TOKEN_FILE", "https_proxy", "ALL_PROXY",
		"GOOGLE_APPLICATION_CREDENTIALS", "GCE_METADATA_HOST", "HUAWEICLOUD_SDK_AK"} {
		t.Setenv(key, "ambient")
	}
	t.Setenv("UNRELATED", "kept")
}

func checkEnvironment(t *testing.T, env []string) {
	t.Helper()
	for _, entry := range env {
		if strings.HasSuffix(entry, "=ambient") {
			t.Errorf("%s survived", entry)
		}
	}
	for _, want := range []string{"UNRELATED=kept", "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=" + AccessKeyID, "AWS_CONFIG_FILE=" + os.DevNull} {
		if !slices.Contains(env, want) {
			t.Errorf("%s is missing", want)
		}
	}
}

func TestEnviron(t *testing.T) {
	soilEnvironment(t)
	env := Environ("AWS_REGION=eu-west-1")
	checkEnvironment(t, env)
	if diff := cmp.Diff("AWS_REGION=eu-west-1", env[len(env)-1]); diff != "" {
		t.Errorf("last entry: %s", diff)
	}
}

func TestInstall(t *testing.T) {
	soilEnvironment(t)
	before := http.DefaultTransport
	Install()
	checkEnvironment(t, os.Environ())
	if transport := http.DefaultTransport.(*http.Transport); transport == before || transport.Proxy != nil {
		t.Error("the default transport was kept, or uses a proxy")
	}
}
