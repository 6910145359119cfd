package ocean

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// lifecycleLabel is on every Ocean node. Only "od" may be selected.
const lifecycleLabel = "spotinst.io/node-lifecycle"

// description is what a launch spec launches.
type description struct {
	describe.Description
	revision string
	noLaunch string
}

// describe resolves what each launch spec inherits, and has the result described like an Auto Scaling group.
func (b *Backend) describe(ctx context.Context, r *reading, specs []launchSpec, zones map[string]string) []description {
	descriptions, groups := make([]description, len(specs)), make([]describe.Inline, len(specs))
	running := map[string][]string{}
	for _, n := range r.nodes {
		if n.InstanceType != "" {
			running[n.LaunchSpecID] = append(running[n.LaunchSpecID], n.InstanceType)
		}
	}
	for i := range specs {
		spec, d := &specs[i], &descriptions[i]
		groups[i], d.revision = b.inline(&r.config, spec)
		groups[i].SeenZones = strings.Fields(zones[spec.ID])
		d.Findings = reconcile(&groups[i], &r.config, spec)

		var err error
		if groups[i].Types, err = b.allowedTypes(ctx, &r.config, spec); err != nil {
			d.unsized(spec.ID, err)
			// The types that run are enough to price them and scale them down.
			groups[i].Types = slices.Compact(slices.Sorted(slices.Values(running[spec.ID])))
		}
	}
	for i, found := range b.describer.DescribeInline(ctx, groups) {
		d := &descriptions[i]
		found.Findings = append(found.Findings, d.Findings...)
		if d.Description = found; found.Spec == nil {
			d.noLaunch = cmp.Or(d.noLaunch, "none of its instance types is usable")
			continue
		}
		d.Spec.Revision = d.revision
		applyStrategy(d.Purchase, r.config.Strategy, specs[i].Strategy)
		if d.Purchase.SpotPercent == 0 {
			d.Spec.Labels = map[string]string{lifecycleLabel: "od"}
		}
	}
	return descriptions
}

// unsized stops a group from growing when a pod cannot count on the size of its next node.
func (d *description) unsized(group string, err error) {
	remedy := "give the launch spec instanceTypes of one size, or filters that some types pass"
	d.noLaunch = err.Error()
	if failed, ok := errors.AsType[*callError](err); ok {
		d.noLaunch, remedy = "Spot does not say which instance types it allows", remedy+"; or let the token call "+failed.request
	}
	d.Findings = append(d.Findings, finding.Finding{
		Group: group, Code: describe.CodeUnknownType, Severity: finding.Error, Cause: "the group is passed over, as " + d.noLaunch, Remedy: remedy,
	})
}

// inherit takes an empty list, like a null one, to mean the cluster's.
func inherit[T any](own, cluster []T) []T {
	if len(own) > 0 {
		return own
	}
	return cluster
}

func (s *launchSpec) startupTaints(c *clusterConfig) []taint {
	return inherit(s.StartupTaints, c.Compute.LaunchSpecification.StartupTaints)
}

// tagsOf lays a launch spec's tags over its cluster's.
func tagsOf(c *clusterConfig, spec *launchSpec) map[string]string {
	merged := map[string]string{}
	for _, tag := range slices.Concat(c.Compute.LaunchSpecification.Tags, spec.Tags) {
		merged[tag.TagKey] = tag.TagValue
	}
	return merged
}

// inline leaves out the types. The revision digests what makes an existing node unlike a new one.
func (b *Backend) inline(c *clusterConfig, spec *launchSpec) (_ describe.Inline, revision string) {
	base := &c.Compute.LaunchSpecification.launchSettings
	userData := cmp.Or(spec.UserData, base.UserData)
	g := describe.Inline{
		Name: spec.ID, Tags: tagsOf(c, spec), Boot: b.describer.ParseUserData(userData),
		Disks: inherit(spec.disks(), base.disks()), KubeletDevice: spec.EphemeralStorage.DeviceName,
		Subnets: slices.Sorted(slices.Values(inherit(spec.SubnetIDs, c.Compute.SubnetIDs))),
	}
	for _, image := range spec.Images {
		g.ImageIDs = append(g.ImageIDs, image.ID)
	}
	if id := cmp.Or(spec.ImageID, base.ImageID); len(g.ImageIDs) == 0 && id != "" {
		g.ImageIDs = []string{id}
	}
	// Plain data always marshals.
	settings, _ := json.Marshal(describe.Inline{ImageIDs: g.ImageIDs, Disks: g.Disks, Subnets: g.Subnets})
	sum := sha256.Sum256(append(settings, userData...))
	return g, hex.EncodeToString(sum[:8])
}

