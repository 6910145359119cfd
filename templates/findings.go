package templates

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// The findings of this package. Wrong tags give tags.CodeInvalid.
const (
	CodeNoTemplate     finding.Code = "no-template"
	CodeUserData       finding.Code = "user-data-unreadable"
	CodeUnevenTypes    finding.Code = "uneven-instance-types"
	CodeTagTooHigh     finding.Code = "tag-exceeds-node"
	CodeTagIneffective finding.Code = "tag-has-no-effect"
	CodeNoRoom         finding.Code = "nothing-allocatable"
)

func (g *group) warning(code finding.Code, cause, remedy string) finding.Finding {
	return finding.Finding{Group: g.Group, Code: code, Severity: finding.Warning, Cause: cause, Remedy: remedy}
}

// unusable says why no node can be built.
func (g *group) unusable() (finding.Finding, bool) {
	problem := finding.Finding{
		Group: g.Group, Code: CodeNoTemplate, Severity: finding.Error,
		Cause:  "no machine type is known for the group, so it cannot grow from zero",
		Remedy: "check that its launch configuration names types that exist in its region",
	}
	for i := range g.Candidates {
		if machine := &g.Candidates[i].Machine; machine.CPUs <= 0 || machine.MemoryMiB <= 0 {
			problem.Cause = fmt.Sprintf("the size of the machine type %q is unknown, so the group cannot grow from zero", machine.Name)
			return problem, true
		}
	}
	return problem, len(g.Candidates) == 0
}

// review looks at a template before its resource tags are applied.
func (g *group) review(members []*member, shared *common) []finding.Finding {
	findings := g.unevenTypes(members)
	for _, m := range members {
		findings = append(findings, g.reviewBoot(m)...)
	}
	for name, allocatable := range shared.allocatable {
		tagged, isTagged := g.tags.Resources[name]
		switch {
		case isTagged && shared.sources[name] == Learned && slices.Contains(reservable, name) && tagged.Cmp(allocatable) > 0:
			findings = append(findings, g.warning(CodeTagTooHigh,
				fmt.Sprintf("the tag %s%s promises %s, which is more than real nodes have allocatable", tags.ResourcePrefix, name, tagged.String()),
				"remove the tag, or nodes will be bought for pods that do not fit them"))
		case !isTagged && allocatable.IsZero():
			findings = append(findings, g.warning(CodeNoRoom,
				fmt.Sprintf("the kubelet's reservations leave no %s for pods", name),
				"use a larger machine or disk, or reserve less; on Bottlerocket the memory reserve grows with max-pods"))
		}
	}
	return findings
}

func (g *group) reviewBoot(m *member) (findings []finding.Finding) {
	gaps := m.Boot.Gaps
	_, computed := g.expressions.evaluate(m.Boot.MaxPodsExpression, &m.Machine)
	if m.Boot.MaxPodsExpression != "" && !computed {
		gaps = append(slices.Clone(gaps), userdata.Gap{Setting: userdata.MaxPodsExpression, Reason: userdata.Invalid})
	}
	for _, gap := range gaps {
		if remedy, settled := g.remedy(m, gap.Setting); !settled {
			findings = append(findings, g.warning(CodeUserData,
				fmt.Sprintf("%s cannot be read from the user data: %s", gap.Setting, gap.Reason),
				"write it in the user data as a plain, valid value, or state the result in "+remedy))
		}
	}
	if g.networkTagged() && m.isEKSLinux() && m.Boot.MaxPods == 0 && !computed && !m.Boot.NoENILimit && !g.followsNetwork(m) {
		findings = append(findings, g.warning(CodeTagIneffective,
			"a tag names a mode of the VPC CNI, but the user data leaves the pod limit at the image's default, which ignores the mode",
			"set max-pods in the user data"))
	}
	return findings
}

// remedy names the tags that stand in for a setting, and reports whether they or a real node already do.
func (g *group) remedy(m *member, setting userdata.Setting) (string, bool) {
	known := func(names ...apiv1.ResourceName) bool {
		return !slices.ContainsFunc(names, func(name apiv1.ResourceName) bool {
			_, tagged := g.tags.Resources[name]
			return !tagged && m.sources[name] != Learned
		})
	}
	switch setting {
	case userdata.NodeLabels:
		return "tags " + tags.LabelPrefix + "<name>", g.hasTag(tags.LabelPrefix)
	case userdata.NodeTaints:
		return "tags " + tags.TaintPrefix + "<key>", g.hasTag(tags.TaintPrefix)
	case userdata.MaxPods, userdata.PodsPerCore, userdata.MaxPodsExpression:
		return "the tag " + tags.ResourcePrefix + "pods", known(apiv1.ResourcePods)
	case userdata.LocalDisks:
		return "the tag " + tags.ResourcePrefix + "ephemeral-storage", known(apiv1.ResourceEphemeralStorage)
	case userdata.Everything, userdata.KubeletFlags:
		return "label, taint and resources tags under " + tags.Prefix,
			known(apiv1.ResourceCPU, apiv1.ResourceMemory) && (g.hasTag(tags.LabelPrefix) || g.hasTag(tags.TaintPrefix))
	}
	return "the tags " + tags.ResourcePrefix + "cpu and " + tags.ResourcePrefix + "memory", known(apiv1.ResourceCPU, apiv1.ResourceMemory)
}

func (g *group) hasTag(prefix string) bool {
	for key := range g.Tags {
		if strings.Contains(key, prefix) {
			return true
		}
	}
	return false
}

// unevenTypes warns when one type is half as large again as another.
func (g *group) unevenTypes(members []*member) []finding.Finding {
	for _, size := range []func(*member) int64{(*member).cpus, func(m *member) int64 { return m.Machine.MemoryMiB }} {
		bySize := func(a, b *member) int {
			return cmp.Or(cmp.Compare(size(a), size(b)), cmp.Compare(a.Machine.Name, b.Machine.Name))
		}
		if small, large := slices.MinFunc(members, bySize), slices.MaxFunc(members, bySize); 2*size(large) >= 3*size(small) {
			return []finding.Finding{g.warning(CodeUnevenTypes,
				fmt.Sprintf("the group may launch both %s and %s, and only the smaller can be counted on", small.Machine.Name, large.Machine.Name),
				"keep types of one size in a group, and give each size a group of its own")}
		}
	}
	return nil
}
