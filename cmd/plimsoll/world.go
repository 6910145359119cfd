package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// priceWait bounds the reading of live prices. Built-in ones stand in for those that take longer.
const priceWait = 30 * time.Second

var errNoGroups = errors.New("no groups are asked for: give --nodes or --node-group-auto-discovery, as for the autoscaler")

func (s *session) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.timeout,
		fmt.Errorf("no usable answer came in %v: check the network and credentials, or raise --timeout", s.timeout))
}

// load reads the given kinds from the cluster, if there is one, and the groups and prices from the cloud.
func (s *session) load(ctx context.Context, kinds []objects.Kind) (dryrun.World, error) {
	ctx, cancel := s.patience(ctx)
	defer cancel()
	if len(s.saved) > 0 && !s.namesGroups() && !s.cmd.Flags().Changed("offline") {
		s.offline = true
	}
	nodes, readRest, err := s.readCluster(ctx, kinds)
	switch alone := s.namesGroups() && !s.offline; {
	case errors.Is(err, errNoCluster) && alone:
		s.bar.step("Reading the cloud", 0)
		return s.readCloud(ctx, nil)
	case errors.Is(err, errNoCluster) && s.noCluster && !s.offline:
		return dryrun.World{}, errNoGroups
	case err != nil && alone && len(s.saved) == 0 && s.cmd.Flags().Lookup("no-cluster") != nil:
		return dryrun.World{}, fmt.Errorf("%w\nTo read the cloud alone, give --no-cluster", err)
	case err != nil:
		return dryrun.World{}, err
	}

	s.bar.step("Reading the cluster and the cloud", 0)
	var w dryrun.World
	var set objects.Set
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		set, err = readRest(ctx)
		return err
	})
	reads.Go(func() (err error) {
		w, err = s.readCloud(ctx, nodes)
		return err
	})
	err = reads.Wait()
	w.Objects = set
	return w, err
}

func (s *session) readCloud(ctx context.Context, nodes objects.Set) (dryrun.World, error) {
	if !s.namesGroups() || s.offline {
		return s.standIn(ctx, nodes)
	}
	options, err := s.scaling.Provider.InRegion(ctx, s.core, s.region, cmp.Or(nodes.Region(), s.clusterRegion))
	if err != nil {
		return dryrun.World{}, err
	}
	s.scaling.Provider, options.PriceWait = options, priceWait
	provider, err := wiring.NewProvider(ctx, s.core, options)
	if err != nil {
		return dryrun.World{}, err
	}
	err = provider.Cleanup(ctx)
	return dryrun.Copy(s.core, provider), err
}

// standIn makes groups of the nodes, if any, and reads only prices.
func (s *session) standIn(ctx context.Context, nodes objects.Set) (w dryrun.World, err error) {
	w.Core, w.Groups = s.core, dryrun.GroupsOfNodes(nodes.Nodes())
	var needs []pricing.Group
	for _, group := range w.Groups {
		needs = append(needs, pricing.Group{ID: group.ID, Purchase: group.Purchase})
	}
	options, region := s.scaling.Provider, cmp.Or(s.region, nodes.Region())
	if s.offline && region != "" {
		options = options.WithoutAccount(region)
	} else if options, err = options.InRegion(ctx, s.core, region, s.clusterRegion); err != nil {
		return w, err
	}
	if !s.offline {
		options.PriceWait = priceWait
	}
	if w.Provider, err = wiring.NewPrices(ctx, s.core, options, needs); err != nil || nodes == nil {
		return w, err
	}
	known := func(g pricing.Group) bool {
		return slices.ContainsFunc(w.Provider.Book.Shapes(), func(shape pricing.Shape) bool { return shape.Type == g.Purchase.Types[0].Type })
	}
	if len(needs) == 0 || wiring.IsAWS(s.core) && !slices.ContainsFunc(needs, known) {
		return w, fmt.Errorf("no node has a provider ID and a label node.kubernetes.io/instance-type that is one of %s's: check --context and --cloud-provider",
			w.Provider.Name)
	}
	s.notes.addf("the groups are made up from the nodes: one for each pool, type, market and zone, with no limits and no disks. " +
		"For the real ones, give the autoscaler's flags, without --offline.")
	return w, nil
}

// priceTable says where some of the prices are from.
type priceTable struct {
	Name   pricing.TableName `json:"name"`
	Source pricing.Source    `json:"source"`
	Date   time.Time         `json:"date,omitzero"`
}

type priceTables []priceTable

func priceTablesOf(book *pricing.Book) priceTables {
	var tables priceTables
	for _, t := range book.Tables() {
		tables = append(tables, priceTable{t.Name, t.Source, t.At})
	}
	return tables
}

func (tables priceTables) String() string {
	var parts []string
	for _, t := range tables {
		part := fmt.Sprint(t.Name, " ", t.Source)
		if t.Source == pricing.BuiltIn && !t.Date.IsZero() {
			part += " of " + t.Date.Format(time.DateOnly)
		}
		parts = append(parts, part)
	}
	return "Prices: " + strings.Join(parts, ", ") + "."
}

// notePrices is for the commands that list no findings.
func (s *session) notePrices(book *pricing.Book) {
	if found := book.Findings(); len(found) > 0 {
		s.notes.addf("%s about prices, such as: %s.", counted(len(found), "finding"), found[0])
	}
	if s.offline && wiring.IsAWS(s.core) && book.Tables()[0].Source == pricing.Estimate {
		s.notes.addf("no prices are built in for %s, so those of another region stand in. With AWS credentials, give --offline=false.", book.Region())
	}
}
