package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const (
	region = "us-east-1"
	zone   = region + "a"

	sessionToken   = "marker-of-the-session-token"
	userDataSecret = "marker-of-the-user-data"

	noConsolidation = "--consolidation=false"
)

// discoveryTags are those that the manifest looks for.
var discoveryTags = map[string]string{"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/my-cluster": "owned"}

// userData is the only place that gives a group its label, so no pod runs unless the autoscaler has read it.
func userData(cluster *rig.Cluster) string {
	return fmt.Sprintf(`MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: text/x-shellscript

#!/bin/bash
export REGISTRY_PASSWORD=%s

--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags: ["--node-labels=%s=%s"]

--//--
`, userDataSecret, rig.ClusterLabel, cluster.Name)
}

func awsEnv(endpoint string) []string {
	return []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=" + region, "AWS_SESSION_TOKEN=" + sessionToken}
}

// world is a cluster with an emulated AWS account of its own.
type world struct {
	*rig.Cluster
	t     testing.TB
	cloud *awsemu.Emulator
	// slowBoot keeps every machine from registering.
	slowBoot atomic.Bool
}

var accounts atomic.Uint32

// newWorld fills in the manifest, machines and environment of the options. The strangers run beside the account's own.
func newWorld(t testing.TB, opts rig.ClusterOptions, strangers ...kubelet.Machine) *world {
	t.Helper()
	w := &world{t: t, cloud: awsemu.New(awsemu.Options{
		Region: region, Seed: accounts.Add(1), Timing: awsemu.Timing{Pending: time.Second, Terminating: time.Second},
	})}
	w.cloud.AllowOnlyUpstream()
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)

	opts.Manifest, opts.Env = manifest, awsEnv(server.URL)
	opts.Machines = func(context.Context) ([]kubelet.Machine, error) {
		if w.slowBoot.Load() {
			return nil, nil
		}
		return append(kubelet.AWSMachines(w.cloud), strangers...), nil
	}
	w.Cluster = rig.NewCluster(t, plane, opts)
	return w
}

func (w *world) addGroup(name, instanceType string, desired int) {
	w.cloud.AddGroup(awsemu.GroupSpec{
		Name: name, Types: []string{instanceType}, Desired: desired, Max: 10, Tags: discoveryTags, UserData: userData(w.Cluster),
	})
}

// start leaves consolidation off, as the tests count what is bought, and it would act in one that ran slowly.
func (w *world) start(args ...string) *rig.Autoscaler {
	w.t.Helper()
	return w.StartAutoscaler(rig.AutoscalerOptions{Binary: binary, Args: append([]string{noConsolidation}, args...)})
}

// size is what a group has asked for, and what it has.
type size struct{ Desired, Instances int }

// sizes leaves out the groups that are at zero.
type sizes map[string]size

type sizeReader func(context.Context) (sizes, error)

func (s sizes) add(group string, desired, instances int) {
	if desired > 0 || instances > 0 {
		s[group] = size{desired, instances}
	}
}

func (w *world) sizes(context.Context) (sizes, error) {
	all := sizes{}
	for _, group := range w.cloud.Groups() {
		all.add(group.Name, group.Desired, len(group.Instances))
	}
	return all, nil
}

func awaitSizes(t testing.TB, cluster *rig.Cluster, read sizeReader, want sizes) {
	t.Helper()
	cluster.Await(fmt.Sprintf("the groups above zero are %+v", want), func(ctx context.Context) error {
		got, err := read(ctx)
		if err == nil && !cmp.Equal(want, got) {
			return fmt.Errorf("they are %+v", got)
		}
		return err
	})
}

func (w *world) awaitSizes(want sizes) {
	w.t.Helper()
	awaitSizes(w.t, w.Cluster, w.sizes, want)
}

// wantBought checks how many instances each group has ever launched.
func (w *world) wantBought(want map[string]int) {
	w.t.Helper()
	got := map[string]int{}
	for _, instance := range w.cloud.AllInstances() {
		got[instance.Group]++
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("instances ever launched (-want +got):\n%s", diff)
	}
}
