package awsemu_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"pgregory.net/rapid"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

type (
	spec   = awsemu.GroupSpec
	causes = map[string]awsemu.Cause
)

func TestScaleOut(t *testing.T) {
	scenario(t, "pending, then in service, zones level", spec{Zones: twoZones}, func(w world) {
		w.refused(w.setDesired(11), "ValidationError: New SetDesiredCapacity value 11 is above max value 10")
		w.ok(w.setDesired(3))
		w.shows("3")
		time.Sleep(time.Second)
		w.shows("3 Pending Pending Pending")
		time.Sleep(10 * time.Second)
		w.shows("3 InService InService InService")
		w.equal(w.zones(), []string{zoneA, zoneB, zoneA})
	})
	scenario(t, "other types, then other zones", spec{Zones: twoZones, Types: []string{"m5.large", "c5.large"}}, func(w world) {
		w.SellOut(awsemu.Pool{Zone: zoneA})
		w.SellOutAfter(awsemu.Pool{Type: "m5.large"}, 1)
		w.ok(w.setDesired(2))
		time.Sleep(time.Minute)
		w.equal(w.zones(), []string{zoneB, zoneB})
		w.equal(w.types(), []string{"m5.large", "c5.large"})
	})
	scenario(t, "retries while nobody looks", spec{}, func(w world) {
		start := time.Now()
		w.SellOut(awsemu.Pool{})
		w.ok(w.setDesired(1))
		time.Sleep(150 * time.Second)
		w.Restock(awsemu.Pool{})
		time.Sleep(time.Hour)
		w.equal(w.Instances()[0].LaunchedAt.Sub(start), 181*time.Second)
		w.equal(len(w.activities()), 4)
	})
	scenario(t, "base and percentage, with no fallback", spec{Types: []string{"m5.large", "c5.large"}, Edit: func(g *astypes.AutoScalingGroup) {
		d := g.MixedInstancesPolicy.InstancesDistribution
		d.OnDemandBaseCapacity, d.OnDemandPercentageAboveBaseCapacity = new(int32(1)), new(int32(25))
	}}, func(w world) {
		w.SellOutAfter(awsemu.Pool{Market: awsemu.Spot}, 1)
		w.ok(w.setDesired(6))
		time.Sleep(time.Hour)
		w.equal(each(w.Instances(), func(i awsemu.Instance) awsemu.Market { return i.Market }),
			[]awsemu.Market{awsemu.OnDemand, awsemu.OnDemand, awsemu.OnDemand, awsemu.Spot})
	})
	scenario(t, "spot spreads over the two cheapest", spec{Types: []string{"r5.large", "m5.large", "c5.large"}, Spot: true, Desired: 3}, func(w world) {
		w.equal(w.types(), []string{"c5.large", "m5.large", "c5.large"})
	})
	scenario(t, "published prices rank the pools", spec{Types: []string{"r5.large", "m5.large", "c5.large"}, Spot: true}, func(w world) {
		w.SetPrice(awsemu.Pool{Type: "r5.large", Market: awsemu.Spot}, 0.001)
		w.ok(w.setDesired(1))
		time.Sleep(time.Second)
		w.equal(w.types(), []string{"r5.large"})
	})
	scenario(t, "weights overshoot and stay", spec{Weights: []int{2}}, func(w world) {
		w.ok(w.setDesired(3))
		time.Sleep(time.Hour)
		w.shows("3 InService InService")
		w.equal(*w.describe().Instances[0].WeightedCapacity, "2")
	})
	scenario(t, "requirements in vCPUs", spec{Weights: []int{1}, Desired: 8, Edit: func(g *astypes.AutoScalingGroup) {
		g.DesiredCapacityType = new("vcpu")
		g.MixedInstancesPolicy.LaunchTemplate.Overrides = []astypes.LaunchTemplateOverrides{{InstanceRequirements: &astypes.InstanceRequirements{
			VCpuCount: &astypes.VCpuCountRequest{Min: new(int32(4)), Max: new(int32(4))}, MemoryMiB: &astypes.MemoryMiBRequest{Min: new(int32(0))},
			AllowedInstanceTypes: []string{"r5.*", "c5.*"},
		}}}
	}}, func(w world) {
		w.equal(w.types(), []string{"c5.xlarge", "c5.xlarge"})
		w.SellOut(awsemu.Pool{Type: "c5.xlarge"})
		w.ok(w.setDesired(10))
		time.Sleep(time.Minute)
		w.equal(w.Group("g").Capacity, 8) // price protection rules out r5.xlarge
	})
	scenario(t, "suspended", spec{}, func(w world) {
		w.Suspend("g", "Launch")
		w.ok(w.setDesired(1))
		time.Sleep(time.Hour)
		w.equal(len(w.activities()), 0)
		w.equal(*w.describe().SuspendedProcesses[0].ProcessName, "Launch")
		w.Resume("g")
		time.Sleep(time.Minute)
		w.shows("1 InService")
	})
}

