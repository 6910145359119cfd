package main

import (
	"testing"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func TestGroupsSaysWhereEachFigureCameFrom(t *testing.T) {
	s := newSite(t)
	s.aws.AllowOnlyUpstream()
	s.group(awsemu.GroupSpec{Name: "web", Min: 1, Max: 9, Desired: 2, DiskGiB: 73, Tags: map[string]string{tags.ResourcePrefix + "memory": "lots"}})
	s.group(awsemu.GroupSpec{Name: "gpu", Types: []string{"g5.xlarge"}, Max: 4, Taints: []string{"gpu=yes:NoSchedule"},
		Tags: map[string]string{tags.ResourcePrefix + "pods": "20"}})
	s.aws.AddGroup(awsemu.GroupSpec{Name: "theirs", Max: 9})

	a := ask[groupsAnswer](s, "groups", "--nodes=0:3:gpu")
	if len(a.Groups) != 2 {
		t.Fatalf("got %+v, want gpu and web", a.Groups)
	}
	// An m5.large lists at $0.096 an hour, and gp3 at $0.08 a GiB for a month of 730 hours.
	if p := a.Groups[1].Price; !near(p.PerHour, 0.096+0.008) || p.Source != pricing.BuiltIn {
		t.Errorf("web costs %v", p)
	}
	wantIn(t, must(s.run("groups", "--nodes=0:3:gpu")),
		"gpu 0 0-3 (flags) g5.xlarge on-demand 3920m", "20 1 estimate, pods: tag 1.0082 USD (built-in)",
		"web 2 1-9 (cloud) m5.large on-demand 1930m", "29 0 learned 0.1040 USD (built-in)", "invalid-tag in group web", "To fix:")
	wantIn(t, must(s.run("groups", "--no-cluster")), "29 0 estimate 0.1040", "no cluster was read")
	wantIn(t, must(s.run("groups", "gpu")), "pods 20 (tag)", "taint gpu=yes:NoSchedule", "label node.kubernetes.io/instance-type=g5.xlarge")
}

func TestPricesByTypeZoneAndMarket(t *testing.T) {
	s := newSite(t)
	s.aws.SetPrice(awsemu.Pool{Type: "m5.large", Zone: "us-east-1a", Market: "spot"}, 0.05)
	s.aws.SetPrice(awsemu.Pool{Type: "m5.large", Zone: "us-east-1b", Market: "spot"}, 0.04)
	s.group(awsemu.GroupSpec{Name: "spot", Max: 9, Spot: true})

	wantIn(t, must(s.run("prices")), "m5.large 2 8Gi 0 us-east-1 on-demand 0.0960 USD (built-in)",
		"us-east-1a spot 0.0500 USD (live)", "us-east-1b spot 0.0400 USD (live)")
	if got := ask[pricesAnswer](s, "prices", "M5.l*", "--zone=us-east-1b", "--market=spot").Prices; len(got) != 1 || got[0].PerHour != 0.04 {
		t.Errorf("got %+v, want the one pool", got)
	}
	if got := ask[groupsAnswer](s, "groups").Groups[0].Price; !near(got.PerHour, 0.05+disk) {
		t.Errorf("the spot group costs %v", got)
	}

	s.aws.ResetCalls()
	wantIn(t, must(s.bare("prices", "--offline", "--region=us-east-1", "c5.large")), "on-demand 0.0850 USD (built-in)", "spot 0.0340 USD (estimate)")
	wantIn(t, must(s.bare("prices", "--offline", "--region=eu-west-1", "c5.large")), "0.0850 USD (estimate)", "no prices are built in for eu-west-1")
	if n := s.aws.CallCount(); n > 0 {
		t.Errorf("--offline made %d calls", n)
	}
}
