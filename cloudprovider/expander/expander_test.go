package expander

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
)

func TestParse(t *testing.T) {
	for flag, want := range map[string]string{
		"priority, price": "",
		"price,random":    "",
		"cheapest":        `no expander "cheapest"; choose from grpc, least-nodes`,
		"":                `no expander ""`,
		"price,price":     "price is named twice",
		"random,price":    "put it last",
	} {
		_, err := Parse(flag)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("--expander=%s: got %v, want %q", flag, err, want)
		}
	}
}

// The bubble ends only if the informer stops with its context.
func TestPrioritiesThatCannotBeListedDelayTheStartOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &fake.Clientset{}
		client.AddReactor("list", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
			if action.GetNamespace() != "scaling" {
				t.Errorf("ConfigMaps are listed in %q", action.GetNamespace())
			}
			<-t.Context().Done()
			return true, &apiv1.ConfigMapList{}, nil
		})
		core := &coreoptions.AutoscalerOptions{
			KubeClient:             client,
			AutoscalingKubeClients: &corecontext.AutoscalingKubeClients{Recorder: record.NewFakeRecorder(1)},
		}
		core.ExpanderNames, core.ConfigNamespace = "priority", "scaling"
		start := time.Now()
		if err := Install(t.Context(), core, Options{}); err != nil || core.ExpanderStrategy == nil {
			t.Errorf("no strategy is set: %v", err)
		}
		if waited := time.Since(start); waited != prioritiesPatience {
			t.Errorf("the start waited %s", waited)
		}
	})
}

// emptyGroup has room for so many nodes.
type emptyGroup struct {
	cloudprovider.NodeGroup
	id   string
	room int
}

func (g emptyGroup) Id() string                              { return g.id } //nolint:revive // The core's interface spells it so.
func (g emptyGroup) MaxSize(context.Context) int             { return g.room }
func (g emptyGroup) TargetSize(context.Context) (int, error) { return 0, nil }

func TestBestOptions(t *testing.T) {
	pods := make([]*apiv1.Pod, 9)
	for i := range pods {
		pods[i] = costtest.Pod("cpu", "1", "memory", "1Gi")
	}
	// A small node costs 0.10 and a large one 0.40.
	option := func(id string, room, nodes, placed int, similar ...cloudprovider.NodeGroup) coreexpander.Option {
		return coreexpander.Option{
			NodeGroup: emptyGroup{id: id, room: room}, NodeCount: nodes, Pods: pods[:placed], SimilarNodeGroups: similar,
		}
	}
	type pick struct{ Nodes, Pods int }
	for name, test := range map[string]struct {
		options []coreexpander.Option
		want    map[string]pick
	}{
		"the lowest total does not win by placing fewer pods": {
			options: []coreexpander.Option{option("small", 9, 1, 1), option("large", 9, 1, 8)},
			want:    map[string]pick{"large": {1, 8}},
		},
		"ties are all kept": {
			options: []coreexpander.Option{option("small", 9, 4, 8), option("large", 9, 1, 8)},
			want:    map[string]pick{"small": {4, 8}, "large": {1, 8}},
		},
		"nodes beyond a group's room are priced where they would go": {
			options: []coreexpander.Option{option("small", 1, 2, 8, emptyGroup{id: "gpu", room: 9}), option("large", 9, 1, 8)},
			want:    map[string]pick{"large": {1, 8}},
		},
		"nodes that nobody has room for place no pods": {
			options: []coreexpander.Option{option("small", 1, 8, 8), option("large", 9, 1, 8)},
			want:    map[string]pick{"large": {1, 8}},
		},
		"a full group loses": {
			options: []coreexpander.Option{option("small", 0, 1, 8), option("large", 9, 1, 8)},
			want:    map[string]pick{"large": {1, 8}},
		},
		"a group without a price is not free": {
			options: []coreexpander.Option{option("unknown", 9, 1, 8), option("large", 9, 1, 8)},
			want:    map[string]pick{"large": {1, 8}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, model := costtest.New(t, costtest.Group("small", 0, costtest.Small),
				costtest.Group("large", 0, costtest.Large), costtest.Group("gpu", 0, costtest.GPU))
			filter := &priceFilter{Options: Options{Cost: model}, tolerance: NearTie}
			got := map[string]pick{}
			for _, kept := range filter.BestOptions(t.Context(), test.options, map[string]*framework.NodeInfo{
				"small": framework.NewNodeInfo(costtest.Node("small", costtest.Small), nil),
				"large": framework.NewNodeInfo(costtest.Node("large", costtest.Large), nil),
			}) {
				got[kept.NodeGroup.Id()] = pick{kept.NodeCount, len(kept.Pods)}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// recorder notes whether the core's scale-up was asked for a plan.
type recorder struct {
	scaleup.Orchestrator
	planned *bool
}

func (r recorder) ScaleUp(
	ctx context.Context, _ []*apiv1.Pod, _ []*apiv1.Node, _ []*appsv1.DaemonSet, _ map[string]*framework.NodeInfo, _ bool,
) (*status.ScaleUpStatus, coreerrors.AutoscalerError) {
	*r.planned = roundOf(ctx) != nil && !roundOf(ctx).planless
	return &status.ScaleUpStatus{}, nil
}

func TestWholeRequestsAreNotBoughtInParts(t *testing.T) {
	plain, requested := costtest.Pod("cpu", "1"), costtest.Pod("cpu", "1")
	requested.Annotations = map[string]string{"autoscaling.x-k8s.io/consume-provisioning-request": "batch"}
	for name, test := range map[string]struct {
		pod                *apiv1.Pod
		allOrNothing, want bool
	}{
		"a plain pod":            {plain, false, true},
		"all or nothing":         {plain, true, false},
		"a provisioning request": {requested, false, false},
	} {
		var planned bool
		o := orchestrator{Orchestrator: recorder{planned: &planned}}
		if _, err := o.ScaleUp(t.Context(), []*apiv1.Pod{test.pod}, nil, nil, nil, test.allOrNothing); err != nil || planned != test.want {
			t.Errorf("%s: planned is %t, and the error %v", name, planned, err)
		}
	}
}
