package gke

import (
	"regexp"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// problem is Compute Engine's reason for not doing something.
type problem struct{ code, message string }

func (p *problem) Error() string { return p.code + ": " + p.message }

// machineName matches where a message names the machine, which would make each failure a new finding.
var machineName = regexp.MustCompile(`^Instance '[^']*' creation failed: `)

func (p *problem) failure(purchase *pricing.Purchase, at time.Time) *manager.Failure {
	f := &manager.Failure{Class: manager.Configuration, Message: p.code + ": " + machineName.ReplaceAllString(p.message, ""), At: at}
	switch code := strings.ToUpper(p.code); {
	case strings.Contains(code, "RESOURCE_POOL_EXHAUSTED"), strings.Contains(code, "STOCKOUT"):
		f.Class = manager.Capacity
		f.SoldOut = soldOut(purchase)
	case strings.Contains(code, "QUOTA"):
		f.Class = manager.Quota
	case strings.Contains(code, "IP_SPACE_EXHAUSTED"):
		f.Class = manager.Subnet
	case strings.Contains(p.message, "does not have available resources"):
		// A reservation is used up, which says nothing of the zone.
		f.Class = manager.Capacity
	}
	return f
}

// soldOut lists the pools that a group has found empty. It tries each of its types before it fails.
func soldOut(purchase *pricing.Purchase) (pools []pricing.Pool) {
	if purchase == nil {
		return nil
	}
	for _, shape := range purchase.Types {
		// What ran out may be the attached GPU or disk, which other groups of the type do without.
		if shape.Accelerators > 0 && strings.HasPrefix(shape.Type, "n1-") || len(purchase.Volumes) > 1 {
			continue
		}
		pools = append(pools, pricing.Pool{Type: shape.Type, Zone: purchase.Zones[0], Market: purchase.NextMarket(0)})
	}
	return pools
}
