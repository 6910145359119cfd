package huaweiclient_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"golang.org/x/text/encoding/unicode"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func open(t *testing.T, text string) (*huaweiclient.Client, error) {
	path := filepath.Join(t.TempDir(), "cloud-config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := huaweiclient.ReadConfig(path)
	if err != nil {
		return nil, err
	}
	return huaweiclient.New(huaweiclient.Options{Config: config})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(emu.New(emu.Options{}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	clean := emu.CloudConfig(server.URL)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	files := map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16, "slash": emu.CloudConfig(server.URL + "/"),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no-break spaces": strings.ReplaceAll(clean, " ", "\u00a0"), "no last newline": strings.TrimSpace(clean),
		"case":       strings.NewReplacer("Global", "global", "access-key", "Access-Key").Replace(clean),
		"quotes":     strings.ReplaceAll(clean, emu.AccessKey, `"`+emu.AccessKey+`" ; a comment`),
		"other keys": clean + "region = x\n[Vpc]\nid = y\n",
	}
	for name, text := range files {
		client, err := open(t, text)
		for range 3 {
			if err == nil {
				_, err = client.AS(t.Context()).ListScalingGroups(&model.ListScalingGroupsRequest{})
			}
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got := int(connections.Load()); got >= 3*len(files) {
		t.Errorf("%d calls made %d connections, want them reused", 3*len(files), got)
	}
}

// Without keys the SDK would ask the instance metadata address for some, through a client of its own.
func TestNoClientWithoutKeys(t *testing.T) {
	t.Setenv("HUAWEICLOUD_SDK_AK", "from-the-environment")
	t.Setenv("HUAWEICLOUD_SDK_SK", "from-the-environment")
	clean := emu.CloudConfig("")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for text, want := range map[string]string{
		"":         "access-key in [Global] is missing",
		"[Global]": "secret-key in [Global] is missing",
		replace(emu.AccessKey, "", emu.SecretKey, ""):       "access-key in [Global] is missing",
		replace(emu.AccessKey, `" "`, emu.SecretKey, `" "`): "secret-key in [Global] is missing",
		replace("secret-key", "secret-kye"):                 "secret-key in [Global] is missing",
		replace("[Global]", "[Globe]"):                      "as-endpoint in [Global] is missing",
		replace(emu.ProjectID, ""):                          "project-id in [Global] is missing",
		replace(emu.ProjectID, "../x"):                      "project-id in [Global] must be",
		replace(emu.AccessKey, "<your key>"):                "access-key in [Global] must be",
		emu.CloudConfig("ftp://" + emu.SecretKey):           "as-endpoint in [Global] must be",
		replace("[Global]\n", ""):                           "expected a [Global] section",
		replace("secret-key =", "secret-key:"):              "expected a [Global] section",
		clean + strings.Repeat("\n", 70_000):                "larger than 64 KiB",
	} {
		client, err := open(t, text)
		if client != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), emu.SecretKey) {
			t.Errorf("%.200q: got %v, want no client and an error with %q and no secret", text, err, want)
		}
	}
}

func TestClientsCannotFetchCredentials(t *testing.T) {
	client, err := open(t, emu.CloudConfig(""))
	if err != nil {
		t.Fatal(err)
	}
	for _, keys := range []auth.BaseCredentials{
		client.AS(t.Context()).HcClient.GetCredential().(*auth.BasicCredentials).BaseCredentials,
		client.ECS(t.Context()).HcClient.GetCredential().(*auth.BasicCredentials).BaseCredentials,
		client.Billing(t.Context(), emu.NoURL).GetCredential().(*auth.GlobalCredentials).BaseCredentials,
	} {
		if keys.StsAccessor != nil || keys.AK != emu.AccessKey || keys.SK != emu.SecretKey {
			t.Errorf("got %+v, want the file's keys and no accessor", keys)
		}
	}
}

func TestSwappedKeysStayOutOfErrors(t *testing.T) {
	config := emu.Config("")
	config.AccessKey, config.SecretKey = config.SecretKey, config.AccessKey
	client, err := huaweiclient.New(huaweiclient.Options{Config: config, Transport: emu.New(emu.Options{})})
	if err == nil {
		_, err = client.AS(t.Context()).ListScalingGroups(&model.ListScalingGroupsRequest{})
	}
	if !huaweiclient.Denied(err) || strings.Contains(err.Error(), emu.SecretKey) {
		t.Errorf("got %v, want a denial without the secret", err)
	}
}

func TestPublicRegion(t *testing.T) {
	for endpoint, want := range map[string]string{
		"as.cn-north-4.myhuaweicloud.com": "cn-north-4", "https://AS.eu-west-101.myhuaweicloud.eu/": "eu-west-101",
		"as.cn-north-4.myhuaweicloud.com.example": "", "as.region.example": "", emu.NoURL: "",
	} {
		client, err := huaweiclient.New(huaweiclient.Options{Config: emu.Config(endpoint)})
		if err != nil || client.PublicRegion() != want {
			t.Errorf("%s: got error %v or another region than %q", endpoint, err, want)
		}
	}
}
