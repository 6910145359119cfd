package describe

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

// account is a Describer on an emulated account.
type account struct {
	*awsemu.Emulator
	t         testing.TB
	clients   *awsclient.Clients
	describer *Describer
	last      map[string]Description
	// silentEKS leaves calls to EKS unanswered, as in a VPC without a route to it.
	silentEKS bool
}

func newAccount(t testing.TB, cloud *awsemu.Emulator) *account {
	a, config := &account{Emulator: cloud, t: t}, cloud.Config()
	config.HTTPClient = a
	var err error
	if a.clients, err = awsclient.New(t.Context(), awsclient.Options{Base: &config}); err != nil {
		t.Fatal(err)
	}
	a.describer = New(Options{Clients: a.clients})
	return a
}

// inAccount runs a test in virtual time.
func inAccount(t *testing.T, options awsemu.Options, test func(*account)) {
	synctest.Test(t, func(t *testing.T) { test(newAccount(t, awsemu.New(options))) })
}

// Do is the SDK's way to the emulator.
func (a *account) Do(r *http.Request) (*http.Response, error) {
	if a.silentEKS && strings.HasPrefix(r.URL.Path, "/clusters/") {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return a.RoundTrip(r)
}

func (a *account) list(names ...string) []astypes.AutoScalingGroup {
	a.t.Helper()
	var groups []astypes.AutoScalingGroup
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.clients.AutoScaling,
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names})
	for pages.HasMorePages() {
		page, err := pages.NextPage(a.t.Context())
		if err != nil {
			a.t.Fatal(err)
		}
		groups = append(groups, page.AutoScalingGroups...)
	}
	return groups
}

// describe lists and describes the named groups, or all, and returns how long describing took.
func (a *account) describe(names ...string) time.Duration {
	a.t.Helper()
	groups, start := a.list(names...), time.Now()
	a.last = a.describer.Describe(a.t.Context(), groups)
	return time.Since(start)
}

// run describes the groups as they are now, every 30 s for d, and returns the longest that one call took.
func (a *account) run(d time.Duration) (longest time.Duration) {
	groups := a.list()
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(30 * time.Second)
		start := time.Now()
		a.last = a.describer.Describe(a.t.Context(), groups)
		longest = max(longest, time.Since(start))
	}
	return longest
}

// reads counts the Describer's calls.
func (a *account) reads() int { return a.CallCount() - a.CallCount("DescribeAutoScalingGroups") }

func (a *account) spec(group string) *templates.Spec {
	a.t.Helper()
	if a.last[group].Spec == nil {
		a.t.Fatalf("%s has no Spec: %v", group, a.last[group].Findings)
	}
	return a.last[group].Spec
}

func (a *account) wantTypes(group string, want ...string) {
	a.t.Helper()
	var got []string
	for _, c := range a.spec(group).Candidates {
		got = append(got, c.Machine.Name)
	}
	equal(a.t, want, got)
}

func (a *account) wantFinding(group string, severity finding.Severity, text string) {
	a.t.Helper()
	got := a.last[group].Findings
	if len(got) != 1 || got[0].Severity != severity || got[0].Group != group || !strings.Contains(got[0].String(), text) {
		a.t.Errorf("%s: got %+v, want one %s with %q", group, got, severity, text)
	}
}

func (a *account) wantNoSpec(group, reason string) {
	a.t.Helper()
	if a.last[group].Spec != nil {
		a.t.Errorf("%s has a Spec", group)
	}
	a.wantFinding(group, finding.Error, reason)
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func templateRef(name, version string) *astypes.LaunchTemplateSpecification {
	return &astypes.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: &version}
}

// mixed turns a plain group into one with these overrides.
func mixed(distribution *astypes.InstancesDistribution, overrides ...astypes.LaunchTemplateOverrides) func(*astypes.AutoScalingGroup) {
	return func(g *astypes.AutoScalingGroup) {
		g.MixedInstancesPolicy, g.LaunchTemplate = &astypes.MixedInstancesPolicy{
			LaunchTemplate:        &astypes.LaunchTemplate{LaunchTemplateSpecification: g.LaunchTemplate, Overrides: overrides},
			InstancesDistribution: distribution,
		}, nil
	}
}
