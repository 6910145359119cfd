package huawei

import (
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/recent"
)

// The findings of this package.
const (
	CodeGroupMissing      finding.Code = "group-missing"
	CodeNoGroups          finding.Code = "no-groups"
	CodeGroupUnreadable   finding.Code = "group-unreadable"
	CodeGroupNotInService finding.Code = "group-not-in-service"
	CodeLimitsDiffer      finding.Code = "limits-differ"
	CodeActionUnavailable finding.Code = "action-unavailable"
	CodeManualInstance    finding.Code = "instance-added-by-hand"
	CodeScalingPolicy     finding.Code = "scaling-policy-enabled"
	CodeFlavorNotOnSale   finding.Code = "flavor-not-on-sale"
	CodeRemovalStuck      finding.Code = "removal-stuck"
)

// Options configures a Backend.
type Options struct {
	Client    *huaweiclient.Client
	Selection Selection
	// Region goes into templates. It may be empty.
	Region string
	// EnterpriseProject narrows the listing of groups, or with all_granted_eps widens it. It may be empty.
	EnterpriseProject string
}

// Backend implements manager.Backend, manager.Tidier, manager.Queuer and manager.NodeKeeper.
type Backend struct {
	opts   Options
	client *huaweiclient.Client

	// listing admits one List at a time, and guards catalogue.
	listing   sync.Mutex
	catalogue catalogue

	// mu guards everything below, and the ledgers. It is never held across a call.
	mu      sync.Mutex
	ledgers map[string]*ledger
	// clock orders the beginnings of reads and the ends of writes.
	clock uint64
	// resolved maps the names of --nodes to the groups that they have meant so far. It is nil before a listing.
	resolved map[string]string
	// batchSize is the largest removal that the cloud has not refused for its size.
	batchSize int
	// deleted holds the machines whose deletion the cloud has accepted, each with its group's ledger.
	deleted *recent.Writes[*ledger]
	denials map[string]denial
}

// New returns a Backend. It makes no call.
func New(opts Options) *Backend {
	return &Backend{
		opts: opts, client: opts.Client, catalogue: catalogue{configs: map[string]*configuration{}},
		ledgers: map[string]*ledger{}, batchSize: largeBatch, deleted: recent.New[*ledger](time.Hour), denials: map[string]denial{},
	}
}

// Name implements manager.Backend.
func (*Backend) Name() string { return "huaweicloud" }

func (b *Backend) lock() (unlock func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

func (b *Backend) locked(do func()) {
	defer b.lock()()
	do()
}

func (b *Backend) tick() uint64 {
	defer b.lock()()
	b.clock++
	return b.clock
}

// action is a permission without which most things still work.
type action struct{ name, buys string }

type denial struct {
	action
	err error
	at  time.Time
}

// deniedFor is how long a denial is believed.
const deniedFor = 5 * time.Minute

// try makes a call, unless its action was denied a short while ago.
func (b *Backend) try(a action, call func() error) error {
	var last denial
	if b.locked(func() { last = b.denials[a.name] }); time.Since(last.at) < deniedFor {
		return last.err
	}
	err := call()
	defer b.lock()()
	if huaweiclient.Denied(err) {
		b.denials[a.name] = denial{a, err, time.Now()}
	} else if err == nil {
		delete(b.denials, a.name)
	}
	return err
}

func (d denial) finding() finding.Finding {
	return finding.Finding{
		Code: CodeActionUnavailable, Severity: finding.Warning,
		Cause: fmt.Sprintf("%s is denied, so Plimsoll does without %s", d.name, d.buys), Remedy: "allow " + d.name + " for the access key's user",
	}
}
