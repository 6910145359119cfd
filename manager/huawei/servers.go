package huawei

import (
	"context"
	"maps"
	"slices"
	"strings"

	ecsmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var listServers = action{
	"ecs:cloudServers:list", "the flavors and zones of machines in mixed groups, and deleting the Nodes of machines that it did not remove",
}

// visitServers asks ECS about machines. visit is called with b.mu held.
func (b *Backend) visitServers(ctx context.Context, ids []string, visit func(*ecsmodel.ServerDetail)) error {
	return each(slices.Collect(slices.Chunk(ids, pageSize)), func(batch []string) error {
		return b.try(listServers, func() error {
			reply, err := b.client.ECS(ctx).ListServersDetails(&ecsmodel.ListServersDetailsRequest{
				ServerId: new(strings.Join(batch, ",")), Limit: new(int32(pageSize)),
			})
			defer b.lock()()
			for _, server := range value(value(reply).Servers) {
				if slices.Contains(batch, server.Id) {
					visit(&server)
				}
			}
			return err
		})
	})
}

// locate finds the pool of each new machine, which Auto Scaling does not tell. Most groups have only one.
func (b *Backend) locate(ctx context.Context, entries []entry) {
	unknown := map[string]*ledger{}
	b.locked(func() {
		for _, e := range entries {
			for _, m := range e.reading.machines {
				if _, known := e.pools[m.id]; known || m.id == "" || m.manual || !m.counted() {
					continue
				}
				if c, zones := b.catalogue.configs[m.config], e.reading.zones; c != nil && len(c.flavors) == 1 && len(zones) == 1 {
					e.pools[m.id] = pricing.Pool{Type: c.flavors[0], Zone: zones[0], Market: c.market}
				} else {
					unknown[m.id] = e.ledger
				}
			}
		}
	})
	// What is not found is asked for again in the next listing, and goes by its Node's labels until then.
	_ = b.visitServers(ctx, slices.Sorted(maps.Keys(unknown)), func(server *ecsmodel.ServerDetail) {
		if server.Flavor != nil {
			market := map[string]pricing.Market{"0": pricing.OnDemand, "2": pricing.Spot}[server.Metadata["charging_mode"]]
			unknown[server.Id].pools[server.Id] = pricing.Pool{Type: server.Flavor.Id, Zone: server.OSEXTAZavailabilityZone, Market: market}
		}
	})
}

// Deleted implements manager.NodeKeeper.
func (b *Backend) Deleted(ctx context.Context, providerIDs []string) ([]string, error) {
	deleted, doubtful := sets.New[string](), sets.New[string]()
	b.locked(func() {
		removed := maps.Collect(b.deleted.All())
		for _, providerID := range providerIDs {
			id := strings.TrimLeft(strings.TrimPrefix(providerID, "huaweicloud:"), "/")
			if l := removed[id]; l != nil && l.reading.count(func(m machine) bool { return m.id == id }) == 0 {
				deleted.Insert(id)
			} else if id != "" && !strings.ContainsAny(id, ":/,") {
				doubtful.Insert(id)
			}
		}
	})
	err := b.visitServers(ctx, sets.List(doubtful), func(server *ecsmodel.ServerDetail) {
		// An ID that does not exist comes back with nothing but a fault. One that is left out may only be hidden from us.
		if server.Status == "DELETED" || server.Status == "" && server.Flavor == nil && server.Fault != nil {
			deleted.Insert(server.Id)
		}
	})
	return slices.DeleteFunc(slices.Clone(providerIDs), func(id string) bool { return !deleted.Has(manager.Key(id)) }), err
}
