package huawei_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/backendtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

var quirks = map[string]emu.Quirks{
	"plain":          {},
	"locks resize":   {LocksResize: true},
	"late decrement": {LateDecrement: true},
	"all":            {LocksResize: true, LateDecrement: true, LargeBatches: true, UnlistedTags: true, HiddenIDs: true},
}

func TestConformance(t *testing.T) {
	for name, quirks := range quirks {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backendtest.Cloud { return suiteCloud{newCloud(t, quirks)} })
		})
	}
}

func TestConformanceAfterTransportFaults(t *testing.T) {
	for name, fault := range map[string]wire.Fault{"429": wire.Throttled, "503": wire.Unavailable} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backendtest.Cloud {
				c := newCloud(t, emu.Quirks{})
				c.Fail(2, fault, emu.ListGroups, emu.ListInstances)
				c.Fail(1, fault, emu.UpdateGroup)
				return suiteCloud{c}
			})
		})
	}
}

// cloud is the emulator as the tests control it.
type cloud struct {
	*emu.Emulator
	t         *testing.T
	transport http.RoundTripper
	selection huawei.Selection
}

func newCloud(t *testing.T, quirks emu.Quirks) *cloud {
	e := emu.New(emu.Options{Quirks: quirks, LaunchTime: 25 * time.Second})
	return &cloud{Emulator: e, t: t, transport: e, selection: huawei.Selection{Tags: map[string]string{"scaled": ""}}}
}

func (c *cloud) newBackend() *huawei.Backend {
	client, err := huaweiclient.New(huaweiclient.Options{Config: emu.Config(""), Transport: c.transport})
	if err != nil {
		c.t.Fatal(err)
	}
	return huawei.New(huawei.Options{Client: client, Selection: c.selection, Region: emu.Region})
}

// add adds a group that is selected, with a maximum of 200 unless it has one.
func (c *cloud) add(g emu.Group) string {
	if g.Tags == nil {
		g.Tags = map[string]string{}
	}
	if g.Tags["scaled"] = "true"; g.Max == 0 {
		g.Max = 200
	}
	return c.AddGroup(g)
}

func (c *cloud) machines(id string) (ids []string) {
	for _, instance := range c.Instances(id) {
		if instance.Counted() {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

type suiteCloud struct{ *cloud }

const suiteGroup = "workers"

func (c suiteCloud) Backend() manager.Backend    { return c.newBackend() }
func (c suiteCloud) Machines(id string) []string { return c.machines(id) }
func (c suiteCloud) Lag(d time.Duration)         { c.SetReadLag(d) }
func (c suiteCloud) LoseReply()                  { c.Fail(1, wire.LostReply, emu.UpdateGroup, emu.BatchAction) }
func (c suiteCloud) Grow(id string, n int)       { c.Resize(id, c.Group(id).Desired+n) }

func (c suiteCloud) AddGroup(id string, size, maximum int) {
	c.add(emu.Group{ID: id, Desired: size, Max: maximum})
}

func (c suiteCloud) SellOut(on bool) {
	c.FailLaunches(suiteGroup, map[bool]string{true: emu.SoldOut}[on], 0)
}

func (c suiteCloud) RestockDuringWrite() {
	c.Before(emu.UpdateGroup, func() {
		c.SellOut(false)
		c.Reconcile(suiteGroup)
	})
}
