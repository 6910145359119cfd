package main

import (
	"testing"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/priority"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

var threeZones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

func shop(t testing.TB) *site {
	s := newSite(t)
	s.pod("web", "1", "1Gi", s.group(awsemu.GroupSpec{Name: "small", Max: 9, Desired: 1})[0])
	s.group(awsemu.GroupSpec{Name: "general", Types: []string{"m5.2xlarge"}, Max: 9})
	s.group(awsemu.GroupSpec{Name: "memory", Types: []string{"r5.xlarge"}, Zones: threeZones, Max: 9})
	s.group(awsemu.GroupSpec{Name: "gpu", Types: []string{"g5.2xlarge"}, Max: 9, Taints: []string{"gpu=yes:NoSchedule"}})
	s.group(awsemu.GroupSpec{Name: "closed", Types: []string{"r5a.xlarge"}})
	s.daemons("logs", "200m")
	s.flags = append(s.flags, "--expander=price")
	return s
}

func TestExplainAPendingPod(t *testing.T) {
	s := shop(t)
	pod := s.pod("cache", "2", "20Gi", nil)
	s.pod("other", "1", "1Gi", nil)
	for _, name := range []string{pod.Name, "pod/" + pod.Name, "shop/" + pod.Name} {
		wantIn(t, must(s.run("explain", name)),
			"requests cpu 2000m, memory 20480Mi", "1 would get a new node",
			"memory yes 0.2542 USD (built-in) - general yes 0.3862 USD (built-in) - closed yes 0.2282 USD (built-in) cannot grow: it is at its maximum of 0",
			"gpu no - TaintToleration: node(s) had untolerated taint(s) (gpu=yes:NoSchedule)",
			"small no - NodeResourcesFit: Insufficient cpu, Insufficient memory (needs 2000m cpu, has 1730m free;",
			"would buy: GROUP ZONE NODES PRICE/HOUR memory any 1 0.2542 USD (built-in)", "1 other pending pod")
	}
	s.add(objects.ConfigMaps, &apiv1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: priority.PriorityConfigMapName},
		Data:       map[string]string{"priorities": "10: [general]\n1: ['.*']"},
	})
	wantIn(t, must(s.run("explain", pod.Name, "--expander=priority,grpc,price")), "general any 1 0.3862", "the grpc expander was not called")
	wantIn(t, must(s.run("explain", pod.Name, "--max-nodes-total=1")), "would stay pending, as the cluster has reached --max-nodes-total")
	wantIn(t, must(s.run("explain", pod.Name, "--cores-total=0:3")), "cannot grow: exceeded quota", "Nothing would be bought")
}

func TestExplainFollowsAVolumeToItsZone(t *testing.T) {
	s := shop(t)
	pod := s.pod("db", "2", "20Gi", nil)
	pod.Spec.Volumes = []apiv1.Volume{{Name: "data", VolumeSource: apiv1.VolumeSource{
		PersistentVolumeClaim: &apiv1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	wantIn(t, must(s.run("explain", pod.Name)), `persistentvolumeclaim "data" not found`, "Nothing would be bought")

	s.add(objects.Claims, &apiv1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       apiv1.PersistentVolumeClaimSpec{VolumeName: "disk"},
	})
	s.add(objects.Volumes, &apiv1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: apiv1.PersistentVolumeSpec{
		NodeAffinity: &apiv1.VolumeNodeAffinity{Required: &apiv1.NodeSelector{NodeSelectorTerms: []apiv1.NodeSelectorTerm{{
			MatchExpressions: []apiv1.NodeSelectorRequirement{{Key: apiv1.LabelTopologyZone, Operator: "In", Values: []string{"us-east-1c"}}},
		}}}},
	}})
	wantIn(t, must(s.run("explain", pod.Name)), "memory yes 0.2542 USD (built-in) only in us-east-1c", "general no - VolumeBinding:", "memory us-east-1c 1")
}

func TestExplainAManifest(t *testing.T) {
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}]}}"
	const spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, " +
		"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: api}}}]"
	for name, c := range map[string]struct {
		manifest                   string
		flag                       string
		existing, fresh, left, buy int
	}{
		"room enough":      {manifest: deployment(1, "500m", "1Gi", ""), existing: 1},
		"one to a node":    {manifest: deployment(4, "500m", "1Gi", apart), existing: 1, fresh: 3, buy: 3},
		"over the zones":   {manifest: deployment(3, "3", "20Gi", spread), fresh: 3, buy: 3},
		"no cluster":       {manifest: deployment(1, "500m", "1Gi", ""), flag: "--no-cluster", fresh: 1, buy: 1},
		"groups of nodes":  {manifest: deployment(2, "1500m", "1Gi", ""), flag: "--offline", fresh: 2, buy: 2},
		"more replicas":    {manifest: deployment(0, "6", "1Gi", ""), flag: "--replicas=11", fresh: 9, left: 2, buy: 9},
		"a stock expander": {manifest: deployment(12, "3", "20Gi", ""), flag: "--expander=least-waste", fresh: 12, buy: 12},
		"no such label":    {manifest: deployment(2, "1", "1Gi", "nodeSelector: {team: x}"), left: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop(t)
			if s.stdin = c.manifest; c.flag != "" {
				s.flags = append(s.flags, c.flag)
			}
			a, bought := ask[explainAnswer](s, "explain", "-f", "-"), 0
			for _, purchase := range a.Purchases {
				bought += purchase.Nodes
			}
			if w := a.Workloads[0]; w.OnExistingNodes != c.existing || w.OnNewNodes != c.fresh || w.StillPending != c.left || bought != c.buy {
				t.Errorf("got %d existing, %d new and %d pending, and %+v", w.OnExistingNodes, w.OnNewNodes, w.StillPending, a.Purchases)
			}
		})
	}
}

// Pods that play no other part are merged before the loop runs.
func TestExplainCountsWhatRunsOnANode(t *testing.T) {
	const avoid = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: tiny}}}]}}"
	// An m5.large takes 29 pods and 1930m, and has 22 and 220m here.
	for manifest, want := range map[string]int{
		deployment(2, "1710m", "1Mi", ""): 1, deployment(1, "1711m", "1Mi", ""): 0, deployment(9, "1m", "1Mi", ""): 7, deployment(1, "1m", "1Mi", avoid): 0,
	} {
		s := newSite(t)
		node := s.group(awsemu.GroupSpec{Name: "small", Max: 9, Desired: 1})[0]
		for range 22 {
			s.pod("tiny", "10m", "1Mi", node)
		}
		s.stdin = manifest
		if got := ask[explainAnswer](s, "explain", "-f", "-").Workloads[0].OnExistingNodes; got != want {
			t.Errorf("%d pods fit the node, want %d:\n%s", got, want, manifest)
		}
	}
}
