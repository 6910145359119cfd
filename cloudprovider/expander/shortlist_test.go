package expander

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot/testsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomPods fit every machine. Some ask for nothing, and some keep apart.
func randomPods(rng *rand.Rand) (sets []estimator.PodEquivalenceGroup) {
	for set := range 1 + rng.IntN(4) {
		like := costtest.Pod("cpu", pick(rng, "0", "100m", "700m", "1900m"), "memory", pick(rng, "0", "500Mi", "3Gi"))
		like.Labels = map[string]string{"app": fmt.Sprint(set)}
		if rng.IntN(6) == 0 {
			like.Spec.Affinity = &apiv1.Affinity{PodAntiAffinity: &apiv1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []apiv1.PodAffinityTerm{{
					TopologyKey:   pick(rng, apiv1.LabelHostname, apiv1.LabelTopologyZone),
					LabelSelector: &metav1.LabelSelector{MatchLabels: like.Labels},
				}},
			}}
		}
		var pods []*apiv1.Pod
		for i := range 1 + rng.IntN(30) {
			pod := like.DeepCopy()
			pod.Name = fmt.Sprint(set, "-", i)
			pod.UID, pods = types.UID(pod.Name), append(pods, pod)
		}
		sets = append(sets, estimator.PodEquivalenceGroup{Pods: pods})
	}
	return sets
}

// randomRound offers random pods to a dozen groups. It counts the packings that are asked for.
func randomRound(t *testing.T, rng *rand.Rand, cluster clustersnapshot.ClusterSnapshot, packings *int) (
	*round, []coreexpander.Option, map[string]*framework.NodeInfo,
) {
	r := &round{orchestrator: &orchestrator{core: &corecontext.AutoscalingContext{}}, offers: map[string]offer{}}
	r.core.MaxNodesPerScaleUp = pick(rng, 0, 5, 1000)
	limiter := estimator.NewThresholdBasedEstimationLimiter([]estimator.Threshold{
		estimator.NewStaticThreshold(r.core.MaxNodesPerScaleUp, 0), estimator.NewSngCapacityThreshold(),
	})
	var (
		pods, infos = randomPods(rng), map[string]*framework.NodeInfo{}
		groups      []manager.Group
		options     []coreexpander.Option
		// The core's packing depends on the order of a map, so each is made once.
		results = map[string]coreexpander.Option{}
	)
	for i := range 12 {
		id, machine := fmt.Sprint("group-", i), pick[templates.Machine](rng, costtest.Small, costtest.Large)
		group := costtest.Group(id, 0, machine)
		group.Purchase.SpotPercent, group.Purchase.OnDemandBase = pick(rng, 0, 0, 50, 100), pick(rng, 0, 0, 2)
		group.Spec.Tags[tags.Discount] = pick(rng, "0%", "1%", "10%", "30%")
		machine.MemoryMiB /= pick[int64](rng, 1, 2)
		groups, infos[id] = append(groups, group), framework.NewNodeInfo(costtest.Node(id, machine), nil)

		option := coreexpander.Option{NodeGroup: emptyGroup{id: id, room: pick(rng, 2, 100, 100)}, NodeCount: 1}
		if i > 0 && rng.IntN(5) == 0 {
			option.SimilarNodeGroups = append(option.SimilarNodeGroups, options[i-1].NodeGroup)
		}
		limit := headroom(t.Context(), &option)
		if r.core.MaxNodesPerScaleUp > 0 {
			limit = min(limit, r.core.MaxNodesPerScaleUp)
		}
		options, r.offers[id] = append(options, option), offer{pods: pods, room: 1000, estimate: func() (int, []*apiv1.Pod) {
			*packings++
			key := fmt.Sprint(machine, limit)
			result, known := results[key]
			if !known {
				limits := estimator.NewEstimationContext(0, option.SimilarNodeGroups, 0)
				packer := estimator.NewBinpackingNodeEstimator(cluster, limiter, estimator.NewDecreasingPodOrderer(), limits, nil, false)
				result.NodeCount, result.Pods = packer.Estimate(context.Background(), pods, infos[id], option.NodeGroup)
				results[key] = result
			}
			return result.NodeCount, result.Pods
		}}
	}
	_, model := costtest.New(t, groups...)
	r.price = &priceFilter{Options: Options{Cost: model}, tolerance: pick(rng, roundingError, NearTie)}
	return r, options, infos
}

func TestTheShortlistChangesNoChoice(t *testing.T) {
	cluster := testsnapshot.NewTestSnapshotOrDie(t)
	var spared, all int
	for seed := range uint64(100) {
		var packings int
		r, options, infos := randomRound(t, rand.New(rand.NewPCG(seed, 0)), cluster, &packings)
		choice := func(options []coreexpander.Option) (chosen []string) {
			for _, option := range r.price.cheapest(t.Context(), options, infos) {
				chosen = append(chosen, option.Debug)
			}
			return chosen
		}
		got := choice(r.shortlist(t.Context(), options, infos))
		spared, all = spared+len(options)-packings, all+len(options)
		for i := range options {
			options[i].NodeCount, options[i].Pods = r.offers[options[i].NodeGroup.Id()].estimate()
		}
		if want := choice(options); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("seed %d: chose %q, and with every group packed %q", seed, got, want)
		}
	}
	if t.Logf("%d of %d packings were spared", spared, all); spared < all/2 {
		t.Error("that is under half")
	}
}
