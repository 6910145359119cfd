package gke_test

import (
	"context"
	"path"
	"testing"
	"time"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/backendtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func TestConformance(t *testing.T) {
	for name, variant := range map[string]struct {
		options gkeemu.Options
		fault   wire.Fault
	}{
		"plain":       {},
		"small pages": {options: gkeemu.Options{PageSize: 1, Flickers: true}},
		"slow":        {options: gkeemu.Options{LaunchTime: 15 * time.Second, StartTime: time.Minute, DeleteTime: 3 * time.Minute}},
		"throttled":   {fault: wire.Throttled},
		"unavailable": {fault: wire.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backendtest.Cloud {
				c := &cloud{T: t, Emulator: gkeemu.New(variant.options), limits: map[string]manager.Limits{}}
				if variant.fault != wire.Served {
					for _, operation := range []string{
						gkeemu.GetCluster, gkeemu.ListGroups, gkeemu.ListMembers, gkeemu.CreateInstances, gkeemu.DeleteInstances, gkeemu.WaitOperation,
					} {
						c.Emulator.Fail(2, variant.fault, operation)
					}
				}
				return c
			})
		})
	}
}

// cloud is the emulator as the suite controls it. Each group is a pool of one zone.
type cloud struct {
	*testing.T
	*gkeemu.Emulator
	limits map[string]manager.Limits
}

func (c *cloud) Backend() manager.Backend {
	return byPool{newBackend(c.T, c.Emulator, gke.Options{Selection: gke.Selection{Named: c.limits}})}
}

func (c *cloud) AddGroup(id string, size, maximum int) {
	c.AddPool(gkeemu.Pool{Name: id, Size: size})
	c.limits[id] = manager.Limits{Max: maximum}
}

func (c *cloud) SellOut(on bool) { c.Emulator.SellOut("n2-standard-4", on) }

func (c *cloud) RestockDuringWrite() {
	c.BeforeNextDelete(func() {
		c.SellOut(false)
		for id := range c.limits {
			c.Retry(id)
		}
	})
}

func (c *cloud) DeleteGroup(id string)       { c.DeletePool(id) }
func (c *cloud) Grow(id string, n int)       { c.Resize(id, c.Target(id)+n) }
func (c *cloud) Machines(id string) []string { return machines(c.Emulator, id) }
func (c *cloud) Leftovers(string) []string   { return nil }
func (c *cloud) Lag(d time.Duration)         { c.SetReadLag(d) }
func (c *cloud) LoseReply() {
	c.Emulator.Fail(1, wire.LostReply, gkeemu.CreateInstances, gkeemu.DeleteInstances)
}

// byPool leaves the zone out of group IDs, as the suite knows groups by the names that it gave them.
type byPool struct{ *gke.Backend }

func (b byPool) List(ctx context.Context, only []string) (manager.Listing, error) {
	var ids []string
	for _, pool := range only {
		ids = append(ids, id(pool))
	}
	listing, err := b.Backend.List(ctx, ids)
	for i := range listing.Groups {
		listing.Groups[i].ID = path.Dir(listing.Groups[i].ID)
	}
	return listing, err
}

func (b byPool) Launch(ctx context.Context, pool string, request manager.Request) (manager.Launched, error) {
	return b.Backend.Launch(ctx, id(pool), request)
}

func (b byPool) Remove(ctx context.Context, pool string, providerIDs []string, force bool) ([]string, error) {
	return b.Backend.Remove(ctx, id(pool), providerIDs, force)
}

func (b byPool) Cancel(ctx context.Context, pool string, n int) (int, error) {
	return b.Backend.Cancel(ctx, id(pool), n)
}
