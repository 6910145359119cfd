package dryrun

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// The findings that come of comparing templates with nodes.
const (
	CodeTemplateTooGood finding.Code = "template-promises-more"
	CodeTemplateTooPoor finding.Code = "template-promises-less"
	CodeOtherCluster    finding.Code = "groups-not-in-cluster"
)

const (
	// overPromise and underPromise are how far a template's amount may be from the least of its nodes'.
	overPromise  = 1.01
	underPromise = 0.85
)

// Review is what is wrong with a world.
type Review struct {
	Findings []finding.Finding
	// Compared counts the groups that have a node to hold their template against.
	Compared int
}

// Review returns the autoscaler's own findings, and holds each template against its group's nodes. It takes the
// template as it is after a restart with the group empty, which is when a mistake in it strands pods.
func (w World) Review(ctx context.Context) (Review, error) {
	live, err := w.WithOnlyNodes().Start(ctx)
	if err != nil {
		return Review{}, err
	}
	defer live.Close()
	review := Review{Findings: live.Provider.Findings()}
	if w.Objects == nil {
		return review, nil
	}
	members := map[string][]*apiv1.Node{}
	for _, node := range w.Objects.Nodes() {
		view, instance := live.Provider.Snapshot().Lookup(node.Spec.ProviderID)
		if view != nil && !instance.Outdated && instance.State != manager.Deleting && kubeutil.IsNodeReadyAndSchedulable(node) {
			members[view.ID] = append(members[view.ID], node)
		}
	}
	empty := w
	empty.Objects = objects.With(w.Objects, objects.Nodes, []*apiv1.Node{})
	bare, err := empty.WithOnlyNodes().Start(ctx)
	if err != nil {
		return Review{}, err
	}
	defer bare.Close()
	for _, view := range bare.Provider.Snapshot().Groups() {
		if planned, nodes := bare.Template(view.ID), members[view.ID]; planned != nil && len(nodes) > 0 {
			review.Compared++
			d := drift{view: view, nodes: nodes}
			d.compareAmounts()
			d.compareLabels()
			// These have been cleared of the taints that come and go.
			d.compareTaints(planned.Node().Spec.Taints, live.Template(view.ID).Node().Spec.Taints)
			review.Findings = append(review.Findings, d.findings...)
		}
	}
	if w.Strangers() {
		review.Findings = append(review.Findings, finding.Finding{
			Code: CodeOtherCluster, Severity: finding.Error,
			Cause:  "the groups have machines, and none is a node of this cluster, so the autoscaler would remove them all",
			Remedy: "check --context, the account, and the names or tags that select the groups",
		})
	}
	review.Findings = finding.Sorted(review.Findings)
	return review, nil
}

// Strangers reports whether the groups have running machines, and none of them is a node.
func (w World) Strangers() bool {
	running := func(g manager.Group) bool {
		return slices.ContainsFunc(g.Instances, func(i manager.Instance) bool { return i.State == manager.Running })
	}
	return w.Objects != nil && slices.ContainsFunc(w.Groups, running) && !slices.ContainsFunc(w.WithOnlyNodes().Groups, running)
}

// drift is the differences between one template and its nodes.
type drift struct {
	view     *manager.View
	nodes    []*apiv1.Node
	findings []finding.Finding
}

func (d *drift) tooGood(severity finding.Severity, what, remedy string) {
	d.findings = append(d.findings, finding.Finding{
		Group: d.view.ID, Code: CodeTemplateTooGood, Severity: severity,
		Cause: what + ", so from zero a node may be bought for a pod that cannot run on it", Remedy: remedy,
	})
}

func (d *drift) tooPoor(what, remedy string) {
	d.findings = append(d.findings, finding.Finding{
		Group: d.view.ID, Code: CodeTemplateTooPoor, Severity: finding.Warning,
		Cause: what + ", so from zero the group may be passed over for a pod that it could run", Remedy: remedy,
	})
}

