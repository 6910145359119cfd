package ocean

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/recent"
)

const (
	// reusableFor is how long a read serves the listings of groups that await machines.
	reusableFor = 10 * time.Second
	// launchedFor is long, because a launched node that the list never shows must still be removed one day. If it has
	// died unseen, the core deletes it as unregistered.
	launchedFor = 30 * 24 * time.Hour
	// detachedFor outlasts Ocean's draining timeout, for which a detached node may stay listed.
	detachedFor = 30 * time.Minute
)

// reading is one read of a cluster. It is never changed.
type reading struct {
	at     time.Time
	config clusterConfig
	specs  []launchSpec
	nodes  []node
	rolls  []roll
	byID   map[string]*launchSpec
}

// cluster is an Ocean cluster, with what we know about it that a read may not show.
//
// Its launch specs share limits, so reads and writes take turns.
type cluster struct {
	client     *Client
	id, region string
	named      map[string]manager.Limits

	// turn guards all that follows.
	turn chan struct{}
	*reading
	// target is the cluster's, less what we have detached since the read.
	target float64
	// current is reading.nodes and the launched nodes that those lack, with the detached ones still among them.
	current  []node
	launched *recent.Writes[node]
	detached *recent.Writes[struct{}]
	// firstSeen has every ID in current. The time is zero for the nodes of the first read.
	firstSeen map[string]time.Time
	ledgers   map[string]*ledger
	// singly is set once Ocean has applied only a part of a detach.
	singly bool
}

func newCluster(client *Client, id, region string, named map[string]manager.Limits) *cluster {
	return &cluster{
		client: client, id: id, region: region, named: named, turn: make(chan struct{}, 1),
		launched: recent.New[node](launchedFor), detached: recent.New[struct{}](detachedFor), ledgers: map[string]*ledger{},
	}
}

func (c *cluster) locked(ctx context.Context, f func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return f()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *cluster) aged() bool { return c.reading == nil || time.Since(c.at) >= reusableFor }

// read takes the cluster first, since only that call says for sure that it is gone.
func (c *cluster) read(ctx context.Context) error {
	r := &reading{at: time.Now()}
	var err error
	if r.config, err = getOne[clusterConfig](ctx, c.client, request{route: routeCluster, id: c.id}); err == nil {
		calls, ctx := errgroup.WithContext(ctx)
		calls.Go(func() (err error) {
			r.specs, err = get[launchSpec](ctx, c.client, request{route: routeSpecs, query: url.Values{"oceanId": {c.id}}})
			return err
		})
		calls.Go(func() (err error) {
			r.nodes, err = get[node](ctx, c.client, request{route: routeNodes, id: c.id})
			return err
		})
		calls.Go(func() (err error) {
			r.rolls, err = get[roll](ctx, c.client, request{route: routeRolls, id: c.id})
			return err
		})
		err = calls.Wait()
	}
	if err != nil {
		return fmt.Errorf("reading Ocean cluster %s: %w", c.id, err)
	}
	r.specs = slices.DeleteFunc(r.specs, func(spec launchSpec) bool { return spec.ID == "" || spec.OceanID != "" && spec.OceanID != c.id })
	r.byID = make(map[string]*launchSpec, len(r.specs))
	for i := range slices.Backward(r.specs) {
		r.byID[r.specs[i].ID] = &r.specs[i]
	}
	c.absorb(r)
	return nil
}

// absorb lays our writes over a read, and notes which nodes have come and gone.
func (c *cluster) absorb(r *reading) {
	var listed []node
	taken := map[string]bool{"": true}
	for _, n := range r.nodes {
		// An entry without its launch spec says less than the reply to our launch did.
		if _, ours := c.launched.Get(n.InstanceID); !taken[n.InstanceID] && (n.LaunchSpecID != "" || !ours) {
			listed, taken[n.InstanceID] = append(listed, n), true
		}
	}
	before, first := c.current, c.reading == nil
	c.reading, c.current = r, append(listed, c.launched.Unlisted(listed, func(n node) string { return n.InstanceID })...)
	c.target = r.config.Capacity.Target

	firstSeen := make(map[string]time.Time, len(c.current))
	for _, n := range c.current {
		at, known := c.firstSeen[n.InstanceID]
		if !known && !first && !c.isDetached(n) {
			at = time.Now()
			c.ledger(n.LaunchSpecID).arrived()
		}
		firstSeen[n.InstanceID] = at
		c.ledger(n.LaunchSpecID).saw(n, at)
	}
	for _, n := range before {
		if _, stays := firstSeen[n.InstanceID]; !stays && !c.isDetached(n) && !n.registered() {
			c.ledger(n.LaunchSpecID).neverJoined(c.firstSeen[n.InstanceID])
		}
	}
	c.firstSeen = firstSeen
	for id := range c.ledgers {
		if c.spec(id) == nil {
			delete(c.ledgers, id)
		}
	}
}

func (c *cluster) spec(id string) *launchSpec { return c.byID[id] }

func (c *cluster) isDetached(n node) bool {
	_, found := c.detached.Get(n.InstanceID)
	return found
}

// members returns each launch spec's nodes, those that are on their way out included.
func (c *cluster) members() map[string][]node {
	members := map[string][]node{}
	for _, n := range c.current {
		members[n.LaunchSpecID] = append(members[n.LaunchSpecID], n)
	}
	return members
}

// readOnly says why the cluster must not be changed. Null means that Ocean's autoscaler is on.
func (c *cluster) readOnly() string {
	switch on := c.config.AutoScaler.IsEnabled; {
	case on == nil || *on:
		return "Ocean's own autoscaler is on in cluster " + c.id
	case c.config.Region != "" && c.config.Region != c.region:
		return fmt.Sprintf("Ocean cluster %s is in %s, and the autoscaler's region is %s", c.id, c.config.Region, c.region)
	}
	return ""
}

// rolling reports whether a roll covers the launch spec. One of unknown reach covers them all.
func (c *cluster) rolling(spec string) bool {
	return slices.ContainsFunc(c.rolls, func(r roll) bool {
		if !strings.EqualFold(r.Status, "IN_PROGRESS") {
			return false
		}
		if strings.EqualFold(r.Scope, "Cluster") || len(r.LaunchSpecIDs) == 0 {
			// The nodes that a roll names go before it ends, so they cannot show its reach.
			return true
		}
		return slices.Contains(r.LaunchSpecIDs, spec)
	})
}
