package huawei

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// journalTag is on a group for as long as its instances may carry our protection, so that any process can take it
	// off again. Its value is journalAll, followed by the start of each ID that the owner had protected already.
	journalTag = "plimsoll_scale-in-protection"
	journalAll = "all"
	// maxTagValue is the SDK's figure.
	maxTagValue = 43
)

const protectionBuys = "withdrawing unfilled capacity from a group that has nodes"

var (
	setTags    = action{"as:tags:set", protectionBuys}
	deleteTags = action{"as:tags:delete", protectionBuys}
)

// protection is the state of the protection that we have put on a group's machines.
type protection struct {
	on bool
	// at is when we last changed it, or first found an earlier process's.
	at time.Time
}

// settled reports whether reads show the last change, and any launch that raced with it.
func (p protection) settled() bool { return time.Since(p.at) > maxLag+clockSlack }

func (p protection) due() bool { return p.on && p.settled() }

func shortID(id string) string { return id[:min(len(id), 8)] }

// protect shields every machine of a reading from scale-in until Tidy, and reports whether it has.
func (b *Backend) protect(ctx context.Context, l *ledger, r *reading) (bool, error) {
	var was protection
	if b.locked(func() { was = l.protection }); !was.on && !was.settled() {
		// Our last protection may still show, and pass for the owner's.
		return false, nil
	}
	tags, err := b.readTags(ctx, r.id)
	if err != nil {
		return false, fmt.Errorf("reading the group's tags: %w", err)
	}
	if _, found := tags[journalTag]; !found {
		if was.on && !was.settled() {
			return false, nil
		}
		if r.count(func(m machine) bool { return !m.protected }) == 0 {
			return true, nil
		}
		journal := journalAll
		for _, m := range r.machines {
			if m.protected {
				journal += "_" + shortID(m.id)
			}
		}
		if err := b.beginJournal(ctx, l, r.id, journal); err != nil {
			return false, err
		}
	}
	b.locked(func() { l.protection = protection{true, time.Now()} })
	switch err = b.setProtection(ctx, r.id, r.machines, true); {
	case lockedOut(err):
		return false, nil
	case huaweiclient.Denied(err):
		return false, &manager.UnsafeError{
			Reason: "withdrawing it could cost a busy node, and protecting them is denied", Remedy: "allow as:instances:batchAction",
		}
	}
	return err == nil, err
}

func (b *Backend) beginJournal(ctx context.Context, l *ledger, id, journal string) error {
	if len(journal) > maxTagValue {
		return &manager.UnsafeError{
			Reason: "the group's owner protects more than four of its instances, and our protection could not be told from that afterwards",
			Remedy: "protect all of its instances, or at most four",
		}
	}
	// Deleting the tag before it exists shows that it could be deleted afterwards.
	err := b.deleteJournal(ctx, id)
	if !huaweiclient.Denied(err) {
		err = b.try(setTags, func() error {
			_, err := b.client.AS(ctx).CreateScalingTagInfo(&model.CreateScalingTagInfoRequest{
				ResourceId: id, ResourceType: model.GetCreateScalingTagInfoRequestResourceTypeEnum().SCALING_GROUP_TAG,
				Body: &model.CreateTagsOption{
					Action: model.GetCreateTagsOptionActionEnum().CREATE, Tags: []model.TagsSingleValue{{Key: journalTag, Value: &journal}},
				},
			})
			return err
		})
	}
	if huaweiclient.Refused(err) && !lockedOut(err) {
		return &manager.UnsafeError{
			Reason: fmt.Sprintf("withdrawing it could cost a busy node, and the tag %s, which goes with protecting them, is refused (%s)",
				journalTag, huaweiclient.Reason(err)),
			Remedy: "allow " + setTags.name + " and " + deleteTags.name + ", and leave room for one more tag on the group",
		}
	}
	b.locked(func() { l.protection = protection{true, time.Now()} })
	return err
}

// unprotect takes our protection off once the cloud has no machine to spare, and then the journal.
func (b *Backend) unprotect(ctx context.Context, l *ledger) error {
	var r *reading
	b.locked(func() {
		if l.protection.due() && l.reading.still() && l.pending() == nil && l.reading.count(machine.counted) <= l.reading.desired {
			r = l.reading
		}
	})
	if r == nil {
		return nil
	}
	tags, err := b.readTags(ctx, r.id)
	if journal, found := tags[journalTag]; found {
		theirs := strings.Split(journal, "_")
		ours := slices.DeleteFunc(slices.Clone(r.machines), func(m machine) bool {
			return !m.protected || m.standby() || slices.Contains(theirs, shortID(m.id))
		})
		if err = b.setProtection(ctx, r.id, ours, false); err == nil {
			err = b.deleteJournal(ctx, r.id)
		}
	}
	if err != nil {
		return fmt.Errorf("taking scale-in protection off: %w", err)
	}
	b.locked(func() { l.protection = protection{false, time.Now()} })
	return nil
}

func (b *Backend) setProtection(ctx context.Context, group string, machines []machine, on bool) error {
	for batch := range slices.Chunk(machines, smallBatch) {
		option := model.BatchProtectInstancesOption{Action: model.GetBatchProtectInstancesOptionActionEnum().PROTECT}
		for _, m := range batch {
			option.InstancesId = append(option.InstancesId, m.id)
		}
		var err error
		if on {
			_, err = b.client.AS(ctx).BatchProtectScalingInstances(&model.BatchProtectScalingInstancesRequest{ScalingGroupId: group, Body: &option})
		} else {
			_, err = b.client.AS(ctx).BatchUnprotectScalingInstances(&model.BatchUnprotectScalingInstancesRequest{
				ScalingGroupId: group, Body: &model.BatchUnprotectInstancesOption{
					InstancesId: option.InstancesId, Action: model.GetBatchUnprotectInstancesOptionActionEnum().UNPROTECT,
				},
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) deleteJournal(ctx context.Context, id string) error {
	return b.try(deleteTags, func() error {
		_, err := b.client.AS(ctx).DeleteScalingTagInfo(&model.DeleteScalingTagInfoRequest{
			ResourceId: id, ResourceType: model.GetDeleteScalingTagInfoRequestResourceTypeEnum().SCALING_GROUP_TAG,
			Body: &model.DeleteTagsOption{Action: model.GetDeleteTagsOptionActionEnum().DELETE, Tags: []model.TagsSingleValue{{Key: journalTag}}},
		})
		return err
	})
}
