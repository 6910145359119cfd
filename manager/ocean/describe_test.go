package ocean_test

import (
	"encoding/base64"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"
	apiv1 "k8s.io/api/core/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func templateOf(g manager.Group) *apiv1.Node {
	return templates.NewBuilder(templates.Options{}).Build(g.Spec).Node
}

func typesOf(g manager.Group) (names []string) {
	for _, c := range g.Spec.Candidates {
		names = append(names, c.Machine.Name)
	}
	return names
}

func TestTypes(t *testing.T) {
	whitelist := spot.InstanceTypes{Whitelist: []string{"m5.large", "m6g.large", "c5.large"}}
	for name, c := range map[string]struct {
		cluster spot.InstanceTypes
		spec    spot.LaunchSpec
		want    []string
	}{
		"its own, whatever it prefers":    {whitelist, spot.LaunchSpec{InstanceTypes: large, PreferredSpotTypes: []string{"c5.large"}}, large},
		"the whitelist, for its image":    {whitelist, spot.LaunchSpec{}, []string{"m5.large", "c5.large"}},
		"the whitelist, for an Arm image": {whitelist, spot.LaunchSpec{ImageID: new(awsemu.ImageAL2023ARM)}, []string{"m6g.large"}},
		"the whitelist, for two images": {
			whitelist, spot.LaunchSpec{Images: []*spot.Images{{ImageId: new(awsemu.ImageAL2023ARM)}, {ImageId: new(awsemu.ImageAL2023)}}}, whitelist.Whitelist,
		},
		"its own filters": {
			spec: spot.LaunchSpec{InstanceTypesFilters: &spot.InstanceTypesFilters{MaxVcpu: new(2), IncludeFamilies: []string{"m5", "m6i"}}},
			want: []string{"m5.large", "m6i.large"},
		},
		"the cluster's filters": {
			cluster: spot.InstanceTypes{Filters: &spot.Filters{MinVcpu: new(4), MaxVcpu: new(4), IncludeFamilies: []string{"r5"}}}, want: []string{"r5.xlarge"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, oceanemu.Quirks{}, func(s *scene) {
				s.editCluster(func(cluster *spot.Cluster) { cluster.Compute.InstanceTypes = &c.cluster })
				g := s.start(oceanemu.Spec{Edit: func(l *spot.LaunchSpec) {
					c.spec.ID, c.spec.OceanID = l.ID, l.OceanID
					*l = c.spec
				}})
				if got := typesOf(g); !slices.Equal(got, c.want) {
					s.Errorf("the types are %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestBlacklistIsAskedOfSpotOnceAndAgainWhenItChanges(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.aws.Deny("ec2:DescribeInstanceTypes")
		s.spot.AddSpec(oceanemu.Spec{ID: web})
		for calls, banned := range []string{"m5.large", "c5.large"} {
			s.editCluster(func(c *spot.Cluster) { c.Compute.InstanceTypes.Blacklist = []string{banned} })
			s.group()
			types := typesOf(s.group())
			if slices.Contains(types, banned) || !slices.Contains(types, "r5.large") || len(s.spot.Calls(oceanemu.ClusterTypes)) != calls+1 {
				s.Errorf("without %s: %d types after %v", banned, len(types), s.spot.Calls(oceanemu.ClusterTypes))
			}
		}
	})
}

func TestUnrestrictedLaunchSpecOnlyShrinks(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		if g := s.start(oceanemu.Spec{Size: 1}); g.NoLaunch == "" || g.ReadOnly != "" || len(g.Purchase.Types) != 1 {
			s.Errorf("listed %+v", g)
		}
		s.wantCodes("instance-type-unknown")
	})
}

func TestNodeOfATypeNoLongerAllowedIsOutdated(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large, Size: 1})
		s.spot.EditSpec(web, func(l *spot.LaunchSpec) { l.InstanceTypes = []string{"m5.xlarge"} })
		s.spot.Grow(web, 1)
		if instances := s.group().Instances; !instances[0].Outdated || instances[1].Outdated {
			s.Errorf("the instances are %+v", instances)
		}
	})
}

func TestDisks(t *testing.T) {
	mapping := func(ebs spot.EBS) []*spot.BlockDeviceMapping {
		return []*spot.BlockDeviceMapping{{DeviceName: new("/dev/xvda"), EBS: &ebs}}
	}
	dynamic := &spot.DynamicVolumeSize{BaseSize: new(30), SizePerResourceUnit: new(10), Resource: new("CPU")}
	for _, c := range []struct {
		cluster, own *int
		mappings     []*spot.BlockDeviceMapping
		want         int64
	}{
		{want: 20}, {cluster: new(40), want: 40}, {cluster: new(40), own: new(60), want: 60},
		{cluster: new(40), mappings: mapping(spot.EBS{VolumeSize: new(80)}), want: 80},
		{mappings: mapping(spot.EBS{DynamicVolumeSize: dynamic}), want: 50},
	} {
		play(t, oceanemu.Quirks{}, func(s *scene) {
			s.editCluster(func(cluster *spot.Cluster) { cluster.Compute.LaunchSpecification.RootVolumeSize = c.cluster })
			g := s.start(oceanemu.Spec{Types: large, Size: 1, Edit: func(l *spot.LaunchSpec) { l.RootVolumeSize, l.BlockDeviceMappings = c.own, c.mappings }})
			got := []int64{g.Spec.Candidates[0].Disks["/dev/xvda"], g.Purchase.Volumes[0].GiB, s.spot.Instances()[0].Disks["/dev/xvda"]}
			if !slices.Equal(got, []int64{c.want, c.want, c.want}) {
				s.Errorf("template, price and instance have %v GiB, want %d", got, c.want)
			}
		})
	}
}

