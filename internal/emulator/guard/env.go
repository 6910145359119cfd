package guard

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
)

// The credentials that tests sign with. No cloud accepts them.
const (
	AccessKeyID     = "PLIMSOLLTESTKEY"
	SecretAccessKey = "plimsoll-test-secret"
)

// Environ returns the environment for a child process: this one's, without its cloud and proxy settings, with static
// credentials, no metadata service and no shared files. The extra KEY=value entries come last, so they win.
//
// AWS_ENDPOINT_URL names loopback port 0, where nothing can listen, until extra names an emulator. An SDK that
// builds its own transport therefore fails rather than reach AWS. No region is set.
func Environ(extra ...string) []string {
	return slices.Concat(slices.DeleteFunc(os.Environ(), steersClients), safeSettings(), extra)
}

// Install gives this process the settings of [Environ] and makes [Transport] the default. Call it from TestMain.
func Install() {
	for _, entry := range os.Environ() {
		if steersClients(entry) {
			key, _, _ := strings.Cut(entry, "=")
			mustApply(os.Unsetenv(key))
		}
	}
	for _, entry := range safeSettings() {
		key, value, _ := strings.Cut(entry, "=")
		mustApply(os.Setenv(key, value))
	}
	http.DefaultTransport = Transport()
}

func safeSettings() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + AccessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + SecretAccessKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ENDPOINT_URL=http://127.0.0.1:0",
		"SPOTINST_CREDENTIALS_FILE=" + os.DevNull,
		// An empty file is an error, where none at all would lead on to the metadata server.
		"GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull,
		"GCE_METADATA_HOST=127.0.0.1:0",
		"HUAWEICLOUD_SDK_IAM_ENDPOINT=http://127.0.0.1:0",
	}
}

func steersClients(entry string) bool {
	key, _, _ := strings.Cut(strings.ToUpper(entry), "=")
	return strings.HasSuffix(key, "_PROXY") ||
		slices.ContainsFunc([]string{"AWS_", "SPOTINST_", "GOOGLE_", "GCE_", "HUAWEICLOUD_"}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// mustApply stops the tests, which are not safe to run half guarded.
func mustApply(err error) {
	if err != nil {
		panic(fmt.Errorf("guard the environment: %w", err))
	}
}
