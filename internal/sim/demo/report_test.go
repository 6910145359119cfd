package main

import (
	"strings"
	"testing"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

func TestReport(t *testing.T) {
	began := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	kept := sim.Purchase{PerHour: 0.096, Instance: awsemu.Instance{
		Group: "web", Type: "m5.large", Market: awsemu.OnDemand, LaunchedAt: began.Add(65 * time.Minute),
	}}
	removed := kept
	removed.TerminatingAt = began.Add(3 * time.Hour)
	cheap, dear := sim.Ledger{Began: began, Purchases: []sim.Purchase{kept, removed}, Bill: 8}, sim.Ledger{Bill: 10}

	got := strings.Join(strings.Fields(report(cheap, dear, dear)+report(dear, cheap, cheap)+report(dear, dear, dear)), " ")
	for _, want := range []string{
		"01:05 bought 2 x m5.large on-demand at $0.0960/h web -> 2 nodes, $0.19/h 03:00 removed 1 x m5.large on-demand at $0.0960/h web -> 1 nodes, $0.10/h",
		"Bill $8.00 $10.00 $10.00", "$2.00 less (20.0%)", "$2.00 more (25.0%)", "are the same",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from: %s", want, got)
		}
	}
}