func TestLaunchFailures(t *testing.T) {
	fail := func(f awsemu.Failure) func(world) { return func(w world) { w.FailLaunches("g", f) } }
	sellOut := func(w world) { w.SellOut(awsemu.Pool{}) }
	for _, test := range []struct {
		name    string
		spec    spec
		arrange func(world)
		want    string
	}{
		{"on-demand", spec{}, sellOut, "Failed We currently do not have sufficient m5.large capacity in the Availability Zone you requested (us-east-1a)."},
		{"mixed spot", spec{Spot: true, Weights: []int{1}}, sellOut, "Failed Could not launch Spot Instances. InsufficientInstanceCapacity - " +
			"There is no Spot capacity available that matches your request. Launching EC2 instance failed."},
		{"quota", spec{}, fail(awsemu.Quota), "Failed You have requested more vCPU capacity"},
		{"spot quota", spec{Spot: true}, fail(awsemu.Quota), "Failed Max spot instance count exceeded."},
		{"subnet", spec{}, fail(awsemu.SubnetFull), "Failed There are not enough free addresses in subnet 'subnet-"},
		{"cancelled", spec{}, fail(awsemu.Cancelled), "Cancelled Client.InternalError: Client error on launch."},
		{"image", spec{}, func(w world) { w.DeleteImage(awsemu.ImageAL2023) }, "Failed The image id"},
		{"template", spec{}, func(w world) { w.DeleteLaunchTemplate("g") }, "Failed The specified launch template"},
		{"architecture", spec{Types: []string{"m7g.large"}, ImageID: awsemu.ImageAL2}, func(world) {}, "Failed The architecture 'arm64'"},
	} {
		scenario(t, test.name, test.spec, func(w world) {
			test.arrange(w)
			w.ok(w.setDesired(1))
			time.Sleep(time.Second)
			w.shows("1")
			a := w.activities()[0]
			w.contains(string(a.StatusCode)+" "+*a.StatusMessage, test.want)
			w.equal(*a.Description, "Launching a new EC2 instance.  Status Reason: "+*a.StatusMessage)
			w.contains(*a.Details, `"Availability Zone":"us-east-1a"`)
		})
	}
}

