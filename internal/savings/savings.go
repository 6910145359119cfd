package savings

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// DefaultSample keeps the time within a minute for any cluster.
	DefaultSample = 200
	// DefaultTypes is few enough to act on.
	DefaultTypes = 3
	// trialSample is the number of nodes on which all candidate types compete.
	trialSample = 40
	// leastGain is the share of the bill that a type must save to be worth a group.
	leastGain = 0.005
)

// Options configures Forecast.
type Options struct {
	// Sample is the most nodes to play consolidation on. Zero means all.
	Sample int
	// Types is the most machine types to suggest. They are EC2's.
	Types int
	// Progress is told of each node that goes, from any goroutine.
	Progress func(int64)
}

// Bill is the hourly cost of some nodes.
type Bill struct {
	PerHour float64 `json:"perHour"`
	Nodes   int     `json:"nodes"`
}

// Result is a forecast. Where it was made on a sample, every figure is scaled to the whole.
type Result struct {
	Currency pricing.Currency `json:"currency"`
	Now      Bill             `json:"now"`
	After    Bill             `json:"after"`
	// LowerBound holds for the present groups.
	LowerBound float64 `json:"lowerBound"`
	Evictions  int     `json:"evictions"`
	// ToSpot is how many more of the nodes are spot after than now.
	ToSpot int `json:"moreSpotNodes"`
	// Sample is the number of nodes that were played, if not all were.
	Sample int `json:"sample,omitempty"`
	// Outside is the part of every bill that is for nodes in no group.
	Outside Bill `json:"outsideGroups"`
	// Sources counts the nodes by where their price came from.
	Sources   map[pricing.Source]int `json:"priceSources"`
	Groups    []Group                `json:"groups"`
	Kept      []Kept                 `json:"kept"`
	Additions []Addition             `json:"additions"`

	// Course leads to After, and Onward from there through the additions.
	Course, Onward []Moment `json:"-"`
}

// Group is one group's part. After is absent where the forecast was made on a sample.
type Group struct {
	Name  string `json:"name"`
	Now   Bill   `json:"now"`
	After *Bill  `json:"after,omitempty"`
}

// Kept is the nodes that may not be drained for one reason.
type Kept struct {
	Bill
	Reason  string `json:"reason"`
	Example string `json:"example"`
}

// Addition is a group to add. Its figures count on those before it.
type Addition struct {
	Type   string         `json:"type"`
	Market pricing.Market `json:"market"`
	// Like is the group whose labels, taints and disks it has.
	Like   string  `json:"like"`
	Saving float64 `json:"saving"`
	After  Bill    `json:"after"`
}

// Forecast plays consolidation until it finds nothing more, and then again after each addition.
func Forecast(ctx context.Context, w dryrun.World, opts Options) (*Result, error) {
	w = settled(w)
	whole, err := w.Start(ctx)
	if err != nil {
		return nil, err
	}
	defer whole.Close()
	now := billOf(w, whole)
	if now.total.Nodes == now.groups[""].Nodes {
		return nil, errors.New("no node of this cluster is in any of the groups: check --context, or give --offline to make groups of the nodes")
	}
	r := &Result{
		Currency: w.Provider.Book.Currency(), Now: now.total, Outside: now.groups[""], Sources: now.sources,
		Kept: []Kept{}, Additions: []Addition{},
	}
	var choices []candidate
	if opts.Types > 0 {
		choices = candidates(w, whole)
	}
	var changes map[string]Bill
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(func() error {
		bound, err := whole.Forecast.LowerBound(ctx)
		r.LowerBound = now.total.PerHour - now.removable + bound
		return err
	})
	jobs.Go(func() (err error) {
		if choices, err = shortlist(ctx, w, choices, opts); err == nil {
			changes, err = r.play(ctx, sample(w, opts.Sample), choices, now, opts)
		}
		return err
	})
	if err := jobs.Wait(); err != nil {
		return nil, err
	}
	// The sample may have been lucky.
	if r.Sample > 0 {
		r.After.PerHour = max(r.After.PerHour, r.LowerBound)
	}
	for _, group := range w.Groups {
		g, change := Group{Name: cmp.Or(group.Name, group.ID), Now: now.groups[group.ID]}, changes[group.ID]
		if r.Sample == 0 {
			g.After = &Bill{PerHour: max(g.Now.PerHour+change.PerHour, 0), Nodes: g.Now.Nodes + change.Nodes}
		}
		if g.Now.Nodes > 0 || g.After != nil && g.After.Nodes > 0 {
			r.Groups = append(r.Groups, g)
		}
	}
	slices.SortStableFunc(r.Groups, func(a, b Group) int { return cmp.Compare(b.Now.PerHour, a.Now.PerHour) })
	return r, nil
}

// bill is what a world's nodes cost.
type bill struct {
	total Bill
	// removable is what removing all the groups' nodes would take off.
	removable float64
	groups    map[string]Bill
	sources   map[pricing.Source]int
}

