package wiring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	huaweiemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
)

func TestHuaweiSetUpIsCheckedWithoutACall(t *testing.T) {
	keyless := filepath.Join(t.TempDir(), "cloud-config")
	text := strings.NewReplacer(huaweiemu.AccessKey, "", huaweiemu.SecretKey, "").Replace(huaweiemu.CloudConfig(""))
	if err := os.WriteFile(keyless, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	type core = coreconfig.AutoscalingOptions
	for want, spoil := range map[string]func(*core, *HuaweiOptions){
		"":                        func(*core, *HuaweiOptions) {},
		"needs this file":         func(c *core, _ *HuaweiOptions) { c.CloudConfig = "" },
		"no such file":            func(c *core, _ *HuaweiOptions) { c.CloudConfig += ".gone" },
		"access-key in [Global]":  func(c *core, _ *HuaweiOptions) { c.CloudConfig = keyless },
		"MIN:MAX:NAME":            func(c *core, _ *HuaweiOptions) { c.NodeGroups = []string{"workers"} },
		"asg:tag=KEY":             func(c *core, _ *HuaweiOptions) { c.NodeGroupAutoDiscovery = []string{"tag=a"} },
		"international or china":  func(_ *core, o *HuaweiOptions) { o.Account = "eu" },
		"--huawei-region=":        func(_ *core, o *HuaweiOptions) { o.Region = "AP Singapore" },
		"--huawei-gpu-label=":     func(_ *core, o *HuaweiOptions) { o.GPULabel = "gpu=true" },
		"--huawei-bss-endpoint m": func(_ *core, o *HuaweiOptions) { o.BSSEndpoint = "ftp://x" },
	} {
		cloud := huaweiemu.New(huaweiemu.Options{})
		c := core{CloudProviderName: "huaweicloud", CloudConfig: "../examples/huawei-cloud-config.ini", NodeGroups: []string{"0:9:workers"}}
		opts := Options{Huawei: HuaweiOptions{Transport: cloud}}
		spoil(&c, &opts.Huawei)
		if err := Check(t.Context(), c, opts); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if calls := cloud.Calls(); len(calls) > 0 {
			t.Errorf("made the calls %v", calls)
		}
	}
}
