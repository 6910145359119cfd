package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

type explainer struct {
	*session
	manifest, namespace string
	replicas            int
}

func newExplain(base wiring.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ([NAMESPACE/]POD | -f MANIFEST)",
		Short: "Say which groups could run a pod, at what price, and what would be bought",
		Long: `Run the autoscaler's loop on a copy of the cluster in which only this pod waits. Each group is listed with the price
of its next node, or with the scheduler's reason for refusing the pod there.

A manifest may hold Pods and anything with a pod template, such as Deployments, Jobs and CronJobs. They are explained
together, with all their replicas.`,
		Example: "  plimsoll explain shop/checkout-6d9f7-x2x8k --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/my-cluster\n" +
			"  plimsoll explain -f deployment.yaml --replicas=40 --expander=price --nodes=0:20:small --nodes=0:20:large",
	}
	e := &explainer{}
	e.session = newSession(cmd, base, e.explain)
	e.addClusterFlags(cmd, "")
	e.addNoClusterFlag(cmd)
	e.addOfflineFlag(cmd)
	cmd.Flags().StringVarP(&e.manifest, "filename", "f", "", "A manifest, or - for standard input.")
	cmd.Flags().StringVarP(&e.namespace, "pod-namespace", "n", "", "The pod's namespace. As for the autoscaler, --namespace is its own.")
	cmd.Flags().IntVar(&e.replicas, "replicas", 0, "How many pods of each workload wait. The default is what it says, and at least one.")
	cmd.ValidArgsFunction = e.completePods
	return cmd
}

func (e *explainer) explain(ctx context.Context, args []string) (answer, error) {
	// No pod's name ends so.
	isFile := func(arg string) bool {
		return arg == objects.Stdin || slices.ContainsFunc([]string{".yaml", ".yml", ".json"}, func(end string) bool { return strings.HasSuffix(arg, end) })
	}
	if len(args) == 1 && e.manifest == "" && isFile(args[0]) {
		e.manifest, args = args[0], nil
	}
	switch {
	case len(args) > 1 || (len(args) == 1) == (e.manifest != ""):
		return nil, errors.New("give the name of one pod, or a manifest with -f")
	case e.replicas < 0 || e.replicas > dryrun.MaxPods:
		return nil, fmt.Errorf("--replicas is %d: give 1 to %d", e.replicas, dryrun.MaxPods)
	}
	var workloads []objects.Workload
	var err error
	if e.manifest != "" {
		if workloads, err = (objects.Files{Stdin: e.cmd.InOrStdin()}).Workloads(e.manifest, e.defaultNamespace()); err != nil {
			return nil, err
		}
	}
	w, err := e.load(ctx, objects.ForScheduling)
	if err != nil {
		return nil, err
	}
	if e.manifest == "" {
		pod, err := e.find(w.Objects, args[0])
		if err != nil {
			return nil, err
		}
		workloads = []objects.Workload{{Kind: objects.Pods.Kind, Pod: pod}}
	}
	for i := range workloads {
		workloads[i].Replicas = cmp.Or(e.replicas, workloads[i].Replicas, 1)
		e.prepare(w.Objects, &workloads[i])
	}
	e.noteSetting(w, workloads)
	e.bar.step("Running the autoscaler's loop", 0)
	found, err := w.Explain(ctx, workloads)
	if err != nil {
		return nil, err
	}
	return newExplainAnswer(w, workloads, found, e.notes), nil
}

func (e *explainer) defaultNamespace() string {
	if e.namespace != "" || len(e.saved) > 0 {
		return cmp.Or(e.namespace, metav1.NamespaceDefault)
	}
	namespace, _, _ := e.kubeconfig().Namespace() // Reading the cluster reports a broken kubeconfig.
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

// find looks beyond the default namespace, unless one is given.
func (e *explainer) find(set objects.Set, arg string) (*apiv1.Pod, error) {
	if set == nil {
		return nil, errNoCluster
	}
	namespace, name := e.namespace, strings.TrimPrefix(arg, "pod/")
	if before, after, found := strings.Cut(name, "/"); found {
		namespace, name = before, after
	}
	pods := slices.DeleteFunc(set.Pods(), func(pod *apiv1.Pod) bool { return pod.Name != name || namespace != "" && pod.Namespace != namespace })
	usual := e.defaultNamespace()
	switch at := slices.IndexFunc(pods, func(pod *apiv1.Pod) bool { return pod.Namespace == usual }); {
	case at >= 0:
		return pods[at], nil
	case len(pods) == 0:
		return nil, fmt.Errorf("there is no pod %s that runs or waits: check its name and namespace, or give a manifest with -f", arg)
	case len(pods) > 1:
		return nil, fmt.Errorf("%d namespaces have a pod %s: name one, as in %s/%[2]s", len(pods), name, pods[0].Namespace)
	}
	return pods[0], nil
}

// prepare notes what the answer leaves out about a workload.
func (e *explainer) prepare(set objects.Set, w *objects.Workload) {
	if w.Pod.Spec.NodeName != "" {
		e.notes.addf("%s has the node %s already. The answer is for one more like it.", w, w.Pod.Spec.NodeName)
	}
	if len(w.Pod.Spec.SchedulingGates) > 0 {
		e.notes.addf("%s has scheduling gates. Nothing is bought for it until they are lifted.", w)
	}
	// In a live cluster, a missing claim is the very reason why a pod waits.
	if e.manifest == "" && len(e.saved) == 0 {
		return
	}
	claims := set.Names(objects.Claims)
	w.Pod = new(*w.Pod)
	w.Pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(w.Pod.Spec.Volumes), func(v apiv1.Volume) bool {
		claim := v.PersistentVolumeClaim
		unknown := v.Ephemeral != nil || claim != nil && !claims.Has(types.NamespacedName{Namespace: w.Pod.Namespace, Name: claim.ClaimName})
		if unknown {
			e.notes.addf("the claim for volume %s of %s was not found, so the volume is taken to fit any node.", v.Name, w)
		}
		return unknown
	})
}

func (e *explainer) noteSetting(w dryrun.World, workloads []objects.Workload) {
	others := slices.DeleteFunc(w.Objects.Pods(), func(pod *apiv1.Pod) bool {
		return !dryrun.IsWaiting(pod) || e.manifest == "" && pod.UID == workloads[0].Pod.UID
	})
	switch {
	case w.Objects == nil:
		e.notes.addf("no cluster was read, so no existing node and no DaemonSet is counted.")
	case w.Strangers():
		e.notes.addf("none of these groups' machines is a node of the cluster that was read. Check --context.")
	case len(others) > 0:
		e.notes.addf("the autoscaler would also buy for %s, and the mix may then differ.", counted(len(others), "other pending pod"))
	}
	uses := func(name string) bool { return strings.Contains(e.core.ExpanderNames, name) }
	if !uses(coreexpander.PriceBasedExpanderName) {
		e.notes.addf("prices play no part in the choice without --expander=price.")
	}
	if uses(coreexpander.GRPCExpanderName) {
		e.notes.addf("the grpc expander was not called.")
	}
	if uses(coreexpander.PriorityBasedExpanderName) && len(w.Objects[objects.ConfigMaps]) == 0 {
		e.notes.addf("the priority expander's ConfigMap was not found in %s.", e.core.ConfigNamespace)
	}
	if e.core.CapacityQuotasEnabled {
		e.notes.addf("CapacityQuotas were not read.")
	}
	e.notePrices(w.Provider.Book)
}
