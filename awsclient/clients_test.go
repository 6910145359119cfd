package awsclient

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCloudConfigAsPeopleSaveIt(t *testing.T) {
	raw, err := os.ReadFile("testdata/cloud-config.ini")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(raw)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	scope := regexp.MustCompile(`/\d{8}/(.*)/aws4_request`)
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"pasted":       strings.ReplaceAll(clean, " ", "\u00a0"),
		"UTF-16":       utf16,
		"lower case":   strings.ToLower(clean),
		"comments":     "# title\n\n" + strings.ReplaceAll(clean, "\n", "  ; note\n\t"),
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			c := mustNew(t, Options{CloudConfig: writeFile(t, text), Base: base("", func(r *http.Request) (*http.Response, error) {
				got = append(got, r.URL.Host+" "+scope.FindStringSubmatch(r.Header.Get("Authorization"))[1])
				return reply(400, "")(r)
			})})
			for _, call := range []func(*testing.T, *Clients) error{callScaling, callEC2, callEKS} {
				if err := call(t, c); !Refused(err) {
					t.Errorf("got %v", err)
				}
			}
			// The override for EKS is for another region.
			want := []string{"127.0.0.1:1001 us-east-2/scaling", "127.0.0.1:1002 us-west-1/ec2", "127.0.0.1:1000 us-west-2/eks"}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBadCloudConfig(t *testing.T) {
	const body = "\nService=ec2\nRegion=r\nURL=http://127.0.0.1\nSigningRegion=r\n"
	const first = `[ServiceOverride "a"]` + body
	for want, text := range map[string]string{
		`"a"] needs a value for SigningRegion`: strings.Replace(first, "SigningRegion=r", "", 1),
		"needs a URL of the form":              strings.Replace(first, "http://", "", 1),
		"are both for ec2 in r":                first + `[ServiceOverride "b"]` + body,
		`variable "SigningNam"`:                first + "SigningNam=x\n",
		`section "ServiceOveride"`:             `[ServiceOveride "a"]` + body,
		"Key = value lines":                    "region: us-east-1\n",
		"over the limit of 64 KiB":             strings.Repeat("#", maxCloudConfigBytes+1),
	} {
		path := writeFile(t, text)
		_, err := New(t.Context(), Options{CloudConfig: path, Base: base("r", lost)})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
	if _, err := New(t.Context(), Options{CloudConfig: filepath.Join(t.TempDir(), "absent"), Base: base("r", lost)}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

// serve points the SDK's default loader at a loopback server. The guard has set static credentials, and no region.
func serve(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

func TestRegion(t *testing.T) {
	for name, tc := range map[string]struct {
		env, shared, cloudConfig, nodes string
		nodesErr                        error
		want, wantErr                   string
	}{
		"environment":   {env: "eu-west-1", shared: "eu-west-2", cloudConfig: "Region=eu-west-3", nodes: "eu-north-1", want: "eu-west-1"},
		"shared config": {shared: "eu-west-2", cloudConfig: "Region=eu-west-3", nodes: "eu-north-1", want: "eu-west-2"},
		"cloud-config":  {cloudConfig: "Region=eu-west-3\nZone=us-east-1a", nodes: "eu-north-1", want: "eu-west-3"},
		"zone":          {cloudConfig: "Zone=us-gov-west-1a", nodes: "eu-north-1", want: "us-gov-west-1"},
		"nodes":         {nodes: "eu-north-1", want: "eu-north-1"},
		"none":          {wantErr: "set AWS_REGION"},
		"no nodes":      {nodesErr: errors.New("forbidden"), wantErr: "forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("New called %s", r.URL) })
			t.Setenv("AWS_REGION", tc.env)
			t.Setenv("AWS_CONFIG_FILE", writeFile(t, "[default]\nregion = "+tc.shared+"\n"))
			c, err := New(t.Context(), Options{
				CloudConfig:    writeFile(t, "[Global]\n"+tc.cloudConfig),
				FallbackRegion: func(context.Context) (string, error) { return tc.nodes, tc.nodesErr },
			})
			switch {
			case err != nil && (tc.wantErr == "" || !strings.Contains(err.Error(), tc.wantErr)):
				t.Errorf("got %v, want %q", err, tc.wantErr)
			case err == nil && (c.Region != tc.want || c.EC2.Options().Region != tc.want):
				t.Errorf("got %q, want %q", c.Region, tc.want)
			}
		})
	}
}

func TestEnvironment(t *testing.T) {
	agents := make(chan string, 10)
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		agents <- r.UserAgent()
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	c := mustNew(t, Options{Version: "1.37.0"})
	if err := errors.Join(callScaling(t, c), callEC2(t, c), callEKS(t, c)); err == nil || len(agents) != 3 {
		t.Fatalf("three calls made %d requests: %v", len(agents), err)
	}
	if agent := <-agents; !strings.Contains(agent, " cluster-autoscaler/1.37.0") {
		t.Errorf("the user agent is %q", agent)
	}

	t.Setenv("AWS_MAX_ATTEMPTS", "many")
	if _, err := New(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), "AWS_MAX_ATTEMPTS") {
		t.Errorf("a bad AWS_MAX_ATTEMPTS gave %v", err)
	}
}
