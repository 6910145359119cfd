package oceanemu_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"
	"github.com/spotinst/spotinst-sdk-go/spotinst"
	"github.com/spotinst/spotinst-sdk-go/spotinst/client"
	"github.com/spotinst/spotinst-sdk-go/spotinst/credentials"
	"github.com/spotinst/spotinst-sdk-go/spotinst/session"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
)

// withSDK checks the emulator by the SDK's typed calls, which the backend does not use. Its transport is in memory.
func withSDK(t *testing.T, quirks oceanemu.Quirks, test func(*testing.T, *oceanemu.Emulator, *spot.ServiceOp)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		e := oceanemu.New(oceanemu.Options{AWS: awsemu.New(awsemu.Options{}), Quirks: quirks})
		e.AddSpec(oceanemu.Spec{ID: "ols-1", Types: []string{"m5.large"}, Size: 3, Min: 1})
		config := new(spotinst.Config).WithBaseURL(oceanemu.URL).WithHTTPClient(&http.Client{Transport: e}).
			WithCredentials(credentials.NewStaticCredentials(oceanemu.Token, oceanemu.Account))
		test(t, e, spot.New(session.New(config)))
	})
}

func TestSDKReadsIt(t *testing.T) {
	withSDK(t, oceanemu.Quirks{}, func(t *testing.T, e *oceanemu.Emulator, sdk *spot.ServiceOp) {
		id := e.Cluster()
		e.Roll(id, "ols-1")
		cluster, clusterErr := sdk.ReadCluster(t.Context(), &spot.ReadClusterInput{ClusterID: &id})
		specs, specsErr := sdk.ListLaunchSpecs(t.Context(), &spot.ListLaunchSpecsInput{OceanID: &id})
		nodes, nodesErr := sdk.ReadClusterNodes(t.Context(), &spot.ReadClusterNodeInput{ClusterID: &id})
		rolls, rollsErr := sdk.ListRolls(t.Context(), &spot.ListRollsInput{ClusterID: &id})
		if err := errors.Join(clusterErr, specsErr, nodesErr, rollsErr); err != nil {
			t.Fatal(err)
		}
		if *cluster.Cluster.Capacity.Target != 6 || specs.LaunchSpecs[0].ImageID != nil || len(nodes.ClusterNode) != 6 ||
			*nodes.ClusterNode[0].LaunchSpecId != "ols-1" || *rolls.Rolls[0].Status != "IN_PROGRESS" {
			t.Error("a roll's surge is not shown as the SDK expects it")
		}
		_, err := sdk.ReadLaunchSpec(t.Context(), &spot.ReadLaunchSpecInput{LaunchSpecID: new("ols-2")})
		if refused, _ := errors.AsType[client.Errors](err); len(refused) != 1 || refused[0].Code != "CANT_GET_OCEAN_LAUNCH_SPEC" {
			t.Errorf("a missing launch spec gives %v", err)
		}
	})
}

func TestOddNodeDataBreaksTheSDKsListing(t *testing.T) {
	for _, quirks := range []oceanemu.Quirks{{Decimals: true}, {OddDates: true}} {
		withSDK(t, quirks, func(t *testing.T, e *oceanemu.Emulator, sdk *spot.ServiceOp) {
			if _, err := sdk.ReadClusterNodes(t.Context(), &spot.ReadClusterNodeInput{ClusterID: new(e.Cluster())}); err == nil {
				t.Errorf("%+v changes nothing", quirks)
			}
		})
	}
}

func TestDetach(t *testing.T) {
	for name, c := range map[string]struct {
		quirks             oceanemu.Quirks
		decrement, refused bool
		left               int
	}{
		"with decrement":    {decrement: true},
		"without it":        {left: 3},
		"in part":           {quirks: oceanemu.Quirks{PartialBatches: true}, decrement: true, left: 2},
		"down to a minimum": {quirks: oceanemu.Quirks{RefuseAtMinimum: true}, decrement: true, refused: true, left: 1},
	} {
		withSDK(t, c.quirks, func(t *testing.T, e *oceanemu.Emulator, sdk *spot.ServiceOp) {
			input := &spot.DetachClusterInstancesInput{ClusterID: new(e.Cluster()), ShouldTerminateInstances: new(true), ShouldDecrementTargetCapacity: &c.decrement}
			for _, instance := range e.Instances() {
				input.InstanceIDs = append(input.InstanceIDs, instance.ID)
			}
			_, err := sdk.DetachClusterInstances(t.Context(), input)
			if (err != nil) != c.refused || e.Size("ols-1") != c.left || e.Target(e.Cluster()) != c.left {
				t.Errorf("%s: %v, with %d nodes and a target of %d", name, err, e.Size("ols-1"), e.Target(e.Cluster()))
			}
		})
	}
}

func TestCallWhileBlockedExtendsTheBlock(t *testing.T) {
	withSDK(t, oceanemu.Quirks{}, func(t *testing.T, e *oceanemu.Emulator, sdk *spot.ServiceOp) {
		e.Fail(1, oceanemu.Throttled)
		for i, pause := range []time.Duration{0, 4 * time.Second, 9 * time.Second, 20 * time.Second} {
			time.Sleep(pause)
			if _, err := sdk.ListClusters(t.Context(), &spot.ListClustersInput{}); (err == nil) != (i == 3) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
	})
}
