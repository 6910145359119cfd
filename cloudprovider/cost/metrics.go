package cost

import (
	"sync"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var (
	hourlyCost = gauge("plimsoll_hourly_cost",
		"Hourly cost of a group's machines and their volumes.", "node_group", "market", "currency")
	unrequestedCost = gauge("plimsoll_unrequested_hourly_cost",
		"The part of a group's hourly cost that pays for capacity which no pod requests.", "node_group", "currency")
	nextNodeCost = gauge("plimsoll_next_node_hourly_cost",
		"Expected hourly cost of a group's next node.", "node_group", "source", "currency")
	priceAge = gauge("plimsoll_price_age_seconds",
		"Time since a price table was last read in full.", "table", "source")
)

func gauge(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc(name, help, labels, nil, metrics.ALPHA, "")
}

type series struct {
	desc   *metrics.Desc
	value  float64
	labels []string
}

// collector serves the last report whole, so a scrape sees neither half a loop nor a group that has gone.
type collector struct {
	metrics.BaseStableCollector
	report atomic.Pointer[[]series]
}

var published = sync.OnceValue(func() *collector {
	c := &collector{}
	c.report.Store(new([]series))
	legacyregistry.CustomMustRegister(c)
	return c
})

func (c *collector) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, desc := range []*metrics.Desc{hourlyCost, unrequestedCost, nextNodeCost, priceAge} {
		out <- desc
	}
}

func (c *collector) CollectWithStability(out chan<- metrics.Metric) {
	for _, s := range *c.report.Load() {
		out <- metrics.NewLazyConstMetric(s.desc, metrics.GaugeValue, s.value, s.labels...)
	}
}

// Publish replaces the cost metrics. The nodes are the cluster's real ones, with their pods.
func (m *Model) Publish(nodes []*framework.NodeInfo) {
	snapshot := m.observed.Load()
	registered := make(map[string]*framework.NodeInfo, len(nodes))
	for _, info := range nodes {
		registered[manager.Key(info.Node().Spec.ProviderID)] = info
	}
	var report []series
	for _, view := range snapshot.Groups() {
		report = m.appendGroup(report, view, registered)
	}
	for _, table := range m.book.Tables() {
		report = append(report,
			series{priceAge, time.Since(table.At).Seconds(), []string{string(table.Name), string(table.Source)}})
	}
	published().report.Store(&report)
}

func (m *Model) appendGroup(report []series, view *manager.View, registered map[string]*framework.NodeInfo) []series {
	currency := string(m.book.Currency())
	byMarket := map[pricing.Market]float64{}
	var unrequested float64
	for i, instance := range view.Instances {
		if !isLive(instance) {
			continue
		}
		var node *apiv1.Node
		idle := 1.0
		if info := registered[manager.Key(instance.ProviderID)]; info != nil {
			node, idle = info.Node(), m.idleShare(info)
		}
		cost := m.member(view, &view.Instances[i], node)
		byMarket[cost.Market] += cost.PerHour
		unrequested += cost.PerHour * idle
	}
	for market, perHour := range byMarket {
		report = append(report, series{hourlyCost, perHour, []string{view.ID, string(market), currency}})
	}
	next := m.Next(view.ID, 1, "")
	return append(report,
		series{unrequestedCost, unrequested, []string{view.ID, currency}},
		series{nextNodeCost, next.PerHour, []string{view.ID, string(next.Source), currency}})
}

// idleShare is the part of a node's allocatable resources, by value, that no pod requests.
func (m *Model) idleShare(info *framework.NodeInfo) float64 {
	offered := m.Value(info.Node().Status.Allocatable)
	if offered <= 0 {
		return 1
	}
	return max(1-m.Requested(info)/offered, 0)
}

// Requested is the Value of what a node's pods ask for.
func (m *Model) Requested(info *framework.NodeInfo) float64 {
	requested := apiv1.ResourceList{
		apiv1.ResourceCPU:    *resource.NewMilliQuantity(info.Requested.MilliCPU, resource.DecimalSI),
		apiv1.ResourceMemory: *resource.NewQuantity(info.Requested.Memory, resource.BinarySI),
	}
	for name, amount := range info.Requested.ScalarResources {
		requested[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return m.Value(requested)
}
