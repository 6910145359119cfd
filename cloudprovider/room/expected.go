package room

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

// mostRoom is the most pods of one shape that one search finds room for.
const mostRoom = 500

// expected is a shape of pod that may come.
type expected struct {
	sample *apiv1.Pod
	visits []visit
}

// visit is so many pods that come so many times. Other shapes come with them, and leave them a share of the room.
type visit struct{ pods, times, share float64 }

// served counts the pods that would not have waited, had there been room for so many at a time.
func (e *expected) served(room float64) (pods float64) {
	for _, v := range e.visits {
		pods += v.times * min(v.pods, v.share*room)
	}
	return pods
}

// expect returns the shapes of which most pods have come.
func (k *Keeper) expect(spells []spell) []*expected {
	byShape, pods := map[string]*expected{}, map[string]int{}
	for _, s := range spells {
		values, all := make([]float64, len(s.influx)), 0.0
		for i, in := range s.influx {
			values[i] = float64(in.most) * k.value(in.sample)
			all += values[i]
		}
		for i, in := range s.influx {
			e := cmp.Or(byShape[in.shape], &expected{sample: in.sample})
			e.visits = append(e.visits, visit{pods: float64(in.most), times: 1, share: values[i] / all})
			byShape[in.shape], pods[in.shape] = e, pods[in.shape]+in.most
		}
	}
	var shapes []*expected
	ranked := slices.SortedFunc(maps.Keys(pods), func(a, b string) int { return cmp.Or(pods[b]-pods[a], cmp.Compare(a, b)) })
	for _, shape := range ranked[:min(len(ranked), mostShapes)] {
		shapes = append(shapes, byShape[shape])
	}
	return shapes
}

// prospect has no worth if the pods ask for a resource that the problem does not have, or have room enough elsewhere.
func (s Scene) prospect(e *expected, perPod float64) (p packing.Prospect) {
	for _, resource := range measure.AxesOf([]*apiv1.Pod{e.sample}) {
		if !slices.Contains(s.Axes, resource) {
			return p
		}
	}
	class, admits := packing.Class{Size: s.Axes.Size(e.sample)}, measure.Admission(e.sample)
	keeps := func(node *framework.NodeInfo) bool { return !s.Unneeded[node.Node().Name] && admits(node.Node()) }
	hosts, room := sets.New[string](), 0.0
	for _, host := range s.Hosts {
		hosts.Insert(host.Node().Name)
		p.Hosts = append(p.Hosts, keeps(host))
	}
	for _, node := range s.Nodes {
		if n := class.Room(s.Axes.Free(node)); n > 0 && keeps(node) && !hosts.Has(node.Node().Name) {
			if room += float64(n); e.served(room+1) == e.served(room) {
				return p
			}
		}
	}
	p.Size, p.Worth = class.Size, []float64{perPod * e.served(room)}
	for ; len(p.Worth) <= mostRoom && perPod*e.served(room+1) > perPod*e.served(room); room++ {
		p.Worth = append(p.Worth, perPod*e.served(room+1))
	}
	for _, template := range s.Kinds {
		p.Kinds = append(p.Kinds, admits(template.Node()))
	}
	return p
}