func TestLabelsAndTaintsComeFromTheUserData(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.editCluster(func(c *spot.Cluster) {
			c.Compute.LaunchSpecification.StartupTaints = []*spot.StartupTaints{{Key: new("booting"), Effect: new("NoSchedule")}}
			c.Compute.LaunchSpecification.Tags = []*spot.Tag{{Key: new("k8s.io/cluster-autoscaler/node-template/label/tagged"), Value: new("yes")}}
		})
		s.start(oceanemu.Spec{
			Types: large, Zones: []string{"us-east-1c"}, OnDemand: true,
			Labels: map[string]string{"set": "yes"}, Taints: []string{"booting=:NoSchedule", "team=a:NoSchedule"},
		})
		if s.wantCodes(); !slices.Equal(s.group().StartupTaints, []string{"booting"}) {
			s.Errorf("the startup taints are %v", s.group().StartupTaints)
		}

		s.spot.EditSpec(web, func(l *spot.LaunchSpec) {
			l.Labels = append(l.Labels, &spot.Label{Key: new("declared"), Value: new("yes")})
			l.Taints = append(l.Taints, &spot.Taint{Key: new("declared"), Effect: new("NoExecute")})
		})
		s.wantCodes("label-not-set", "taint-not-set")
		node := templateOf(s.group())
		for key, want := range map[string]string{
			"set": "yes", "tagged": "yes", "declared": "", "spotinst.io/node-lifecycle": "od", apiv1.LabelTopologyZone: "us-east-1c",
		} {
			if node.Labels[key] != want {
				s.Errorf("label %s is %q, want %q", key, node.Labels[key], want)
			}
		}
		if diff := cmp.Diff([]apiv1.Taint{{Key: "declared", Effect: "NoExecute"}, {Key: "team", Value: "a", Effect: "NoSchedule"}}, node.Spec.Taints); diff != "" {
			s.Errorf("taints (-want +got):\n%s", diff)
		}

		s.spot.EditSpec(web, func(l *spot.LaunchSpec) {
			l.UserData = new(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\n/opt/join-cluster\n")))
		})
		s.wantCodes()
		if labels := templateOf(s.group()).Labels; labels["declared"] != "yes" {
			s.Errorf("with opaque user data, the labels are %v", labels)
		}
	})
}

func TestWithoutEC2ZonesComeFromNodesOnceAllAreSeen(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.aws.AllowOnly("none:None")
		g := s.start(oceanemu.Spec{Types: large, Zones: []string{"us-east-1a", "us-east-1b"}, Size: 1})
		if node := templateOf(g); node == nil || len(g.Spec.Zones) > 0 {
			s.Errorf("the template is %v, in %v", node, g.Spec.Zones)
		}
		s.spot.Grow(web, 1)
		s.spot.ResetTarget(s.spot.Cluster(), 1)
		if zones := s.group().Purchase.Zones; !slices.Equal(zones, []string{"us-east-1a", "us-east-1b"}) {
			s.Errorf("the zones are %v", zones)
		}
	})
}

func TestPurchase(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		p := s.start(oceanemu.Spec{Types: large, Size: 1}).Purchase
		if p.SpotPercent != 100 || !p.FallsBack || p.FallingBack || p.BeforeSpot != (pricing.Commitments{Reserved: true}) {
			s.Errorf("by default it is %+v", p)
		}

		s.spot.SellOut(0, awsemu.Spot)
		s.launch(1)
		if g := s.group(); !g.Purchase.FallingBack || g.Instances[0].Pool.Market != pricing.Spot || g.Instances[1].Pool.Market != pricing.OnDemand {
			s.Errorf("after a fallback it is %+v, with %+v", g.Purchase, g.Instances)
		}
		time.Sleep(10 * time.Minute)
		if s.group().Purchase.FallingBack {
			s.Error("the fallback is never forgotten")
		}

		s.editCluster(func(c *spot.Cluster) {
			c.Strategy = &spot.Strategy{SpotPercentage: new(62.5), FallbackToOnDemand: new(false), UtilizeCommitments: new(true)}
		})
		s.spot.EditSpec(web, func(l *spot.LaunchSpec) { l.Strategy.UtilizeReservedInstances = new(false) })
		if p = s.group().Purchase; p.SpotPercent != 62 || p.FallsBack || p.BeforeSpot != (pricing.Commitments{Plans: true}) {
			s.Errorf("with a strategy it is %+v", p)
		}
	})
}
