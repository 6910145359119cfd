package room

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

const (
	// Work is changing if it has done so in changingSpells spells of the last changingLasts.
	changingSpells, changingLasts = 3, 6 * time.Hour
	// learning is how long it takes to have seen most of what comes. Until then a guess stands in for the rest:
	// guessTimes batches of the typical pod, each of guessShare of the cluster's pods and at most mostGuessed.
	learning                            = 8 * time.Hour
	guessTimes, guessShare, mostGuessed = 2, 0.2, 25
	// sampledNodes is about the number of nodes from which the typical pod is taken.
	sampledNodes = 100
)

// Options configure a Keeper.
type Options struct {
	Cost *cost.Model
	// Worth is how long it is worth paying for a typical pod's room, to spare one pod the wait for a node.
	Worth time.Duration
	// PriorityCutoff is the core's, for expendable pods.
	PriorityCutoff int
}

// Keeper prices room. A nil one gives nothing for it. Its methods are for the core's loop alone.
type Keeper struct {
	opts     Options
	began    time.Time
	arrivals arrivals
}

// NewKeeper follows an informer of all pods.
func NewKeeper(pods cache.SharedInformer, opts Options) (*Keeper, error) {
	k := &Keeper{opts: opts, began: time.Now(), arrivals: arrivals{cutoff: opts.PriorityCutoff}}
	if _, err := pods.AddEventHandler(&k.arrivals); err != nil {
		return nil, fmt.Errorf("following the pods: %w", err)
	}
	return k, nil
}

// Update takes in the pods that have come and gone. It is due in each loop.
func (k *Keeper) Update() {
	if k != nil {
		k.arrivals.recent()
	}
}

// Changing reports whether pods keep coming or going, so that no packing will last.
func (k *Keeper) Changing() bool {
	if k == nil {
		return false
	}
	spells, _ := k.arrivals.recent()
	return len(spells) >= changingSpells && time.Since(spells[len(spells)-changingSpells].began) < changingLasts
}

// Scene is a packing problem in its cluster.
type Scene struct {
	Axes measure.Axes
	// Hosts and Kinds go with those of the problem, and Nodes is the whole cluster.
	Hosts, Kinds, Nodes []*framework.NodeInfo
	// Unneeded names the nodes that the core is about to remove.
	Unneeded map[string]bool
}

// Prospects returns the pods that may come, and what room for them is worth an hour, beyond that on the other nodes.
func (k *Keeper) Prospects(s Scene) (prospects []packing.Prospect) {
	if k == nil || k.opts.Worth == 0 {
		return nil
	}
	spells, pods := k.arrivals.recent()
	if len(spells) == 0 {
		return nil
	}
	typical, price := k.typical(s.Nodes)
	if typical == nil {
		return nil
	}
	age, shapes := time.Since(k.began), k.expect(spells)
	if age < learning && k.Changing() {
		shapes = append(shapes, &expected{sample: typical, visits: []visit{{
			pods: min(guessShare*float64(pods), mostGuessed), share: 1, times: guessTimes * (1 - age.Hours()/learning.Hours()),
		}}})
	}
	// What came in the time seen is taken to come again in as long.
	perPod := price * k.opts.Worth.Hours() / min(max(age, learning), recall).Hours()
	for _, e := range shapes {
		if p := s.prospect(e, perPod); len(p.Worth) > 1 {
			prospects = append(prospects, p)
		}
	}
	return prospects
}

// typical returns a pod of the median size, or nil, and the median of what pods cost an hour.
func (k *Keeper) typical(nodes []*framework.NodeInfo) (*apiv1.Pod, float64) {
	var prices []float64
	values := map[*apiv1.Pod]float64{}
	for i := 0; i < len(nodes); i += 1 + len(nodes)/sampledNodes {
		before := len(values)
		for _, info := range nodes[i].GetPods() {
			if pod := info.GetPod(); k.arrivals.counts(pod) {
				values[pod] = k.value(pod)
			}
		}
		if n := len(values) - before; n > 0 {
			prices = append(prices, slices.Repeat([]float64{k.opts.Cost.Saving(nodes[i].Node()) / float64(n)}, n)...)
		}
	}
	if len(prices) == 0 {
		return nil, 0
	}
	slices.Sort(prices)
	pods := slices.SortedFunc(maps.Keys(values), func(a, b *apiv1.Pod) int {
		return cmp.Or(cmp.Compare(values[a], values[b]), cmp.Compare(a.Name, b.Name))
	})
	return pods[len(pods)/2], prices[len(prices)/2]
}

// value is above zero, even without requests.
func (k *Keeper) value(pod *apiv1.Pod) float64 {
	return k.opts.Cost.Value(podutils.PodRequests(pod)) + 1e-9
}
