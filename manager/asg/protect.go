package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// journalTag is on a group for as long as its instances may carry our protection, so that any process can
	// take it off again. Its value is journalNone, or journalExcept followed by the instances that their owner
	// had protected already.
	journalTag    = "plimsoll/scale-in-protection"
	journalNone   = "none"
	journalExcept = "all except"
	// probeTag is never set. Deleting it shows that the journal could be deleted too.
	probeTag = "plimsoll/probe"

	maxTagValue     = 256
	protectionBatch = 50
)

const protectionBuys = "withdrawing unfilled capacity from a group that has nodes"

var (
	setProtection = awsclient.Action{Name: "autoscaling:SetInstanceProtection", Buys: protectionBuys}
	createTags    = awsclient.Action{Name: "autoscaling:CreateOrUpdateTags", Buys: protectionBuys}
	deleteTags    = awsclient.Action{Name: "autoscaling:DeleteTags", Buys: protectionBuys}

	errNoProtection = &manager.UnsafeError{
		Reason: "withdrawing it could make AWS terminate a busy node, and the role cannot protect them",
		Remedy: "allow autoscaling:LaunchInstances and ec2:CreateFleet, or autoscaling:SetInstanceProtection, " +
			"autoscaling:CreateOrUpdateTags and autoscaling:DeleteTags",
	}
)

// protect shields every live instance from scale-in until Tidy.
func (b *Backend) protect(ctx context.Context, s *state) error {
	if !b.optional.Available(setProtection) || !b.optional.Available(createTags) || !b.optional.Available(deleteTags) {
		return errNoProtection
	}
	if slices.ContainsFunc(s.live, func(i astypes.Instance) bool { return i.LifecycleState != astypes.LifecycleStateInService }) {
		return errors.New("an instance is not in service, so AWS cannot protect it yet")
	}
	journal, err := journalFor(s)
	if err != nil {
		return err
	}

	err = b.deleteTag(ctx, s.name, probeTag)
	if !errors.Is(err, awsclient.ErrUnavailable) {
		b.note(s.name, func(l *ledger) { l.protectedAt = time.Now() })
		err = b.optional.Try(createTags, func() error {
			_, err := b.api.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: groupTag(s.name, journalTag, &journal)})
			return err
		})
	}
	if err == nil {
		// Even those that look protected are sent: the read may date from before the last Tidy.
		err = b.setProtection(ctx, s.name, ours(journal, s.live), true)
	}
	switch {
	case errors.Is(err, awsclient.ErrUnavailable):
		return errNoProtection
	case err != nil && awsclient.Code(err) == "LimitExceeded":
		return &manager.UnsafeError{Reason: "the group has no room for the tag " + journalTag, Remedy: "remove one of its tags"}
	case err != nil:
		return fmt.Errorf("protecting instances: %w", err)
	}
	return nil
}

// journalFor says which instances we are about to protect.
func journalFor(s *state) (string, error) {
	theirs := []string{journalExcept}
	for _, instance := range s.live {
		if aws.ToBool(instance.ProtectedFromScaleIn) {
			theirs = append(theirs, aws.ToString(instance.InstanceId))
		}
	}
	journal, found := tag(&s.AutoScalingGroup, journalTag)
	if !found || journal == journalNone {
		journal = strings.Join(theirs, " ")
		if len(theirs)-1 == len(s.live) {
			return journalNone, nil
		}
	}
	if len(journal) > maxTagValue || aws.ToBool(s.NewInstancesProtectedFromScaleIn) {
		return "", &manager.UnsafeError{
			Reason: "the group's owner uses scale-in protection, and ours could not be told from it afterwards",
			Remedy: "allow autoscaling:LaunchInstances and ec2:CreateFleet",
		}
	}
	return journal, nil
}

// ours returns the IDs of the instances whose protection a journal covers.
func ours(journal string, instances []astypes.Instance) []string {
	except, ok := strings.CutPrefix(journal, journalExcept)
	if !ok {
		return nil
	}
	theirs := strings.Fields(except)
	var ids []string
	for _, instance := range instances {
		if id := aws.ToString(instance.InstanceId); !slices.Contains(theirs, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Tidy implements manager.Tidier. It takes our protection off, and then the journal.
func (b *Backend) Tidy(ctx context.Context, group string) error {
	// A launch that raced with the withdrawal must have had time to show.
	var early bool
	b.note(group, func(l *ledger) {
		if l.protectedAt.IsZero() {
			l.protectedAt = time.Now()
		}
		early = time.Since(l.protectedAt) < maxLag+clockSlack
	})
	if early {
		return nil
	}

	s, err := b.read(ctx, group)
	if err != nil {
		return err
	}
	journal, found := tag(&s.AutoScalingGroup, journalTag)
	if !found {
		return nil
	}
	if s.surplus() > 0 {
		// AWS is only waiting for a victim. Keep the extra machine; the core drains one if it is not needed.
		if err := b.setDesired(ctx, s, s.base); err != nil {
			return err
		}
	}
	// One instance in the warm pool would fail the whole call.
	protected := slices.DeleteFunc(s.Instances, func(i astypes.Instance) bool {
		return !aws.ToBool(i.ProtectedFromScaleIn) || stageOf(i) == ending || stageOf(i) == warm
	})
	if err := b.setProtection(ctx, group, ours(journal, protected), false); err != nil {
		return fmt.Errorf("taking scale-in protection off: %w", err)
	}
	if err := b.deleteTag(ctx, group, journalTag); err != nil {
		return fmt.Errorf("deleting the tag %s: %w", journalTag, err)
	}
	return nil
}

func (b *Backend) setProtection(ctx context.Context, group string, ids []string, on bool) error {
	for chunk := range slices.Chunk(ids, protectionBatch) {
		err := b.optional.Try(setProtection, func() error {
			_, err := b.api.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
				AutoScalingGroupName: &group, InstanceIds: chunk, ProtectedFromScaleIn: &on,
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) deleteTag(ctx context.Context, group, key string) error {
	return b.optional.Try(deleteTags, func() error {
		_, err := b.api.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: groupTag(group, key, nil)})
		return err
	})
}

func groupTag(group, key string, value *string) []astypes.Tag {
	return []astypes.Tag{{
		ResourceId: &group, ResourceType: aws.String("auto-scaling-group"), Key: &key, Value: value, PropagateAtLaunch: aws.Bool(false),
	}}
}
