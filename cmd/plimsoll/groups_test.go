package main

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func plimsoll(t *testing.T, cloud *awsemu.Emulator, args string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRoot(wiring.Options{AWSConfig: new(cloud.Config())})
	root.SetArgs(strings.Fields(args))
	root.SetOut(&out)
	root.SetErr(io.Discard)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func groupsOf(t *testing.T, cloud *awsemu.Emulator, args string) report {
	t.Helper()
	out, err := plimsoll(t, cloud, "groups -o json "+args)
	if err != nil {
		t.Fatal(err)
	}
	var r report
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return r
}

func TestGroupsDescribesWhatIsDiscovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.AllowOnlyUpstream()
		cloud.AddGroup(awsemu.GroupSpec{Name: "web", Min: 1, Max: 9, Desired: 2, DiskGiB: 73, Tags: map[string]string{
			"ours": "yes", "k8s.io/cluster-autoscaler/node-template/resources/memory": "lots",
		}})
		cloud.AddGroup(awsemu.GroupSpec{Name: "theirs", Max: 9})

		r := groupsOf(t, cloud, "--node-group-auto-discovery=asg:tag=ours")

		// An m5.large lists at $0.096 an hour, and gp3 at $0.08 a GiB for a month of 730 hours.
		want := []groupReport{{
			Name: "web", Min: 1, Max: 9, Size: 2, Types: []string{"m5.large"},
			Price: &priceReport{PerHour: 0.096 + 0.008, Currency: "USD", Source: pricing.BuiltIn},
		}}
		if diff := cmp.Diff(want, r.Groups, cmpopts.IgnoreFields(groupReport{}, "Allocatable"), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
		if a := r.Groups[0].Allocatable; a.Cpu().MilliValue() != 1930 || a.Pods().Value() != 29 {
			t.Errorf("allocatable has %s CPUs and %s pods, want 1930m and 29", a.Cpu(), a.Pods())
		}
		if !slices.ContainsFunc(r.Findings, func(f findingReport) bool { return f.Group == "web" && strings.Contains(f.Cause, "resources/memory") }) {
			t.Errorf("no finding names the bad tag: %+v", r.Findings)
		}
		if i := slices.IndexFunc(cloud.Calls(), awsemu.Call.IsWrite); i >= 0 {
			t.Errorf("called %s", cloud.Calls()[i].Action)
		}
	})
}

func TestGroupsWaitsForLivePrices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetLatency(time.Second)
		cloud.SetPrice(awsemu.Pool{Type: "m5.large", Market: "spot"}, 0.05)
		cloud.AddGroup(awsemu.GroupSpec{Name: "spot", Max: 9, DiskGiB: 73, Spot: true})

		r := groupsOf(t, cloud, "--nodes=0:3:spot")
		if got, want := r.Groups[0].Price.PerHour, 0.05+0.008; !cmp.Equal(got, want, cmpopts.EquateApprox(0, 1e-6)) {
			t.Errorf("got %v an hour, want %v", got, want)
		}
	})
}

func TestGroupsErrorsNameTheFix(t *testing.T) {
	for _, tc := range []struct {
		name, args, want string
		breakCloud       func(*awsemu.Emulator)
	}{
		{name: "nothing asked for", args: "groups", want: "give --nodes or --node-group-auto-discovery"},
		{name: "format", args: "groups --nodes=0:1:web -o yaml", want: "use table or json"},
		{name: "limits", args: "groups --nodes=web", want: "MIN:MAX:NAME"},
		{name: "denied", args: "groups --nodes=0:1:web", want: "DescribeAutoScalingGroups", breakCloud: func(e *awsemu.Emulator) { e.AllowOnly("eks:DescribeNodegroup") }},
		{name: "outage", args: "groups --nodes=0:1:web", want: "raise --timeout", breakCloud: func(e *awsemu.Emulator) { e.SetOutage(true) }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := awsemu.New(awsemu.Options{})
				if tc.breakCloud != nil {
					tc.breakCloud(cloud)
				}
				start := time.Now()
				if _, err := plimsoll(t, cloud, tc.args); err == nil || !strings.Contains(err.Error(), tc.want) {
					t.Errorf("got %v, want an error with %q", err, tc.want)
				}
				if took := time.Since(start); took > 2*time.Minute {
					t.Errorf("waited %v", took)
				}
			})
		})
	}
}

func TestTable(t *testing.T) {
	r := report{
		Groups: []groupReport{
			{
				Name: "gpu", Max: 4, Size: 1, Types: []string{"g5.xlarge", "g6.xlarge"},
				Allocatable: apiv1.ResourceList{
					"cpu": resource.MustParse("3920m"), "memory": resource.MustParse("14Gi"),
					"pods": resource.MustParse("58"), "nvidia.com/gpu": resource.MustParse("1"),
				},
				Price: &priceReport{PerHour: 1.006, Currency: "USD", Source: pricing.Live},
			},
			{Name: "unknown", Max: 10},
		},
		Findings: []findingReport{{Group: "unknown", Code: "no-template", Severity: "error", Cause: "it is gone", Remedy: "restore it"}},
	}
	want := `GROUP    MIN  MAX  SIZE  TYPE          CPU    MEMORY   PODS  ACCELERATORS  PRICE/HOUR
gpu      0    4    1     g5.xlarge +1  3920m  14336Mi  58    1             1.0060 USD (live)
unknown  0    10   0     -             -      -        -     -             -

error (no-template): group unknown: it is gone. To fix: restore it
`
	var got strings.Builder
	if err := r.writeTable(&got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestVersion(t *testing.T) {
	out, err := plimsoll(t, awsemu.New(awsemu.Options{}), "version")
	if err != nil || !strings.HasPrefix(out, "Plimsoll ") {
		t.Errorf("got %q, %v", out, err)
	}
}
