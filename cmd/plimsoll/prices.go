package main

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

var markets = []string{string(pricing.OnDemand), string(pricing.Spot)}

type pricer struct {
	*session
	zone, market string
}

func newPrices(base wiring.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prices [TYPE...]",
		Short: "List machine prices by type, zone and market",
		Long: `List what one machine costs, before volumes, commitments and a group's overrides. A type may be a pattern, such as
'm7*.xlarge'. Without one, the types are those of the groups, or all if no group is asked for.`,
		Example: "  plimsoll prices --region=eu-west-1 'm7*.xlarge' --market=spot",
	}
	p := &pricer{}
	p.session = newSession(cmd, base, p.list)
	cmd.Flags().BoolVar(&p.offline, "offline", false, "Call no cloud, and use built-in prices.")
	cmd.Flags().StringVar(&p.zone, "zone", "", "Show only the prices that hold in this zone.")
	cmd.Flags().StringVar(&p.market, "market", "", "Show only on-demand or spot.")
	completeFlag(cmd, "market", cobra.FixedCompletions(markets, cobra.ShellCompDirectiveNoFileComp))
	cmd.ValidArgsFunction = completeTypes
	return cmd
}

type pricesAnswer struct {
	Region string      `json:"region"`
	Prices []priceRow  `json:"prices"`
	Tables priceTables `json:"priceTables"`
	Notes  notes       `json:"notes"`
}

type priceRow struct {
	Type         string  `json:"type"`
	CPUs         float64 `json:"cpus"`
	MemoryGiB    float64 `json:"memoryGiB"`
	Accelerators float64 `json:"accelerators"`
	// Zone is absent for a price that holds in the whole region.
	Zone    string         `json:"zone,omitempty"`
	Market  pricing.Market `json:"market"`
	Windows bool           `json:"windows,omitempty"`
	priceReport
}

func (p *pricer) list(ctx context.Context, patterns []string) (answer, error) {
	if p.market = strings.ToLower(p.market); p.market != "" && !slices.Contains(markets, p.market) {
		return nil, fmt.Errorf("--market=%s is not known: use on-demand or spot", p.market)
	}
	ctx, cancel := p.patience(ctx)
	defer cancel()
	p.askRegion(ctx)
	p.bar.step("Reading prices", 0)
	w, err := p.readCloud(ctx, nil)
	if err != nil {
		return nil, err
	}
	book := w.Provider.Book
	if p.zone != "" && !strings.HasPrefix(p.zone, book.Region()) {
		return nil, fmt.Errorf("the zone %s is not in %s: correct --zone or the region", p.zone, book.Region())
	}
	shapes, keys := priced(w, len(patterns) == 0 && len(w.Groups) > 0)
	wanted := map[string]bool{}
	for _, pattern := range patterns {
		matched := false
		for name := range shapes {
			if match, _ := path.Match(strings.ToLower(pattern), name); match { // A broken pattern matches nothing.
				wanted[name], matched = true, true
			}
		}
		if !matched {
			return nil, fmt.Errorf("no machine type of %s matches %q: give a name or a pattern, or none to list them all", book.Region(), pattern)
		}
	}
	if len(shapes) == 0 {
		return nil, fmt.Errorf("%s prices only the types that groups use: give --nodes or --node-group-auto-discovery, without --offline", w.Provider.Name)
	}
	p.notePrices(book)
	a := pricesAnswer{Region: book.Region(), Prices: []priceRow{}, Tables: priceTablesOf(book), Notes: p.notes}
	for key := range keys {
		if len(patterns) > 0 && !wanted[key.Type] || p.market != "" && string(key.Market) != p.market ||
			p.zone != "" && !strings.HasPrefix(p.zone, key.Zone) {
			continue
		}
		shape := shapes[key.Type]
		price := book.PoolPrice(pricing.Machine{Shape: shape, Zone: key.Zone, Market: key.Market, Windows: key.Windows})
		a.Prices = append(a.Prices, priceRow{
			Type: key.Type, CPUs: shape.CPUs, MemoryGiB: shape.MemoryGiB, Accelerators: shape.Accelerators,
			Zone: key.Zone, Market: key.Market, Windows: key.Windows, priceReport: *priceReportOf(price),
		})
	}
	slices.SortFunc(a.Prices, func(a, b priceRow) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.market(), b.market()), cmp.Compare(a.Zone, b.Zone))
	})
	return a, nil
}

// priced returns the types that a group uses or, unless groupsOnly, that have a price. Each has a key in both
// markets, if only for an estimate.
func priced(w dryrun.World, groupsOnly bool) (map[string]pricing.Shape, map[pricing.Key]bool) {
	known, shapes, keys := map[string]pricing.Shape{}, map[string]pricing.Shape{}, map[pricing.Key]bool{}
	for _, shape := range w.Provider.Book.Shapes() {
		known[shape.Type] = shape
	}
	for _, group := range w.Groups {
		if group.Purchase != nil {
			for _, shape := range group.Purchase.Types {
				shapes[shape.Type] = shape
			}
		}
	}
	covered := map[pricing.Pool]bool{}
	for _, key := range w.Provider.Book.Keys() {
		if _, used := shapes[key.Type]; !used {
			if groupsOnly {
				continue
			}
			shapes[key.Type] = cmp.Or(known[key.Type], pricing.Shape{Type: key.Type})
		}
		keys[key] = true
		if !key.Windows {
			covered[pricing.Pool{Type: key.Type, Market: key.Market}] = true
		}
	}
	for name := range shapes {
		for _, market := range markets {
			if pool := (pricing.Pool{Type: name, Market: pricing.Market(market)}); !covered[pool] {
				keys[pricing.Key{Pool: pool}] = true
			}
		}
	}
	return shapes, keys
}

func (r priceRow) market() string {
	if r.Windows {
		return string(r.Market) + " Windows"
	}
	return string(r.Market)
}

func (a pricesAnswer) describe(p *page) {
	p.row("TYPE", "CPUS", "MEMORY", "ACCELERATORS", "ZONE", "MARKET", "PRICE/HOUR")
	for _, r := range a.Prices {
		p.row(r.Type, fmt.Sprintf("%g", r.CPUs), fmt.Sprintf("%.5gGi", r.MemoryGiB), fmt.Sprintf("%.3g", r.Accelerators),
			cmp.Or(r.Zone, a.Region), r.market(), r.String())
	}
	p.gap()
	p.linef("%s", a.Tables)
	a.Notes.describe(p)
}
