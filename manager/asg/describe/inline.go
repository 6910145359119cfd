package describe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// Inline is a group of EC2 instances whose launch settings are kept by another service than Auto Scaling.
type Inline struct {
	Name  string
	Tags  map[string]string
	Types []string
	// ImageIDs has at most one image for each architecture. A type that none of them suits does not launch.
	ImageIDs []string
	// Boot is from ParseUserData.
	Boot  userdata.Settings
	Disks []Disk
	// KubeletDevice holds the kubelet's directory. Empty means the root device.
	KubeletDevice string
	Subnets       []string
	// SeenZones are where instances of these subnets have run. They stand in for subnets that cannot be read.
	SeenZones []string
}

// Disk is an EBS volume that is laid over those of the image.
type Disk struct {
	// Device is empty for the root device.
	Device string
	// Volume is nil to take the image's device away.
	Volume *pricing.Volume
	// GiBPerCPU adds to Volume's size.
	GiBPerCPU int64
}

// DescribeInline is Describe for such groups, in their order. It leaves Spec.Revision and the markets and strategies
// of Purchase to the caller. Since the caller may have no AWS credentials, it waits for no answer: without an image
// or a subnet, the template promises less.
func (d *Describer) DescribeInline(ctx context.Context, groups []Inline) []Description {
	described := make([]Description, len(groups))
	d.rounds(ctx, func() {
		for i := range groups {
			described[i] = d.describeInline(&groups[i])
		}
	})
	return described
}

func (d *Describer) describeInline(g *Inline) Description {
	b := &draft{subject: subject{name: g.Name}, d: d}
	images := b.inlineImages(g.ImageIDs)
	var options []option
	for _, name := range g.Types {
		machine, known := b.machine(name)
		i := slices.IndexFunc(images, func(img image) bool { return !known || img.suits(machine) })
		if i < 0 {
			continue
		}
		o := option{launch: launch{boot: g.Boot}, image: images[i].Image, types: []string{name}}
		o.disks = g.disks(cmp.Or(o.image.RootDevice, usualRoot(cmp.Or(o.image.Family, g.Boot.Family))), machine).over(images[i].disks)
		if g.KubeletDevice != "" {
			o.image.RootDevice = devicePath(g.KubeletDevice)
		}
		options = append(options, o)
	}
	if len(options) == 0 && len(g.Types) > 0 {
		b.report(CodeUnknownType, finding.Error, "no instance type of the group has the architecture of its image",
			"change the types or the image")
	}

	spec := &templates.Spec{
		Group: g.Name, Region: d.opts.Clients.Region, Zones: b.subnetZones(g), Candidates: b.candidates(options), Tags: g.Tags,
	}
	described := Description{Findings: finding.Sorted(b.findings)}
	if len(spec.Candidates) > 0 {
		described.Spec, described.Purchase = spec, basePurchase(options[0], spec)
	}
	return described
}

// inlineImages has an image of which only the ID is known for each that cannot be read, and is never empty.
func (b *draft) inlineImages(ids []string) []image {
	images := make([]image, max(len(ids), 1))
	for i, id := range ids {
		e := b.d.caches.images.get(id, quiet)
		images[i] = e.value
		images[i].ID = id
		if !e.known && e.err != nil && !e.denied() {
			b.report(CodeUnreadable, finding.Warning,
				"image "+id+" cannot be read ("+awsclient.Reason(e.err)+"), so the template rests on the user data and the listed types",
				"check the image ID, and give the autoscaler AWS credentials that allow ec2:DescribeImages")
		}
	}
	return images
}

func (img image) suits(m templates.Machine) bool {
	return img.architecture == "" || strings.HasPrefix(img.architecture, "arm64") == (m.Arch == "arm64")
}

func (g *Inline) disks(root string, m templates.Machine) disks {
	own := disks{}
	for _, disk := range g.Disks {
		device := devicePath(cmp.Or(disk.Device, root))
		if own[device] = nil; disk.Volume != nil {
			own[device] = new(*disk.Volume)
			own[device].GiB += disk.GiBPerCPU * m.CPUs
		}
	}
	return own
}

// subnetZones gives all of a group's zones or none, since a part would promise a pod a zone that it may not get.
func (b *draft) subnetZones(g *Inline) []templates.Zone {
	ids, complete := map[string]string{}, true
	for _, subnet := range g.Subnets {
		e := b.d.caches.subnets.get(subnet, quiet)
		ids[e.value.Name], complete = e.value.ID, complete && e.known
	}
	if !complete {
		clear(ids)
		for _, zone := range g.SeenZones {
			ids[zone] = ""
		}
		if len(ids) != len(g.Subnets) {
			b.report(CodeUnknownZones, finding.Warning,
				"the zones of the group's subnets are unknown, so it cannot grow from zero for a pod that needs a zone",
				"check the subnet IDs, and give the autoscaler AWS credentials that allow "+describeSubnets.Name)
			return nil
		}
	}
	var zones []templates.Zone
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		zones = append(zones, templates.Zone{Name: name, ID: ids[name]})
	}
	return zones
}

var describeSubnets = awsclient.Action{Name: "ec2:DescribeSubnets", Buys: "the zones of groups that name only subnets"}

func (r reader) subnets(ctx context.Context, ids []string) (map[string]answer[templates.Zone], error) {
	found := map[string]answer[templates.Zone]{}
	err := r.Optional.Try(describeSubnets, func() error {
		out, err := r.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: []ec2types.Filter{{Name: aws.String("subnet-id"), Values: ids}}})
		for _, subnet := range orZero(out).Subnets {
			zone := templates.Zone{Name: aws.ToString(subnet.AvailabilityZone), ID: aws.ToString(subnet.AvailabilityZoneId)}
			found[aws.ToString(subnet.SubnetId)] = answer[templates.Zone]{value: zone, lifetime: lasting}
		}
		return err
	})
	return found, err
}
