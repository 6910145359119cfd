package iamcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// groupsPerCall is the most names that DescribeAutoScalingGroups takes.
const groupsPerCall = 100

// batch is groups that the role's policies can tell apart only by their ARNs.
type batch struct {
	context []iamtypes.ContextEntry
	arns    []string
}

type simulator struct {
	Options
	client  *iam.Client
	results map[string]*Result
	// names maps a group's ARN to its name.
	names map[string]string
}

func simulate(ctx context.Context, opts Options, wanted []action) ([]Result, error) {
	s := simulator{Options: opts, client: iam.NewFromConfig(opts.Clients.Config), results: map[string]*Result{}, names: map[string]string{}}
	results, byScope := make([]Result, len(wanted)), map[scope][]string{}
	for i, a := range wanted {
		results[i] = Result{Action: a.name, Status: Unchecked, Why: seenInUse}
		s.results[a.name], byScope[a.scope] = &results[i], append(byScope[a.scope], a.name)
	}
	if err := s.ask(ctx, byScope[anywhere], batch{}); err != nil {
		return nil, err
	}
	if len(opts.Groups) == 0 {
		return results, nil
	}
	via := iamtypes.ContextEntry{ContextKeyName: new("aws:ViaAWSService"), ContextKeyType: iamtypes.ContextKeyTypeEnumBoolean, ContextKeyValues: []string{"true"}}
	if err := s.ask(ctx, byScope[throughAWS], batch{context: []iamtypes.ContextEntry{via}}); err != nil {
		return nil, err
	}
	batches, err := s.batches(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if err := s.ask(ctx, byScope[onGroups], b); err != nil {
			return nil, err
		}
	}
	for _, r := range results {
		slices.Sort(r.Groups)
	}
	return results, nil
}

func entry(name, value string) iamtypes.ContextEntry {
	return iamtypes.ContextEntry{ContextKeyName: &name, ContextKeyType: iamtypes.ContextKeyTypeEnumString, ContextKeyValues: []string{value}}
}

// batches sorts the groups by the tags that the policies look at, as the simulator reads no tags by itself.
func (s simulator) batches(ctx context.Context) ([]batch, error) {
	keys, err := s.client.GetContextKeysForPrincipalPolicy(ctx, &iam.GetContextKeysForPrincipalPolicyInput{PolicySourceArn: &s.Role})
	if err != nil {
		return nil, err
	}
	ownTags := entry("aws:TagKeys", "plimsoll/probe")
	ownTags.ContextKeyType = iamtypes.ContextKeyTypeEnumStringList
	alike := map[string]batch{}
	for names := range slices.Chunk(s.Groups, groupsPerCall) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(s.Clients.AutoScaling,
			&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names, MaxRecords: new(int32(groupsPerCall))})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, group := range page.AutoScalingGroups {
				entries, id := []iamtypes.ContextEntry{ownTags}, ""
				for _, key := range slices.Compact(slices.Sorted(slices.Values(keys.ContextKeyNames))) {
					for _, tag := range group.Tags {
						if name, found := tagOf(key); found && strings.EqualFold(name, aws.ToString(tag.Key)) {
							entries, id = append(entries, entry(key, aws.ToString(tag.Value))), id+fmt.Sprintf("%q%q", key, aws.ToString(tag.Value))
						}
					}
				}
				arn := aws.ToString(group.AutoScalingGroupARN)
				alike[id], s.names[arn] = batch{entries, append(alike[id].arns, arn)}, aws.ToString(group.AutoScalingGroupName)
			}
		}
	}
	var batches []batch
	for _, id := range slices.Sorted(maps.Keys(alike)) {
		for arns := range slices.Chunk(alike[id].arns, groupsPerCall) {
			batches = append(batches, batch{alike[id].context, arns})
		}
	}
	return batches, nil
}

func tagOf(contextKey string) (name string, found bool) {
	_, name, found = strings.Cut(strings.ToLower(contextKey), ":resourcetag/")
	return name, found
}

func (s simulator) ask(ctx context.Context, names []string, b batch) error {
	pages := iam.NewSimulatePrincipalPolicyPaginator(s.client, &iam.SimulatePrincipalPolicyInput{
		PolicySourceArn: &s.Role, ActionNames: names, ResourceArns: b.arns, MaxItems: new(int32(1000)),
		ContextEntries: append(slices.Clip(b.context), entry("aws:RequestedRegion", s.Clients.Region)),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, e := range page.EvaluationResults {
			if len(e.ResourceSpecificResults) == 0 {
				s.note(e.EvalActionName, e.EvalResourceName, e.EvalDecision, e.MissingContextValues)
			}
			for _, one := range e.ResourceSpecificResults {
				s.note(e.EvalActionName, one.EvalResourceName, one.EvalResourceDecision, one.MissingContextValues)
			}
		}
	}
	return nil
}

// note takes in one decision. Of several on one action, the worst counts.
func (s simulator) note(action, resource *string, decision iamtypes.PolicyEvaluationDecisionType, missing []string) {
	r := s.results[aws.ToString(action)]
	// A tag that is missing from the request is missing from the group, and aws:ViaAWSService is false unless given.
	missing = slices.DeleteFunc(missing, func(key string) bool {
		_, isTag := tagOf(key)
		return isTag || strings.EqualFold(key, "aws:ViaAWSService") || strings.EqualFold(key, "aws:TagKeys")
	})
	switch {
	case r == nil:
	case decision == iamtypes.PolicyEvaluationDecisionTypeAllowed:
		if r.Why == seenInUse {
			r.Status, r.Why = Allowed, ""
		}
	case len(missing) == 0:
		r.Status, r.Why = Denied, ""
		if name, found := s.names[aws.ToString(resource)]; found {
			r.Groups = append(r.Groups, name)
		}
	case r.Status != Denied:
		r.Status, r.Why = Unchecked, "the policy depends on "+strings.Join(missing, ", ")
	}
}
