package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func TestFromAWS(t *testing.T) {
	cloud := awsemu.New(awsemu.Options{Region: "eu-west-1", ExtraTypes: []ec2types.InstanceTypeInfo{
		awsemu.TypeInfo(templates.Machine{Name: "z9.large", Arch: "arm64", CPUs: 2, MemoryMiB: 4096}),
	}})
	cloud.SetPrice(awsemu.Pool{Type: "z9.large"}, 0.1)
	cloud.SetPrice(awsemu.Pool{Type: "z9.unsold"}, 0)
	cloud.Publish(awsemu.Listing{Pool: awsemu.Pool{Type: "z9.large"}, Windows: true, PerHour: "0.2"})
	cloud.SetVolumePrice("gp3", awsemu.VolumePrice{PerGiB: 0.088, PerMiBs: 0.044})
	clients, err := awsclient.New(t.Context(), awsclient.Options{Base: new(cloud.Config())})
	if err != nil {
		t.Fatal(err)
	}
	d, err := readAWS(t.Context(), clients)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	if err := d.write(root); err != nil {
		t.Fatal(err)
	}

	text, err := os.ReadFile(filepath.Join(root, tablesDir, "eu-west-1.json"))
	var got awsprice.PriceList
	if err != nil || json.Unmarshal(text, &got) != nil || got.Date.IsZero() || len(d.prices) != 1 {
		t.Fatalf("wrote %d tables, and for the region %q: %v", len(d.prices), text, err)
	}
	want := awsprice.PriceList{
		Source: "AWS Price List API", Date: got.Date, Currency: pricing.USD,
		Linux: map[string]float64{"z9.large": 0.1}, Windows: map[string]float64{"z9.large": 0.2},
		Volumes: map[string]pricing.VolumeRate{"gp3": {PerGiB: 0.088, PerMiBs: 0.044}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if text, err = os.ReadFile(filepath.Join(root, catalogueFile)); err != nil || !strings.Contains(string(text), "\nz9.large,arm64,2,4096,") {
		t.Errorf("the catalogue lacks the new type: %v", err)
	}

	cloud.Deny("GetProducts")
	if _, err := readAWS(t.Context(), clients); !awsclient.IsDenied(err) {
		t.Errorf("got %v when prices are denied", err)
	}
}

func TestFromGeneratedGoFiles(t *testing.T) {
	const head, prices = "// generated at 2026-01-02T03:04:05Z\npackage p\n", "pkg/providers/pricing/zz_generated.pricing_x.go"
	module := fstest.MapFS{
		prices: {Data: []byte(head + `var P = map[string]map[string]float64{"cn-north-1": {"a.large": 1.5, "b.large": 2}}`)},
		limitsFile: {Data: []byte(head + `var L = map[string]*T{"a.large": {IsTrunkingCompatible: true, BranchInterface: 9},
			"b.large": {IsTrunkingCompatible: false, BranchInterface: 9}, "c.large": {}}`)},
	}
	lists, err := karpenterPrices(module)
	want := map[string]awsprice.PriceList{"cn-north-1": {
		Source: "AWS list prices, as recorded in " + karpenter, Date: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Currency: pricing.CNY, Linux: map[string]float64{"a.large": 1.5, "b.large": 2},
	}}
	if diff := cmp.Diff(want, lists); err != nil || diff != "" {
		t.Error(err, diff)
	}
	d := data{machines: map[string]templates.Machine{"a.large": {}, "b.large": {}, "c.large": {}}}
	err = d.addBranchENIs(module)
	if diff := cmp.Diff(map[string]templates.Machine{"a.large": {BranchENIs: 9}, "b.large": {}, "c.large": {}}, d.machines); err != nil || diff != "" {
		t.Error(err, diff)
	}

	module[prices].Data = []byte(head + `var P = map[string]map[string]float64{"us-east-1": {"a.large": 0}}`)
	if _, err := karpenterPrices(module); err == nil || !strings.Contains(err.Error(), "a.large in us-east-1 is zero") {
		t.Errorf("got %v for a zero price", err)
	}
}