func (d *drift) compareAmounts() {
	template := d.view.Template
	names := sets.KeySet(template.Node.Status.Allocatable).Union(sets.KeySet(d.nodes[0].Status.Allocatable))
	for _, name := range sets.List(names) {
		amount := func(node *apiv1.Node) int64 { return valueOf(node.Status.Allocatable, name) }
		planned, least, most := amount(template.Node), amount(d.nodes[0]), int64(0)
		for _, node := range d.nodes {
			least, most = min(least, amount(node)), max(most, amount(node))
		}
		// One broken device says nothing about the next node.
		if strings.Contains(string(name), "/") {
			least = most
		}
		what := fmt.Sprintf("the template has %s of %s, and the nodes have %s", inUnits(name, planned), name, inUnits(name, least))
		remedy := fmt.Sprintf("set the tag %s%s to %s", tags.ResourcePrefix, name, inUnits(name, least))
		switch {
		case float64(planned) > overPromise*float64(least) && template.Sources[name] == templates.Tag:
			// The tag outlasts what nodes show.
			d.tooGood(finding.Error, what, "remove the tag "+tags.ResourcePrefix+string(name))
		case float64(planned) > overPromise*float64(least):
			d.tooGood(finding.Warning, what, remedy)
		case float64(planned) < underPromise*float64(least) && !template.Mixed && !isSystems(string(name)):
			d.tooPoor(what, remedy)
		}
	}
}

func (d *drift) compareLabels() {
	planned, shared := d.view.Template.Node.Labels, maps.Clone(d.nodes[0].Labels)
	for _, node := range d.nodes {
		maps.DeleteFunc(shared, func(key, value string) bool { return node.Labels[key] != value })
	}
	var absent, unknown []string
	for key, value := range planned {
		has := func(node *apiv1.Node) bool { return node.Labels[key] == value }
		if !isSystems(key) && !slices.ContainsFunc(d.nodes, has) {
			absent = append(absent, key+"="+value)
		}
	}
	for key, value := range shared {
		if _, known := planned[key]; !known && !isSystems(key) && !slices.Contains(d.view.Template.VaryingLabels, key) {
			unknown = append(unknown, key+"="+value)
		}
	}
	if len(absent) > 0 {
		d.tooGood(finding.Error, "no node has the template's label "+listed(absent),
			"pass it to the kubelet, or remove its tag under "+tags.LabelPrefix)
	}
	if len(unknown) > 0 {
		d.tooPoor("the template lacks the nodes' label "+listed(unknown), "if pods select it, add it as a tag under "+tags.LabelPrefix)
	}
}

func (d *drift) compareTaints(planned, seen []apiv1.Taint) {
	only := func(these, those []apiv1.Taint) (names []string) {
		for _, taint := range these {
			same := func(other apiv1.Taint) bool { return other.ToString() == taint.ToString() }
			if taint.Effect != apiv1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(those, same) {
				names = append(names, taint.ToString())
			}
		}
		return names
	}
	if missing := only(seen, planned); len(missing) > 0 {
		d.tooGood(finding.Error, "the template lacks the nodes' taint "+listed(missing), "add it as a tag under "+tags.TaintPrefix)
	}
	if extra := only(planned, seen); len(extra) > 0 {
		d.tooPoor("the nodes lack the template's taint "+listed(extra),
			"pass it to the kubelet or remove its tag, or name it in --startup-taint if it is lifted once a node runs")
	}
}

func listed(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ", ") }

// systemDomains end the prefixes of the labels and resources that Kubernetes, a cloud or an agent adds by itself.
var systemDomains = []string{
	"kubernetes.io", "k8s.io", "k8s.aws", "aws.com", "amazonaws.com", "eksctl.io", "spotinst.io", "nvidia.com",
	"cloud.google.com", "gke.io", "cloud.com", "huaweicloud.com",
}

func isSystems(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	return strings.HasPrefix(key, apiv1.ResourceAttachableVolumesPrefix) ||
		found && slices.ContainsFunc(systemDomains, func(domain string) bool { return strings.HasSuffix(prefix, domain) })
}