func billOf(w dryrun.World, run *dryrun.Run) bill {
	b := bill{groups: map[string]Bill{}, sources: map[pricing.Source]int{}}
	for _, node := range w.Objects.Nodes() {
		price, group := run.Provider.Cost().Running(node), ""
		if view, _ := run.Provider.Snapshot().Lookup(node.Spec.ProviderID); view != nil {
			group = view.ID
			b.removable += run.Provider.Cost().Saving(node)
		}
		b.total, b.groups[group] = b.total.plus(price.PerHour, 1), b.groups[group].plus(price.PerHour, 1)
		b.sources[price.Source]++
	}
	return b
}

func (b Bill) plus(perHour float64, nodes int) Bill {
	return Bill{b.PerHour + perHour, b.Nodes + nodes}
}

func with(w dryrun.World, added []candidate) dryrun.World {
	w.Groups = slices.Clip(w.Groups)
	for _, c := range added {
		w.Groups = append(w.Groups, c.Group)
	}
	return w
}

// settle plays steps until there are none, or so many that they must be going round in a circle.
func settle(ctx context.Context, run *dryrun.Run, nodes int, progress func(int64)) ([]*consolidate.Step, error) {
	var steps []*consolidate.Step
	for len(steps) < 4*nodes {
		step, err := run.Forecast.Next(ctx)
		if step == nil {
			return steps, err
		}
		steps = append(steps, step)
		progress(int64(len(step.Removed)))
	}
	return steps, nil
}

// byGroup adds up what the steps change.
func byGroup(steps []*consolidate.Step) map[string]Bill {
	changes := map[string]Bill{}
	for _, step := range steps {
		for _, t := range step.Bought {
			changes[t.Group] = changes[t.Group].plus(t.PerHour, 1)
		}
		for _, t := range step.Removed {
			changes[t.Group] = changes[t.Group].plus(-t.PerHour, -1)
		}
	}
	return changes
}

// shortlist offers all the candidates to a small sample, and keeps those on which most is spent in the end.
func shortlist(ctx context.Context, w dryrun.World, all []candidate, opts Options) ([]candidate, error) {
	if len(all) == 0 {
		return nil, nil
	}
	run, err := with(sample(w, trialSample), all).Start(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	steps, err := settle(ctx, run, trialSample, opts.Progress)
	if err != nil {
		return nil, err
	}
	spent := byGroup(steps)
	all = slices.DeleteFunc(all, func(c candidate) bool { return spent[c.ID].Nodes == 0 })
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(spent[b.ID].PerHour, spent[a.ID].PerHour) })
	return all[:min(len(all), opts.Types)], nil
}

// play fills in all that comes of consolidating a part of the cluster, or the whole, and returns the changes to
// that part before any addition.
func (r *Result) play(ctx context.Context, part dryrun.World, added []candidate, now bill, opts Options) (map[string]Bill, error) {
	run, err := with(part, added).Start(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	for _, c := range added {
		run.Forecast.Close(c.ID)
	}
	own := billOf(part, run)
	t := timeline{last: Moment{Bill: r.Now}, scale: 1, wait: run.Forecast.Wait()}
	if own.total.Nodes < r.Now.Nodes && own.removable > 0 {
		r.Sample, t.scale = own.total.Nodes, now.removable/own.removable
	}
	steps, err := settle(ctx, run, own.total.Nodes, opts.Progress)
	if err != nil {
		return nil, err
	}
	r.Course = t.follow(steps)
	r.After, r.Evictions = t.last.Bill, t.scaled(t.evictions)
	changes, toSpot := byGroup(steps), 0
	for _, group := range part.Groups {
		if p, size := group.Purchase, dryrun.Size(group); p != nil {
			after := size + changes[group.ID].Nodes
			toSpot += after - p.OnDemandNodes(after) - (size - p.OnDemandNodes(size))
		}
	}
	r.ToSpot = t.scaled(toSpot)

	kept, err := run.Forecast.Kept(ctx)
	if err != nil {
		return nil, err
	}
	for _, reason := range slices.Sorted(maps.Keys(kept)) {
		k := Kept{Reason: reason, Example: kept[reason][0].Node, Bill: Bill{Nodes: t.scaled(len(kept[reason]))}}
		for _, node := range kept[reason] {
			k.PerHour += node.PerHour * t.scale
		}
		r.Kept = append(r.Kept, k)
	}

	// A type that saves little is listed only if a later one builds on it.
	var additions []Addition
	var onward []Moment
	for _, c := range added {
		run.Forecast.Open(c.ID)
		more, err := settle(ctx, run, own.total.Nodes, opts.Progress)
		if err != nil {
			return nil, err
		}
		if len(more) == 0 {
			run.Forecast.Close(c.ID)
			continue
		}
		before := t.last.PerHour
		onward = append(onward, t.follow(more)...)
		c.Saving, c.After = before-t.last.PerHour, t.last.Bill
		if additions = append(additions, c.Addition); c.Saving >= leastGain*r.Now.PerHour {
			r.Additions, r.Onward = additions, onward
		}
	}
	return changes, nil
}
