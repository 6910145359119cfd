package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// Purchase is one request for nodes.
type Purchase struct {
	Group string
	// Zone is empty where the cloud would choose.
	Zone  string
	Nodes int
	Price pricing.Price
}

// cloud is a backend in memory, which delivers whatever it is asked for.
type cloud struct {
	findings []finding.Finding
	// These are set before the first write.
	manager *manager.Manager
	cost    *cost.Model
	book    *pricing.Book

	mu        sync.Mutex
	groups    map[string]manager.Group
	launched  int
	last      manager.Instance
	purchases []Purchase
}

func (*cloud) Name() string { return "dry run" }

func (c *cloud) List(_ context.Context, only []string) (manager.Listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listing := manager.Listing{Findings: c.findings}
	for id, group := range c.groups {
		if len(only) == 0 || slices.Contains(only, id) {
			group.Instances = slices.Clone(group.Instances)
			listing.Groups = append(listing.Groups, group)
		}
	}
	return listing, nil
}

func (c *cloud) Launch(_ context.Context, id string, request manager.Request) (manager.Launched, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	group, view := c.groups[id], c.manager.Snapshot().Group(id)
	quote := c.cost.Next(id, request.Count, request.Zone)
	c.purchases = append(c.purchases, Purchase{Group: id, Zone: request.Zone, Nodes: request.Count, Price: quote.Price})

	var launched manager.Launched
	sizes := view.ZoneSizes()
	for i := range request.Count {
		c.launched++
		c.last = manager.Instance{ProviderID: fmt.Sprint("dryrun:///new-node-", c.launched), State: manager.Creating}
		if p := group.Purchase; p != nil {
			c.last.Pool = pricing.Pool{Zone: cmp.Or(request.Zone, emptiest(p.Zones, sizes)), Market: p.NextMarket(view.Target + i)}
			if p.FallingBack {
				c.last.Pool.Market = pricing.OnDemand
			}
			c.last.Pool.Type = c.likelyType(group, c.last.Pool, quote.PerHour/float64(request.Count))
			sizes[c.last.Pool.Zone]++
		}
		launched.Instances = append(launched.Instances, c.last)
	}
	group.Instances = slices.Concat(group.Instances, launched.Instances)
	c.groups[id] = group
	return launched, nil
}

func emptiest(zones []string, sizes map[string]int) string {
	if len(zones) == 0 {
		return ""
	}
	return slices.MinFunc(zones, func(a, b string) int { return sizes[a] - sizes[b] })
}

// likelyType is the one that costs most nearly what the group was quoted at.
func (c *cloud) likelyType(group manager.Group, pool pricing.Pool, quoted float64) (name string) {
	nearest := math.Inf(1)
	for _, shape := range group.Purchase.Types {
		machine := pricing.Machine{Shape: shape, Zone: pool.Zone, Market: pool.Market, Windows: group.Purchase.Windows}
		if gap := math.Abs(c.book.Running(pricing.Node{Group: group.ID, Machine: machine}).PerHour - quoted); gap < nearest {
			name, nearest = shape.Type, gap
		}
	}
	return name
}

func (c *cloud) Remove(_ context.Context, id string, providerIDs []string, _ bool) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	group := c.groups[id]
	group.Instances = slices.DeleteFunc(slices.Clone(group.Instances), func(i manager.Instance) bool {
		return slices.Contains(providerIDs, i.ProviderID)
	})
	c.groups[id] = group
	return providerIDs, nil
}

func (c *cloud) Cancel(_ context.Context, id string, n int) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	group := c.groups[id]
	n = min(n, group.Unfilled)
	group.Unfilled -= n
	c.groups[id] = group
	return n, nil
}

// Add and Drop are consolidate.Machines.
func (c *cloud) Add(ctx context.Context, group, zone string) (manager.Instance, error) {
	err := c.manager.Increase(ctx, group, manager.Request{Count: 1, Zone: zone})
	return c.last, err
}

// Drop passes the manager by, which would wait for further removals to send with this one.
func (c *cloud) Drop(ctx context.Context, group, providerID string) error {
	if _, err := c.Remove(ctx, group, []string{providerID}, false); err != nil {
		return err
	}
	return c.manager.Relist(ctx, group)
}
