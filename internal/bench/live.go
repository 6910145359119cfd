package bench

import (
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// The times that all contenders share on the rig.
const (
	liveBoot = 5 * time.Second
	// liveUnneeded is how long a node must have been left alone before it may go.
	liveUnneeded = 10 * time.Second
	liveScan     = 2 * time.Second
)

// Rig settles cases on a real control plane, which each run has to itself.
type Rig struct {
	// Repository is the root of the checkout.
	Repository string
	// Quiet is how long nothing must change for a phase to end.
	Quiet time.Duration
}

// rival is an autoscaler that is running on the rig.
type rival struct {
	cluster *rig.Cluster
	// rounds counts the times that it has looked for something to do, which it does every period.
	rounds func(context.Context) (float64, error)
	period time.Duration
}

// Settle runs a case with a binary that takes the core's flags, and buys from the AWS emulator.
func (r Rig) Settle(t *testing.T, c *Case, contender Contender) []Settled {
	plane := startPlane(t)
	cloud := awsemu.New(awsemu.Options{Region: region, Timing: awsemu.Timing{React: -1, Pending: time.Second, Terminating: time.Second}})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	cluster := r.newCluster(t, plane, rig.ClusterOptions{
		Env: []string{"AWS_ENDPOINT_URL=" + server.URL, "AWS_REGION=" + region}, BootTime: liveBoot, Quirks: c.quirks(),
		Machines: func(context.Context) ([]kubelet.Machine, error) { return kubelet.AWSMachines(cloud), nil },
	})
	c.addGroups(cloud, awsemu.GroupSpec{
		Labels: map[string]string{rig.ClusterLabel: cluster.Name},
		// The second tag is for binaries that do not read user data.
		Tags: map[string]string{sim.DiscoveryTag: "true", "k8s.io/cluster-autoscaler/node-template/label/" + rig.ClusterLabel: cluster.Name},
	})
	autoscaler := cluster.StartAutoscaler(rig.AutoscalerOptions{Binary: contender.Binary, OnlyArgs: true, Args: slices.Concat([]string{
		"--cloud-provider=aws",
		"--node-group-auto-discovery=asg:tag=" + sim.DiscoveryTag,
		"--leader-elect=false",
		fmt.Sprint("--scan-interval=", liveScan),
		fmt.Sprint("--scale-down-unneeded-time=", liveUnneeded),
		fmt.Sprint("--scale-down-delay-after-add=", liveUnneeded),
		fmt.Sprint("--unremovable-node-recheck-timeout=", liveUnneeded/2),
	}, contender.Flags)})
	return r.play(t, c, rival{cluster: cluster, rounds: autoscaler.Loops, period: liveScan})
}

func startPlane(t *testing.T) *rig.ControlPlane {
	plane, err := rig.StartControlPlane(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	return plane
}

func (r Rig) newCluster(t *testing.T, plane *rig.ControlPlane, options rig.ClusterOptions) *rig.Cluster {
	options.Manifest, options.InPlace = filepath.Join(r.Repository, "examples", "cluster-autoscaler.yaml"), true
	machines := options.Machines
	options.Machines = func(ctx context.Context) ([]kubelet.Machine, error) {
		// Each round of the kubelets lists every pod, which at the rig's own pace would be most of a run's CPU.
		time.Sleep(time.Second)
		return machines(ctx)
	}
	return rig.NewCluster(t, plane, options)
}

func (r Rig) play(t *testing.T, c *Case, autoscaler rival) []Settled {
	cluster := autoscaler.cluster
	_, err := cluster.Client.AppsV1().DaemonSets(cluster.Name).Create(t.Context(), agentSet(), metav1.CreateOptions{})
	cluster.Must("creating the DaemonSet", err)
	for _, d := range c.Deployments {
		cluster.Deploy(rig.Workload{Name: d.Name, CPU: d.cpu(), Edit: func(pod *apiv1.PodTemplateSpec) {
			pod.Spec.Containers[0].Resources.Requests = d.requests()
		}})
	}
	stage := &live{rival: autoscaler, c: c, census: startCensus(t, cluster)}
	for stage.watch().rounds < 2 {
		// Start-up is not part of the pods' wait.
		continue
	}
	return c.settle(stage, patience{quiet: r.Quiet, rounds: int(r.Quiet/autoscaler.period+1) / 2, limit: 30 * r.Quiet})
}

// agentSet starts before its node is Ready and outranks all other pods, as a network plugin does.
func agentSet() *appsv1.DaemonSet {
	labels := map[string]string{"daemon": "agent"}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: apiv1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: apiv1.PodSpec{
				PriorityClassName: "system-node-critical",
				Tolerations:       []apiv1.Toleration{{Operator: apiv1.TolerationOpExists}},
				Containers:        []apiv1.Container{{Name: "agent", Image: "never-pulled", Resources: apiv1.ResourceRequirements{Requests: agent.requests()}}},
			}},
		},
	}
}

type live struct {
	rival
	c      *Case
	census *census
}

func (l *live) enter(phase Phase) {
	for _, d := range l.c.Deployments {
		l.cluster.Scale(d.Name, d.Replicas[phase])
	}
}

func (l *live) watch() view {
	time.Sleep(3 * time.Second)
	var rounds float64
	l.cluster.Await("the autoscaler serves its metrics", func(ctx context.Context) (err error) {
		rounds, err = l.rounds(ctx)
		return err
	})
	v := l.census.view(l.c.Pods(Peak))
	v.rounds = int(rounds)
	return v
}
