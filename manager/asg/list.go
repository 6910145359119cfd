package asg

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// detailCalls bounds the calls about single groups that a listing makes at once, and detailTimeout the wait
	// for them all. A listing is still good without them.
	detailCalls   = 8
	detailTimeout = 15 * time.Second
)

var describeWarmPool = awsclient.Action{
	Name: "autoscaling:DescribeWarmPool", Buys: "telling the leftover Nodes of warm instances from unready ones",
}

// List implements manager.Backend.
func (b *Backend) List(ctx context.Context, only []string) (manager.Listing, error) {
	groups, err := b.selected(ctx, only)
	if err != nil {
		if awsclient.Misconfigured(err) {
			err = &manager.SetupError{
				Cause: awsclient.Reason(err), Err: err,
				Remedy: "check the credentials, the region and that the role allows autoscaling:DescribeAutoScalingGroups",
			}
		}
		return manager.Listing{}, err
	}
	descriptions := b.describer.Describe(ctx, groups)

	listing := manager.Listing{Groups: make([]manager.Group, len(groups))}
	found := make(map[string]bool, len(groups))
	detailCtx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	var details errgroup.Group
	details.SetLimit(detailCalls)
	for i := range groups {
		name := aws.ToString(groups[i].AutoScalingGroupName)
		found[name] = true
		b.note(name, func(l *ledger) { l.description = descriptions[name] })
		s := b.stateOf(&groups[i])
		listing.Groups[i] = b.groupOf(s)
		details.Go(func() error { return b.addDetails(detailCtx, s, &listing.Groups[i]) })
	}
	if err := details.Wait(); err != nil {
		klog.FromContext(ctx).V(4).Info("Listed groups without some details", "err", err)
	}

	for name, limits := range b.selection.Named {
		if !found[name] && (len(only) == 0 || slices.Contains(only, name)) {
			listing.Groups = append(listing.Groups, b.missingGroup(name, limits))
		}
	}
	if len(only) == 0 {
		b.mu.Lock()
		maps.DeleteFunc(b.ledgers, func(name string, _ *ledger) bool { return !found[name] })
		b.mu.Unlock()
	}
	listing.Findings = slices.Concat(b.describer.Findings(), b.optional.Findings())
	if len(listing.Groups) == 0 {
		listing.Findings = append(listing.Findings, b.noGroups())
	}
	return listing, nil
}

// selected fetches the managed groups among only, or all of them.
func (b *Backend) selected(ctx context.Context, only []string) ([]astypes.AutoScalingGroup, error) {
	var groups []astypes.AutoScalingGroup
	if len(only) == 0 {
		if len(b.selection.Tags) > 0 {
			var err error
			if groups, err = b.fetch(ctx, autoscaling.DescribeAutoScalingGroupsInput{Filters: b.selection.filters()}); err != nil {
				return nil, err
			}
		}
		rest := maps.Clone(b.selection.Named)
		for _, g := range groups {
			delete(rest, aws.ToString(g.AutoScalingGroupName))
		}
		only = slices.Sorted(maps.Keys(rest))
	}
	named, err := b.fetchNamed(ctx, only)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(append(groups, named...), func(g astypes.AutoScalingGroup) bool {
		return !b.selection.includes(&g)
	}), nil
}

// addDetails adds what takes a call of its own.
func (b *Backend) addDetails(ctx context.Context, s *state, g *manager.Group) error {
	var since time.Time
	b.note(s.name, func(l *ledger) {
		if filledAt := time.Now().Add(-maxLag); g.Unfilled == 0 && filledAt.After(l.failuresSince) {
			l.failuresSince = filledAt
		}
		since = l.failuresSince
	})
	if g.Unfilled > 0 && g.Failure == nil {
		var err error
		if g.Failure, err = b.recentFailure(ctx, s, since); err != nil {
			return err
		}
	}
	if s.WarmPoolConfiguration == nil {
		return nil
	}
	return b.optional.Try(describeWarmPool, func() error {
		pages := autoscaling.NewDescribeWarmPoolPaginator(b.api, &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &s.name})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, instance := range page.Instances {
				g.Parked = append(g.Parked, providerID(instance))
			}
		}
		return nil
	})
}

// missingGroup keeps a group named by --nodes listed, as upstream does, since it may be created later.
func (b *Backend) missingGroup(name string, limits manager.Limits) manager.Group {
	return manager.Group{
		ID: name, Min: limits.Min, Max: limits.Max, ReadOnly: "it does not exist",
		Findings: []finding.Finding{{
			Group: name, Code: "group-missing", Severity: finding.Error,
			Cause:  "--nodes names an Auto Scaling group that does not exist in " + b.region,
			Remedy: "correct the name or the region, or create the group",
		}},
	}
}

func (b *Backend) noGroups() finding.Finding {
	f := finding.Finding{
		Code: "no-groups", Severity: finding.Error,
		Cause:  "no Auto Scaling group in " + b.region + " carries every tag of --node-group-auto-discovery",
		Remedy: "tag the groups, or correct the flag or the region",
	}
	if len(b.selection.Tags) == 0 {
		f.Cause = "no node groups are selected"
		f.Remedy = "pass --nodes=MIN:MAX:NAME or --node-group-auto-discovery=asg:tag=KEY[=VALUE]"
	}
	return f
}
