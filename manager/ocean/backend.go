package ocean

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
)

// RestrictScaleDownLabel on a pod keeps Ocean's own autoscaler from evicting it.
const RestrictScaleDownLabel = "spotinst.io/restrict-scale-down"

// Options configures a Backend.
type Options struct {
	Client    *Client
	Selection Selection
	// AWS reads images, subnets and instance types. It need not have credentials.
	AWS *awsclient.Clients
	// StaticCatalogue uses the built-in instance types alone.
	StaticCatalogue bool
}

// Backend implements manager.Backend.
type Backend struct {
	client    *Client
	selection Selection
	aws       *awsclient.Clients

	// These belong to List, whose calls do not overlap.
	locator   *locator
	describer *describe.Describer
	types     map[string]*typeList
	clusters  map[string]*cluster

	// mu guards homes, which gives the cluster of each listed group.
	mu    sync.Mutex
	homes map[string]*cluster
}

// New returns a Backend. It makes no call.
func New(opts Options) *Backend {
	return &Backend{
		client: opts.Client, selection: opts.Selection, aws: opts.AWS,
		locator:   newLocator(opts.Client, opts.Selection),
		describer: describe.New(describe.Options{Clients: opts.AWS, StaticCatalogue: opts.StaticCatalogue}),
		types:     map[string]*typeList{}, clusters: map[string]*cluster{}, homes: map[string]*cluster{},
	}
}

// Name returns "ocean".
func (*Backend) Name() string { return "ocean" }

// List implements manager.Backend.
func (b *Backend) List(ctx context.Context, only []string) (manager.Listing, error) {
	listing, err := b.list(ctx, only)
	if failed, ok := errors.AsType[*callError](err); ok && failed.rejected() && failed.status/100 == 4 {
		err = &manager.SetupError{
			Cause:  "Spot refuses " + failed.Error(),
			Remedy: "check the token, the account, the API address, and that the token's policy lets it read the cluster",
		}
	}
	if len(only) > 0 {
		wanted := sets.New(only...)
		listing.Groups = slices.DeleteFunc(listing.Groups, func(g manager.Group) bool { return !wanted.Has(g.ID) })
	}
	return listing, err
}

func (b *Backend) list(ctx context.Context, only []string) (listing manager.Listing, _ error) {
	// The manager watches awaited groups more closely than Spot's rate limits allow.
	watching := len(only) > 0 && !slices.ContainsFunc(only, func(id string) bool { return b.home(id) == nil })
	if !watching {
		if err := b.locator.locate(ctx); err != nil {
			return listing, err
		}
	}
	homes := map[string]*cluster{}
	for _, id := range b.locator.clusters() {
		if b.clusters[id] == nil {
			b.clusters[id] = newCluster(b.client, id, b.aws.Region, b.selection.Named)
		}
		part, err := b.listCluster(ctx, b.clusters[id], watching)
		if hasCode(err, codeNoCluster) {
			b.locator.forget(id)
			delete(b.clusters, id)
		} else if err != nil {
			return manager.Listing{}, err
		}
		for _, g := range part.Groups {
			homes[g.ID] = b.clusters[id]
		}
		listing.Groups, listing.Findings = append(listing.Groups, part.Groups...), append(listing.Findings, part.Findings...)
	}
	b.mu.Lock()
	b.homes = homes
	b.mu.Unlock()

	for _, id := range slices.Sorted(maps.Keys(b.selection.Named)) {
		if limits := b.selection.Named[id]; homes[id] == nil {
			listing.Groups = append(listing.Groups, manager.Group{
				ID: id, Min: limits.Min, Max: limits.Max, ReadOnly: "it does not exist",
				Findings: []finding.Finding{{
					Group: id, Code: "group-missing", Severity: finding.Error,
					Cause: "--nodes names a launch spec that the Spot account does not have", Remedy: "correct the ID or the account",
				}},
			})
		}
	}
	listing.Findings = slices.Concat(listing.Findings, b.fruitless(homes), b.describer.Findings(), b.aws.Optional.Findings())
	return listing, nil
}

// listCluster does not hold up writes while it asks about types, images and subnets.
func (b *Backend) listCluster(ctx context.Context, c *cluster, watching bool) (listing manager.Listing, _ error) {
	var seen *reading
	var zones map[string]string
	err := c.locked(ctx, func() (err error) {
		if !watching || c.aged() {
			err = c.read(ctx)
		}
		seen, zones = c.reading, c.zonesSeen()
		return err
	})
	if err != nil {
		return listing, err
	}
	specs := slices.DeleteFunc(slices.Clone(seen.specs), func(spec launchSpec) bool { return !b.locator.selects(&seen.config, &spec) })
	descriptions := b.describe(ctx, seen, specs, zones)

	err = c.locked(ctx, func() error {
		members := c.members()
		for i := range specs {
			if c.spec(specs[i].ID) != nil {
				c.ledger(specs[i].ID).describe(descriptions[i], members[specs[i].ID])
			}
		}
		census := c.census()
		for i := range specs {
			if spec := c.spec(specs[i].ID); spec != nil {
				listing.Groups = append(listing.Groups, c.group(spec, members[spec.ID], c.bounds(spec, census)))
			}
		}
		listing.Findings = c.findings()
		return nil
	})
	return listing, err
}

// fruitless reports each Discovery whose cluster is missing, or has no selected launch spec.
func (b *Backend) fruitless(homes map[string]*cluster) (findings []finding.Finding) {
	for _, d := range b.selection.Discoveries {
		f := finding.Finding{Code: "no-groups", Severity: finding.Error}
		switch c := b.clusters[b.locator.byName[d.Cluster]]; {
		case c == nil:
			f.Cause = "the Spot account has no Ocean cluster whose ID, name or controller ID is " + d.Cluster
			f.Remedy = "correct --node-group-auto-discovery or the account"
		case !slices.Contains(slices.Collect(maps.Values(homes)), c):
			f.Cause = "Ocean cluster " + c.id + " has no launch spec that --node-group-auto-discovery selects"
			f.Remedy = "create or tag one, or correct the flag; the cluster's default launch specification cannot be a group"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

func (b *Backend) home(group string) *cluster {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.homes[group]
}

var errNoGroup = errors.New("the launch spec does not exist")

// write runs change on a fresh read, if that shows the cluster to be ours to change.
func (b *Backend) write(ctx context.Context, group string, change func(*cluster, *launchSpec) error) error {
	c := b.home(group)
	if c == nil {
		return errNoGroup
	}
	return c.locked(ctx, func() error {
		if err := c.read(ctx); err != nil {
			return err
		}
		spec := c.spec(group)
		if spec == nil {
			return errNoGroup
		}
		if reason := c.readOnly(); reason != "" {
			return fmt.Errorf("the group is left alone: %s", reason)
		}
		return change(c, spec)
	})
}