func TestScaleIn(t *testing.T) {
	scenario(t, "a late launch costs the oldest instance", spec{Desired: 2}, func(w world) {
		oldest := w.ids()[0]
		w.SellOut(awsemu.Pool{})
		w.ok(w.setDesired(3))
		time.Sleep(5 * time.Second)
		w.BeforeNext("SetDesiredCapacity", func(awsemu.Call) {
			w.Restock(awsemu.Pool{})
			w.Reconcile("g")
		})
		w.ok(w.setDesired(2))
		time.Sleep(time.Minute)
		w.equal(w.causes(), causes{oldest: awsemu.ScaledInByAPI})
	})
	scenario(t, "each writer answers for its own part", spec{Desired: 4}, func(w world) {
		ids := w.ids()
		w.ok(w.SetDesired("g", 2))
		w.ok(w.setDesired(1))
		time.Sleep(time.Minute)
		w.equal(w.causes(), causes{ids[0]: awsemu.ScaledInByAPI, ids[1]: awsemu.ScaledInByOutsider, ids[2]: awsemu.ScaledInByOutsider})
	})
	scenario(t, "the fullest zone, then the policy", spec{Zones: twoZones, Desired: 3, Edit: func(g *astypes.AutoScalingGroup) {
		g.TerminationPolicies = []string{"NewestInstance"}
	}}, func(w world) {
		newest := w.ids()[2]
		w.ok(w.setDesired(2))
		time.Sleep(time.Minute)
		w.equal(w.causes(), causes{newest: awsemu.ScaledInByAPI})
	})
	scenario(t, "protection", spec{Desired: 2}, func(w world) {
		protect := func(on bool, ids ...string) error {
			_, err := w.asg.SetInstanceProtection(w.t.Context(), &autoscaling.SetInstanceProtectionInput{
				AutoScalingGroupName: new("g"), InstanceIds: ids, ProtectedFromScaleIn: &on,
			})
			return err
		}
		w.ok(w.setDesired(3))
		time.Sleep(time.Second)
		ids := w.ids()
		w.refused(protect(true, ids...), "is not in InService")
		w.refused(protect(true, make([]string, 51)...), "less than or equal to 50")
		w.ok(protect(true, ids[:2]...))
		w.ok(w.setDesired(1))
		time.Sleep(time.Hour)
		w.shows("1 InService InService")
		w.contains(*w.activities()[0].StatusMessage, "protected from scale-in")
		w.ok(protect(false, ids[1]))
		time.Sleep(time.Minute)
		w.equal(w.causes(), causes{ids[1]: awsemu.ScaledInByAPI, ids[2]: awsemu.ScaledInByAPI})
	})
}

func TestReplacement(t *testing.T) {
	scenario(t, "rebalance launches first", spec{Zones: twoZones, Desired: 3}, func(w world) {
		ids := w.ids()
		w.Suspend("g", "AZRebalance")
		w.Terminate(ids[1], true)
		time.Sleep(time.Hour)
		w.equal(w.zones(), []string{zoneA, zoneA})
		w.Resume("g")
		time.Sleep(65 * time.Second)
		w.shows("2 InService InService Pending")
		time.Sleep(time.Hour)
		w.equal(w.zones(), []string{zoneA, zoneB})
		w.equal(w.causes(), causes{ids[0]: awsemu.Rebalanced, ids[1]: awsemu.TerminatedByOutsider})
	})
	scenario(t, "refresh", spec{Desired: 2}, func(w world) {
		ids := w.ids()
		w.StartRefresh("g")
		time.Sleep(time.Second)
		w.shows("2 InService InService Pending")
		time.Sleep(time.Hour)
		w.shows("2 InService InService")
		w.equal(w.causes(), causes{ids[0]: awsemu.Refreshed, ids[1]: awsemu.Refreshed})
	})
	scenario(t, "interruption", spec{Desired: 1, Spot: true}, func(w world) {
		first := w.Instances()[0]
		w.Interrupt(first.ProviderID)
		w.shows("1")
		time.Sleep(time.Minute)
		w.shows("1 InService")
		w.equal(w.causes(), causes{first.ID: awsemu.Interrupted})
	})
	scenario(t, "standby", spec{Desired: 1}, func(w world) {
		w.EnterStandby(w.ids()[0], false)
		time.Sleep(time.Minute)
		w.shows("1 Standby InService")
		w.ExitStandby(w.ids()[0])
		time.Sleep(time.Minute)
		w.shows("2 InService InService")
	})
}

