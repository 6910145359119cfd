package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
)

// ClusterLabel ties a Cluster's pods to its nodes. Its machines must boot with this label set to Cluster.Name.
const ClusterLabel = "plimsoll/rig-cluster"

const kubeletInterval = 250 * time.Millisecond

// ClusterOptions configures a Cluster.
type ClusterOptions struct {
	// Manifest is a YAML file with the autoscaler's Deployment, ServiceAccount, ClusterRole, Role and bindings.
	Manifest string
	// InPlace installs the manifest in its own namespace, which suits only one Cluster at a time. Otherwise it is
	// moved to the Cluster's.
	InPlace bool
	// Machines returns the machines that are running. It is called several times a second.
	Machines func(context.Context) ([]kubelet.Machine, error)
	// BootTime and Quirks are the kubelets'.
	BootTime time.Duration
	Quirks   map[string]kubelet.Quirks
	// Env is added to the guarded environment of each autoscaler, and leads it to its cloud.
	Env []string
}

// Cluster is one test's share of a control plane. Its methods fail the test when they cannot do their job.
type Cluster struct {
	// Name is also the namespace of the workloads.
	Name   string
	Client kubernetes.Interface

	t           testing.TB
	plane       *ControlPlane
	opts        ClusterOptions
	manifest    *manifest
	kubeconfig  string
	autoscalers []*Autoscaler
}

// NewCluster installs the manifest and starts playing kubelets. The end of the test undoes both.
func NewCluster(t testing.TB, plane *ControlPlane, opts ClusterOptions) *Cluster {
	t.Helper()
	c := &Cluster{Client: plane.Client, t: t, plane: plane, opts: opts, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	// The test's context has ended by the time of clean-up.
	lasting := context.WithoutCancel(t.Context())

	namespace, err := c.Client.CoreV1().Namespaces().Create(t.Context(),
		&apiv1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "rig-"}}, metav1.CreateOptions{})
	c.Must("creating a namespace", err)
	c.Name = namespace.Name
	t.Cleanup(func() {
		c.Must("deleting the namespace", c.Client.CoreV1().Namespaces().Delete(lasting, c.Name, metav1.DeleteOptions{}))
	})

	c.manifest, err = readManifest(opts.Manifest)
	c.Must("reading "+opts.Manifest, err)
	if !opts.InPlace {
		c.manifest.moveTo(c.Name)
	}
	token, err := c.manifest.install(t.Context(), c.Client)
	c.Must("installing "+opts.Manifest, err)
	t.Cleanup(func() { c.Must("uninstalling "+opts.Manifest, c.manifest.uninstall(lasting, c.Client)) })
	c.Must("preparing the autoscaler's credentials", plane.writeKubeconfig(c.kubeconfig, token))

	var kubelets sync.WaitGroup
	kubelets.Go(func() { c.playKubelets(lasting, t.Context().Done()) })
	t.Cleanup(func() {
		kubelets.Wait()
		if t.Failed() {
			t.Log("The control plane's logs end:\n" + plane.Logs())
		}
	})
	return c
}

// playKubelets keeps nodes and pods in step with the machines, and takes the nodes away when it is stopped.
func (c *Cluster) playKubelets(ctx context.Context, stop <-chan struct{}) {
	fleet := kubelet.NewFleet(kubelet.Options{Client: c.Client, BootTime: c.opts.BootTime, Quirks: c.opts.Quirks})
	var reported string
	for {
		select {
		case <-stop:
			if err := fleet.SyncNodes(ctx, nil); err != nil {
				c.t.Errorf("removing the nodes: %v", err)
			}
			return
		case <-time.After(kubeletInterval):
		}
		machines, err := c.opts.Machines(ctx)
		if err == nil {
			err = fleet.Sync(ctx, machines)
		}
		// The next round tries again, as a kubelet would.
		if err != nil && err.Error() != reported {
			reported = err.Error()
			c.t.Log("kubelet:", reported)
		}
	}
}

// Must ends the test if an action has failed.
func (c *Cluster) Must(action string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s: %v", action, err)
	}
}

// Await waits until check returns nil. It fails early if the control plane or an autoscaler dies unbidden.
func (c *Cluster) Await(what string, check func(context.Context) error) {
	c.t.Helper()
	needed := append([]*Process(nil), c.plane.processes...)
	for _, a := range c.autoscalers {
		if !a.dismissed {
			needed = append(needed, a.process)
		}
	}
	c.Must("waiting until "+what, Await(c.t.Context(), check, needed...))
}

// Nodes returns the nodes that carry the Cluster's label.
func (c *Cluster) Nodes() []apiv1.Node {
	c.t.Helper()
	nodes, err := c.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{LabelSelector: ClusterLabel + "=" + c.Name})
	c.Must("listing nodes", err)
	return nodes.Items
}

// Events returns the events of a namespace, or of all, one to a line.
func (c *Cluster) Events(namespace string) string {
	c.t.Helper()
	events, err := c.Client.CoreV1().Events(namespace).List(c.t.Context(), metav1.ListOptions{})
	c.Must("listing events", err)
	var lines strings.Builder
	for _, e := range events.Items {
		fmt.Fprintf(&lines, "%s %s %s/%s: %s\n", e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message)
	}
	return lines.String()
}