func (s *launchSettings) disks() (disks []describe.Disk) {
	if s.RootVolumeSize > 0 {
		disks = append(disks, describe.Disk{Volume: &pricing.Volume{GiB: int64(s.RootVolumeSize)}})
	}
	for _, m := range s.BlockDeviceMappings {
		disk := describe.Disk{Device: m.DeviceName}
		if ebs := m.EBS; ebs != nil {
			disk.GiBPerCPU = int64(ebs.DynamicVolumeSize.SizePerResourceUnit)
			disk.Volume = &pricing.Volume{
				Type: strings.ToLower(ebs.VolumeType), GiB: int64(cmp.Or(ebs.VolumeSize, ebs.DynamicVolumeSize.BaseSize)),
				IOPS: int64(ebs.IOPS), ThroughputMiBs: int64(ebs.Throughput),
			}
		}
		disks = append(disks, disk)
	}
	return disks
}

// reconcile compares the labels and taints that a launch spec declares with those that its user data sets, which
// alone reach the node. A declared label is believed only where the user data cannot be read. A declared taint is
// always kept, so that the group is bought only for the pods that it is meant for.
func reconcile(g *describe.Inline, c *clusterConfig, spec *launchSpec) (findings []finding.Finding) {
	boot := &g.Boot
	hidden := func(setting userdata.Setting) bool {
		return boot.Family == userdata.Unknown || boot.Family == userdata.KOps ||
			slices.ContainsFunc([]userdata.Setting{userdata.Everything, userdata.KubeletFlags, setting}, boot.Lacks)
	}
	report := func(code finding.Code, kind string, keys []string) {
		if slices.Sort(keys); len(keys) > 0 {
			findings = append(findings, finding.Finding{
				Group: spec.ID, Code: code, Severity: finding.Warning,
				Cause:  "the launch spec declares the " + kind + " " + strings.Join(keys, ", ") + ", which its user data does not set as declared",
				Remedy: "pass them to the kubelet in the user data too, as Ocean does not put them on nodes",
			})
		}
	}

	var missing []string
	labels := map[string]string{}
	for _, label := range spec.Labels {
		value, set := boot.Labels[label.Key]
		tagged, isTagged := g.Tags[tags.LabelPrefix+label.Key]
		switch {
		case set && value == label.Value, isTagged && tagged == label.Value:
		case !set && hidden(userdata.NodeLabels):
			labels[label.Key] = label.Value
		default:
			missing = append(missing, label.Key)
		}
	}
	maps.Copy(labels, boot.Labels)
	boot.Labels = labels
	report("label-not-set", "labels", missing)

	missing, boot.Taints = nil, slices.Clone(boot.Taints)
	for _, declared := range spec.Taints {
		if t := (apiv1.Taint{Key: declared.Key, Value: declared.Value, Effect: declared.Effect}); !slices.Contains(boot.Taints, t) {
			// Where both have the key, the later one wins.
			boot.Taints = slices.Insert(boot.Taints, 0, t)
			if !hidden(userdata.NodeTaints) {
				missing = append(missing, t.Key)
			}
		}
	}
	report("taint-not-set", "taints", missing)

	for _, startup := range spec.startupTaints(c) {
		boot.Taints = slices.DeleteFunc(boot.Taints, func(t apiv1.Taint) bool { return t.Key == startup.Key })
	}
	return findings
}

// applyStrategy fills in Ocean's defaults for what neither level sets.
func applyStrategy(p *pricing.Purchase, cluster, own strategy) {
	p.SpotPercent = min(max(int(ptr.Deref(cmp.Or(own.SpotPercentage, cluster.SpotPercentage), 100)), 0), 100)
	p.FallsBack = ptr.Deref(cluster.FallbackToOD, true)
	p.BeforeSpot = pricing.Commitments{
		Reserved: ptr.Deref(cmp.Or(own.UtilizeReservedInstances, cluster.UtilizeReservedInstances), true),
		Plans:    ptr.Deref(cmp.Or(own.UtilizeCommitments, cluster.UtilizeCommitments), false),
	}
	// Ocean does not say how it picks. Only "cheapest" promises to go by price alone.
	p.OnDemandStrategy, p.SpotStrategy = pricing.CheapAndDeep, pricing.CheapAndDeep
	if cmp.Or(own.Orientation.AvailabilityVsCost, cluster.ClusterOrientation.AvailabilityVsCost) == "cheapest" {
		p.OnDemandStrategy, p.SpotStrategy = pricing.Cheapest, pricing.Cheapest
	}
}