func TestLifecycle(t *testing.T) {
	scenario(t, "hooks", spec{}, func(w world) {
		w.SetLifecycleHooks("g", time.Hour, time.Hour)
		w.ok(w.setDesired(1))
		time.Sleep(time.Minute)
		w.shows("1 Pending:Wait")
		w.CompleteLifecycleAction(w.ids()[0])
		w.shows("1 InService")
		w.ok(w.setDesired(0))
		time.Sleep(time.Hour)
		w.shows("0 Terminating:Wait")
		time.Sleep(time.Minute)
		w.shows("0")
	})
	scenario(t, "warm pool", spec{Edit: func(g *astypes.AutoScalingGroup) {
		g.WarmPoolConfiguration = &astypes.WarmPoolConfiguration{MaxGroupPreparedCapacity: new(int32(2))}
	}}, func(w world) {
		time.Sleep(time.Minute)
		w.shows("0")
		pool, err := w.asg.DescribeWarmPool(w.t.Context(), &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: new("g")})
		w.ok(err)
		w.equal(each(pool.Instances, func(i astypes.Instance) string { return string(i.LifecycleState) }), []string{"Warmed:Stopped", "Warmed:Stopped"})
		w.refused(w.terminate(*pool.Instances[0].InstanceId), "warm pool")
		w.ok(w.setDesired(1))
		time.Sleep(time.Minute)
		w.equal(w.describe().Instances[0].InstanceId, pool.Instances[0].InstanceId)
		w.equal(*w.describe().WarmPoolSize, int32(1))
	})
	scenario(t, "deletion", spec{Desired: 1}, func(w world) {
		w.DeleteGroup("g")
		w.equal(*w.describe().Status, "Delete in progress")
		w.refused(w.setDesired(0), "pending delete")
		time.Sleep(time.Minute)
		w.refused(w.setDesired(0), "ValidationError: AutoScalingGroup name not found")
		w.AddGroup(spec{Name: "g", Desired: 1, Max: 1})
		w.shows("1 InService")
		w.RemoveGroup("g")
		w.equal(w.describe().AutoScalingGroupName, (*string)(nil))
	})
}

// Whatever outsiders do, a group comes to rest at its desired capacity, and nothing is laid to an API caller.
func TestGroupsSettle(t *testing.T) {
	step := rapid.SliceOfN(rapid.IntRange(0, 11), 3, 3)
	for seed := range 200 {
		steps := rapid.SliceOfN(step, 30, 30).Example(seed)
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, awsemu.Options{})
			weights := [][]int{nil, {2, 2}, {1, 3}}[seed%3]
			w.AddGroup(spec{Name: "g", Max: 11, Desired: 3, Zones: twoZones, Types: []string{"m5.large", "c5.large"}, Weights: weights,
				Edit: func(g *astypes.AutoScalingGroup) {
					g.MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity = new(int32(seed % 5 * 25))
				}})
			for _, s := range steps {
				all := w.AllInstances()
				id := all[len(all)-1-s[1]%len(all)].ID
				[]func(){
					func() { w.ok(w.SetDesired("g", s[1])) },
					func() { w.SellOut(awsemu.Pool{Zone: twoZones[s[1]%2]}) },
					func() { w.SellOut(awsemu.Pool{Type: "m5.large"}) },
					func() { w.Terminate(id, s[1]%2 == 0) },
					func() { w.Interrupt(id) },
					func() { w.Protect(id, true) },
					func() { w.EnterStandby(id, s[1]%2 == 0) },
					func() { w.ExitStandby(id) },
					func() { w.StartRefresh("g") },
					func() { w.SetReadLag(time.Duration(s[1]) * time.Second) },
					w.ClearFaults, w.ClearFaults,
				}[s[0]]()
				time.Sleep(time.Duration(s[2]*s[2]) * time.Second)
			}
			w.ClearFaults()
			for _, id := range w.ids() {
				w.Protect(id, false)
			}
			time.Sleep(time.Hour)
			launched := len(w.AllInstances())
			time.Sleep(time.Hour)
			if g := w.Group("g"); g.Capacity < g.Desired || g.Capacity > g.Desired+seed%3 || len(w.AllInstances()) != launched {
				t.Errorf("seed %d: capacity %d for desired %d, and %d late launches", seed, g.Capacity, g.Desired, len(w.AllInstances())-launched)
			}
			for id, cause := range w.causes() {
				if cause == awsemu.ScaledInByAPI || cause == awsemu.TerminatedByAPI {
					t.Errorf("seed %d: %s was %s", seed, id, cause)
				}
			}
		})
	}
}
