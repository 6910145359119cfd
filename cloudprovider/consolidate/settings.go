package consolidate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
)

const (
	defaultMinSaving = 0.03
	defaultMaxNodes  = 30
	defaultWaitWorth = 6 * time.Hour
)

// Settings are the operator's choices. The zero value is off, with the default limits.
type Settings struct {
	Enabled bool
	// DryRun only reports, with or without Enabled.
	DryRun bool
	// MinSaving is the share of the removed nodes' price that an action must save.
	MinSaving float64
	// MaxNodes is the most nodes that one action removes, and the most that it buys.
	MaxNodes int
	// WaitWorth is how long it is worth paying for a typical pod's room, to spare one pod the wait for a node.
	WaitWorth time.Duration
	Hours     Hours
}

// AddFlags defines the flags, with the present settings as their defaults.
func (s *Settings) AddFlags(fs *pflag.FlagSet) {
	*s = s.withDefaults()
	fs.BoolVar(&s.Enabled, "consolidation", s.Enabled,
		"Remove nodes whose pods fit elsewhere, and replace nodes by cheaper ones.")
	fs.BoolVar(&s.DryRun, "consolidation-dry-run", s.DryRun,
		"Report what consolidation would do, as events and a metric, and do none of it.")
	fs.Float64Var(&s.MinSaving, "consolidation-min-saving", s.MinSaving,
		"Share of the removed nodes' price that a consolidation must save.")
	fs.IntVar(&s.MaxNodes, "consolidation-max-nodes", s.MaxNodes,
		"Most nodes that one consolidation removes, and most that it buys.")
	fs.DurationVar(&s.WaitWorth, "consolidation-wait-worth", s.WaitWorth,
		"How long it is worth paying for a typical pod's room, to spare one new pod the wait for a node. 0 keeps no room.")
	fs.Var(&s.Hours, "consolidation-hours",
		"Times of day in UTC when consolidation may evict, such as 22:00-06:00,12:00-13:00. The default is always.")
}

func (s Settings) withDefaults() Settings {
	if s.MinSaving == 0 && s.MaxNodes == 0 {
		s.MinSaving, s.WaitWorth = defaultMinSaving, cmp.Or(s.WaitWorth, defaultWaitWorth)
	}
	s.MaxNodes = cmp.Or(s.MaxNodes, defaultMaxNodes)
	return s
}

// Check says what is wrong with the settings.
func (s Settings) Check() error {
	if !(s.MinSaving >= 0 && s.MinSaving <= 1) {
		return fmt.Errorf("--consolidation-min-saving is %v: give a fraction, such as 0.1 for 10%%", s.MinSaving)
	}
	// Zero is what an unset field holds, but a flag has replaced that by the default.
	if s.MaxNodes < 0 || s.MaxNodes == 0 && s.MinSaving != 0 {
		return fmt.Errorf("--consolidation-max-nodes is %d: give 1 or more, or leave --consolidation off", s.MaxNodes)
	}
	if s.WaitWorth < 0 {
		return fmt.Errorf("--consolidation-wait-worth is %v: give a time such as 6h, or 0 to keep no room", s.WaitWorth)
	}
	return nil
}

// NewKeeper returns what prices room under these settings, or nil if consolidation is off.
func (s Settings) NewKeeper(pods cache.SharedInformer, opts room.Options) (*room.Keeper, error) {
	if !s.Enabled && !s.DryRun {
		return nil, nil
	}
	opts.Worth = s.withDefaults().WaitWorth
	return room.NewKeeper(pods, opts)
}

// Hours is a set of times of day, in UTC. The zero value holds them all.
type Hours struct {
	text string
	// spans are minutes from midnight. One that ends before it starts runs over midnight.
	spans [][2]int
}

// Set reads ranges such as 22:00-06:00, separated by commas.
func (h *Hours) Set(text string) error {
	*h = Hours{text: text}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		span := [2]int{minuteOf(from), minuteOf(to)}
		if span[0] < 0 || span[1] < 0 || span[0] == span[1] {
			return fmt.Errorf("%q is not a range of two different times: write one in UTC, such as 22:00-06:00", part)
		}
		h.spans = append(h.spans, span)
	}
	return nil
}

func minuteOf(text string) int {
	if text = strings.TrimSpace(text); text == "24:00" {
		return 24 * 60
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return -1
	}
	return 60*t.Hour() + t.Minute()
}

func (h *Hours) String() string { return h.text }

// Type names the value in the usage text.
func (*Hours) Type() string { return "ranges" }

func (h *Hours) include(t time.Time) bool {
	minute := 60*t.UTC().Hour() + t.UTC().Minute()
	return len(h.spans) == 0 || slices.ContainsFunc(h.spans, func(span [2]int) bool {
		if span[0] < span[1] {
			return span[0] <= minute && minute < span[1]
		}
		return span[0] <= minute || minute < span[1]
	})
}
