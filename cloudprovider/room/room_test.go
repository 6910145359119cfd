package room

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

func pod(cpu string, edits ...func(*apiv1.Pod)) *apiv1.Pod {
	p := costtest.Pod("cpu", cpu)
	for _, edit := range edits {
		edit(p)
	}
	return p
}

// watching returns a keeper whose cluster had 20 pods at the start.
func watching() *Keeper {
	k := &Keeper{opts: Options{Worth: 4 * time.Hour}, began: time.Now(), arrivals: arrivals{cutoff: -10}}
	for range 20 {
		k.arrivals.OnAdd(pod("1"), true)
	}
	return k
}

func come(a *arrivals, n int, p *apiv1.Pod) {
	for range n {
		a.OnAdd(p, false)
	}
}

func TestWhatCountsAsAnInflux(t *testing.T) {
	leaving := func(p *apiv1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	leave := func(a *arrivals) {
		a.OnUpdate(pod("1"), pod("1", leaving))
		a.OnDelete(pod("1", leaving))
	}
	for name, c := range map[string]struct {
		events func(*arrivals)
		// want has each spell's counts by shape.
		want [][]int
	}{
		"two shapes": {func(a *arrivals) { come(a, 2, pod("1")); come(a, 3, pod("2")) }, [][]int{{3, 2}}},
		"one size for two pools": {func(a *arrivals) {
			come(a, 2, pod("1"))
			come(a, 1, pod("1", func(p *apiv1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": "b"} }))
		}, [][]int{{2, 1}}},
		"two spells":  {func(a *arrivals) { come(a, 2, pod("1")); time.Sleep(spellLasts); come(a, 1, pod("1")) }, [][]int{{2}, {1}}},
		"an eviction": {func(a *arrivals) { leave(a); come(a, 1, pod("1")) }, nil},
		"a rollout's surge": {func(a *arrivals) {
			for range 20 {
				come(a, 1, pod("1"))
				leave(a)
			}
		}, [][]int{{1}}},
		"short jobs in a row": {func(a *arrivals) {
			for range 5 {
				come(a, 1, pod("2"))
				a.OnUpdate(pod("2"), pod("2", func(p *apiv1.Pod) { p.Status.Phase = apiv1.PodSucceeded }))
			}
		}, [][]int{{1}}},
		"a deletion that the watch missed": {func(a *arrivals) { a.OnDelete(cache.DeletedFinalStateUnknown{Obj: pod("1")}) }, [][]int{nil}},
		"growth by over half":              {func(a *arrivals) { come(a, 11, pod("1")) }, nil},
		"a DaemonSet": {func(a *arrivals) {
			come(a, 2, pod("1", func(p *apiv1.Pod) {
				p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
			}))
		}, nil},
		"expendable pods": {func(a *arrivals) { come(a, 2, pod("1", func(p *apiv1.Pod) { p.Spec.Priority = new(int32(-11)) })) }, nil},
		"yesterday":       {func(a *arrivals) { come(a, 2, pod("1")); time.Sleep(recall) }, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := watching()
			c.events(&k.arrivals)
			time.Sleep(spellLasts)
			spells, _ := k.arrivals.recent()
			var got [][]int
			for i, s := range spells {
				got = append(got, nil)
				for _, in := range s.influx {
					got[i] = append(got[i], in.most)
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}

func TestWorkIsChangingFromTheThirdSpellUntilItRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := watching()
		var got []bool
		for range 3 {
			come(&k.arrivals, 1, pod("1"))
			time.Sleep(time.Hour)
			got = append(got, k.Changing())
		}
		time.Sleep(changingLasts)
		if got = append(got, k.Changing()); !slices.Equal(got, []bool{false, false, true, false}) {
			t.Errorf("changing: %v", got)
		}
	})
}

// node has eight CPUs, and so many pods of one.
func node(name string, pods int, taints ...apiv1.Taint) *framework.NodeInfo {
	n := costtest.Node(name, costtest.Large)
	n.Spec.Taints = taints
	info := framework.NewNodeInfo(n, nil)
	for i := range pods {
		info.AddPod(framework.NewPodInfo(pod("1", func(p *apiv1.Pod) { p.Name = fmt.Sprint(name, i) }), nil))
	}
	return info
}

func TestProspects(t *testing.T) {
	taint := apiv1.Taint{Key: "gpu", Effect: apiv1.TaintEffectNoSchedule}
	full, other := node("m-0", 8), node("m-1", 6)
	anywhere := []bool{true}
	for name, c := range map[string]struct {
		came  *apiv1.Pod
		scene Scene
		// want has its worth in prices of a pod.
		want []packing.Prospect
	}{
		"three pods a day are each worth a sixth": {
			pod("1"), Scene{Nodes: []*framework.NodeInfo{full}, Hosts: []*framework.NodeInfo{full}, Kinds: []*framework.NodeInfo{node("a", 0), node("b", 0, taint)}},
			[]packing.Prospect{{Size: []int64{1000, 0, 1}, Hosts: anywhere, Kinds: []bool{true, false}, Worth: []float64{0, 1. / 6, 2. / 6, 3. / 6}}},
		},
		"room elsewhere counts first": {
			pod("1"), Scene{Nodes: []*framework.NodeInfo{full, other}},
			[]packing.Prospect{{Size: []int64{1000, 0, 1}, Worth: []float64{2. / 6, 3. / 6}}},
		},
		"and may be enough": {pod("500m"), Scene{Nodes: []*framework.NodeInfo{full, other}}, nil},
		"but not on a node that is about to go": {
			pod("2"), Scene{Nodes: []*framework.NodeInfo{full, other}, Unneeded: map[string]bool{"m-1": true}},
			[]packing.Prospect{{Size: []int64{2000, 0, 1}, Worth: []float64{0, 1. / 6, 2. / 6, 3. / 6}}},
		},
		"a resource that is not in play": {costtest.Pod("cpu", "1", "nvidia.com/gpu", "1"), Scene{Nodes: []*framework.NodeInfo{full}}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := watching()
			_, k.opts.Cost = costtest.New(t, costtest.Group("m", 2, costtest.Large))
			time.Sleep(recall)
			come(&k.arrivals, 3, c.came)
			time.Sleep(spellLasts)
			c.scene.Axes = measure.AxesOf(nil)
			got := k.Prospects(c.scene)
			for _, p := range got {
				for i := range p.Worth {
					p.Worth[i] /= k.opts.Cost.Saving(full.Node()) / 8
				}
			}
			if diff := cmp.Diff(c.want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}

// BenchmarkProspects has a full day of spells, and no room that would end a walk over the nodes early.
func BenchmarkProspects(b *testing.B) {
	k, scene := watching(), Scene{Axes: measure.AxesOf(nil)}
	_, k.opts.Cost = costtest.New(b, costtest.Group("m", 5000, costtest.Large))
	for i := range 5000 {
		scene.Nodes = append(scene.Nodes, node(fmt.Sprint("m-", i), 8))
	}
	busy := spell{began: time.Now()}
	for i := range mostShapes {
		busy.influx = append(busy.influx, influx{shape: fmt.Sprint(i), sample: pod(fmt.Sprint(100+i, "m")), most: 100})
	}
	k.arrivals.spells = slices.Repeat([]spell{busy}, int(recall/spellLasts))
	for b.Loop() {
		k.Prospects(scene)
	}
}

func BenchmarkArrival(b *testing.B) {
	k, p := watching(), pod("1")
	for b.Loop() {
		k.arrivals.OnAdd(p, false)
		k.Update()
	}
}
