package ocean_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/backendtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func TestConformance(t *testing.T) {
	for name, quirks := range oceanemu.Positions() {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backendtest.Cloud { return newCloud(t, quirks) })
		})
	}
}

// The first listing meets the fault. So does the first write if it is a 429, as only that is sure to be safe to repeat.
func TestConformanceAfterTransportFaults(t *testing.T) {
	for name, fault := range map[string]oceanemu.Fault{"429": oceanemu.Throttled, "502": oceanemu.BadGateway} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backendtest.Cloud {
				c := newCloud(t, oceanemu.Quirks{})
				c.spot.Fail(2, fault, oceanemu.ListNodes)
				if fault == oceanemu.Throttled {
					c.spot.Fail(1, fault, oceanemu.Launch, oceanemu.Detach)
				}
				return c
			})
		})
	}
}

// cloud is the two emulators as the tests control them.
type cloud struct {
	*testing.T
	aws       *awsemu.Emulator
	spot      *oceanemu.Emulator
	selection ocean.Selection
}

func newCloud(t *testing.T, quirks oceanemu.Quirks) *cloud {
	aws := awsemu.New(awsemu.Options{})
	c := &cloud{T: t, aws: aws, spot: oceanemu.New(oceanemu.Options{AWS: aws, Quirks: quirks})}
	c.selection.Discoveries = []ocean.Discovery{{Cluster: aws.Cluster()}}
	return c
}

func testCredentials() (ocean.Credentials, error) {
	return ocean.Credentials{Token: oceanemu.Token, Account: oceanemu.Account}, nil
}

func (c *cloud) Backend() manager.Backend {
	return c.backendWith(ocean.ClientOptions{Credentials: testCredentials})
}

func (c *cloud) backendWith(opts ocean.ClientOptions) manager.Backend {
	c.Helper()
	opts.URL, opts.Transport = oceanemu.URL, c.spot
	client, err := ocean.NewClient(opts)
	if err != nil {
		c.Fatal(err)
	}
	clients, err := awsclient.New(c.Context(), awsclient.Options{Base: new(c.aws.Config())})
	if err != nil {
		c.Fatal(err)
	}
	return ocean.New(ocean.Options{Client: client, Selection: c.selection, AWS: clients})
}

func (c *cloud) AddGroup(id string, size, maximum int) {
	c.spot.AddSpec(oceanemu.Spec{ID: id, Types: []string{"m5.large"}, Size: size, Max: maximum})
}

func (c *cloud) Machines(id string) (ids []string) {
	for _, instance := range c.spot.Instances(id) {
		if instance.Counted() {
			ids = append(ids, instance.ProviderID)
		}
	}
	return ids
}

// Leftovers finds a target that our writes have parted from the number of nodes.
func (c *cloud) Leftovers(id string) []string {
	if target, size := c.spot.Target(c.spot.Cluster()), c.spot.Size(id); target != size {
		return []string{fmt.Sprintf("a target of %d for %d nodes", target, size)}
	}
	return nil
}

func (c *cloud) SellOut(on bool) {
	if on {
		c.spot.SellOut(0)
	} else {
		c.spot.Restock()
	}
}

// RestockDuringWrite restocks at once, since Ocean holds no request that could launch late.
func (c *cloud) RestockDuringWrite() { c.spot.Restock() }

func (c *cloud) DeleteGroup(id string) { c.spot.DeleteSpec(id) }
func (c *cloud) Grow(id string, n int) { c.spot.Grow(id, n) }
func (c *cloud) Lag(d time.Duration)   { c.spot.SetReadLag(d) }
func (c *cloud) LoseReply()            { c.spot.Fail(1, oceanemu.LostReply, oceanemu.Launch, oceanemu.Detach) }
func (c *cloud) RefuseWrites(on bool)  { c.spot.RefuseWrites(on) }
func (c *cloud) Writes() int           { return len(c.spot.Calls(oceanemu.Launch, oceanemu.Detach)) }
