package describe

import (
	"fmt"
	"slices"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

func toXLarge(d *templateData) { d.InstanceType = "m5.xlarge" }

func TestVersionsThatMove(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddLaunchTemplate("shared", templateData{InstanceType: "m5.large", ImageId: new(awsemu.ImageAL2023)})
		for name, version := range map[string]string{"latest": "$Latest", "default": "$Default", "unset": "", "pinned": "1"} {
			a.AddGroup(awsemu.GroupSpec{Name: name, Max: 2, Desired: 1, Edit: func(g *astypes.AutoScalingGroup) {
				g.LaunchTemplate = templateRef("shared", version)
			}})
		}
		a.describe()
		equal(a.t, 3, a.CallCount("DescribeLaunchTemplateVersions"))
		first := a.last
		wantMoved := func(moved ...string) {
			a.t.Helper()
			for _, group := range a.list() {
				name := *group.AutoScalingGroupName
				was, is, want := first[name], a.last[name], slices.Contains(moved, name)
				got := []bool{is.Spec != was.Spec, is.Purchase != was.Purchase, is.Spec.Revision != was.Spec.Revision, is.Outdated(group.Instances[0])}
				if slices.Contains(got, !want) {
					a.t.Errorf("%s: new Spec, new Purchase, new Revision, outdated: %v, want all %v", name, got, want)
				}
			}
		}

		a.describe("pinned")
		a.run(5 * time.Minute)
		wantMoved()
		a.EditLaunchTemplate("shared", toXLarge)
		a.run(time.Minute)
		wantMoved("latest")
		a.SetDefaultVersion("shared", 2)
		a.run(time.Minute)
		wantMoved("latest", "default", "unset")
		a.wantTypes("unset", "m5.xlarge")
	})
}

func TestAnInstanceFromANewVersionIsNotOutdated(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 2, Desired: 1})
		a.describe()
		a.EditLaunchTemplate("g", func(d *templateData) { d.KeyName = new("other") })
		if err := a.SetDesired("g", 2); err != nil {
			a.t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		a.describe()
		instances := a.list()[0].Instances
		equal(a.t, []bool{true, false}, []bool{a.last["g"].Outdated(instances[0]), a.last["g"].Outdated(instances[1])})
	})
}

func TestFiveHundredManagedGroups(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		for i := range 500 {
			a.AddManagedGroup(awsemu.GroupSpec{Name: fmt.Sprint(i), Max: 5})
		}
		a.SetLatency(50 * time.Millisecond)
		start := a.describe()
		for name := range a.last {
			a.spec(name)
		}

		a.ResetCalls()
		const minutes = 5
		longest := a.run(minutes * time.Minute)
		a.t.Logf("first description in %v; at rest, %.1f calls a minute and %v at most", start, float64(a.reads())/minutes, longest)
		if start > 3*time.Second || a.reads() > 13*minutes || longest > 200*time.Millisecond {
			a.t.Error("want at most 3 s, 13 calls and 200 ms")
		}

		// Neither a group that is edited nor one that grows waits for its turn.
		for _, name := range []string{"498", "499"} {
			a.EditNodegroup(name, func(n *ekstypes.Nodegroup) { n.Labels = map[string]string{"new": "yes"} })
		}
		time.Sleep(time.Minute)
		a.SetLimits("498", 0, 6)
		if err := a.SetDesired("499", 1); err != nil {
			a.t.Fatal(err)
		}
		a.describe()
		equal(a.t, []string{"yes", "yes"}, []string{a.spec("498").Managed.Labels["new"], a.spec("499").Managed.Labels["new"]})
	})
}

func TestEveryGroupGetsItsTurn(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		const groups = 60
		for i := range groups {
			a.AddManagedGroup(awsemu.GroupSpec{Name: fmt.Sprint(i), Max: 1, Edit: func(g *astypes.AutoScalingGroup) {
				g.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.Version = new("1")
			}})
		}
		a.run(7 * time.Minute)
		for name := range a.last {
			a.EditNodegroup(name, func(n *ekstypes.Nodegroup) { n.Labels = map[string]string{"new": "yes"} })
		}
		a.run(groups / refreshesPerMinute * time.Minute)
		for name := range a.last {
			equal(a.t, name+"yes", name+a.spec(name).Managed.Labels["new"])
		}
	})
}

func TestManyMovingTemplatesStayFresh(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		for i := range 100 {
			a.AddGroup(awsemu.GroupSpec{Name: fmt.Sprint(i), Max: 1})
		}
		a.run(2 * time.Minute)
		a.ResetCalls()
		a.EditLaunchTemplate("99", toXLarge)
		a.run(90 * time.Second)
		a.wantTypes("99", "m5.xlarge")
		if a.run(5 * time.Minute); a.reads() > 10 {
			a.t.Errorf("%d calls, want about one a minute", a.reads())
		}
	})
}

func TestASlowRefreshDoesNotHoldTheListing(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 1})
		a.describe()
		a.EditLaunchTemplate("g", toXLarge)
		a.SetLatency(5 * time.Second)
		equal(a.t, leastPatience, a.run(time.Minute))
		a.wantTypes("g", "m5.large")

		// If the slowness lasts, waiting is the only way to learn anything.
		a.run(3 * time.Minute)
		a.wantTypes("g", "m5.xlarge")
	})
}

func BenchmarkDescribeAtRest(b *testing.B) {
	cloud := awsemu.New(awsemu.Options{})
	for i := range 500 {
		cloud.AddManagedGroup(awsemu.GroupSpec{Name: fmt.Sprint(i), Max: 10, Desired: 10, Types: []string{"m5.large", "m5a.large", "m6i.large"}})
	}
	a := newAccount(b, cloud)
	groups := a.list()
	a.describer.Describe(b.Context(), groups)
	b.ReportAllocs()
	for b.Loop() {
		a.describer.Describe(b.Context(), groups)
	}
}

func TestWhatIsNoLongerUsedIsForgotten(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddManagedGroup(awsemu.GroupSpec{Name: "g", Max: 1})
		a.describe()
		a.RemoveGroup("g")
		d := a.describer
		a.run(forgetAfter / 2)
		equal(a.t, 3, len(d.groups)+len(d.caches.templates.entries)+len(d.caches.nodegroups.entries))
		a.run(forgetAfter)
		equal(a.t, 0, len(d.groups)+len(d.caches.templates.entries)+len(d.caches.nodegroups.entries))
	})
}
