package describe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// caches has one cache for each kind of call.
type caches struct {
	templates      *cache[templateVersion, launch]
	versions       *cache[string, map[string]int64]
	configurations *cache[string, launch]
	images         *cache[string, image]
	matches        *cache[requirementsQuery, []string]
	machines       *cache[string, templates.Machine]
	nodegroups     *cache[nodegroupName, nodegroup]
	zones          *cache[struct{}, map[string]string]
	subnets        *cache[string, templates.Zone]
}

// reader makes the calls behind the caches.
type reader struct {
	*awsclient.Clients
	boots boots
}

func newCaches(r reader) caches {
	return caches{
		templates:      newSingleCache("ec2:DescribeLaunchTemplateVersions", r.template),
		configurations: newCache("autoscaling:DescribeLaunchConfigurations", 50, r.configurations),
		images:         newCache("ec2:DescribeImages", 100, r.images),
		matches:        newSingleCache("ec2:GetInstanceTypesFromInstanceRequirements", r.matches),
		machines:       newCache("ec2:DescribeInstanceTypes", 100, r.machines),
		nodegroups:     newSingleCache("eks:DescribeNodegroup", r.nodegroup),
		// These name no action, since a refusal of any is reported elsewhere.
		versions: newSingleCache("", r.versions),
		zones:    newSingleCache("", r.zones),
		subnets:  newCache("", 100, r.subnets),
	}
}

func (c caches) all() []loader {
	return []loader{c.versions, c.templates, c.configurations, c.images, c.matches, c.machines, c.nodegroups, c.zones, c.subnets}
}

func (r reader) machines(ctx context.Context, names []string) (map[string]answer[templates.Machine], error) {
	fetched, err := catalogue.Fetch(ctx, r.EC2, names...)
	if err != nil {
		return nil, err
	}
	machines := map[string]answer[templates.Machine]{}
	for _, name := range names {
		if m, ok := fetched.Lookup(name); ok {
			machines[name] = answer[templates.Machine]{value: m, lifetime: lasting}
		}
	}
	return machines, nil
}

var describeZones = awsclient.Action{
	Name: "ec2:DescribeAvailabilityZones",
	Buys: "the topology.k8s.aws/zone-id label for zones in which no instance runs",
}

// zones maps zone names to IDs.
func (r reader) zones(ctx context.Context, _ struct{}) (answer[map[string]string], error) {
	ids := map[string]string{}
	err := r.Optional.Try(describeZones, func() error {
		out, err := r.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{AllAvailabilityZones: aws.Bool(true)})
		for _, zone := range orZero(out).AvailabilityZones {
			ids[aws.ToString(zone.ZoneName)] = aws.ToString(zone.ZoneId)
		}
		return err
	})
	return answer[map[string]string]{value: ids, lifetime: lasting}, err
}
