package describe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// disks maps device names to EBS volumes. A nil volume takes the image's device of that name away.
type disks map[string]*pricing.Volume

// devicePath gives one spelling to a device, since EC2 takes xvda for /dev/xvda.
func devicePath(name string) string { return "/dev/" + strings.TrimPrefix(name, "/dev/") }

func (d disks) set(device *string, isEBS bool, volumeType string, size, iops, throughput *int32) {
	name := devicePath(aws.ToString(device))
	d[name] = nil
	if isEBS {
		d[name] = &pricing.Volume{
			Type:           volumeType,
			GiB:            int64(aws.ToInt32(size)),
			IOPS:           int64(aws.ToInt32(iops)),
			ThroughputMiBs: int64(aws.ToInt32(throughput)),
		}
	}
}

// over lays d over base field by field, as EC2 lays a launch's mappings over the image's.
func (d disks) over(base disks) disks {
	merged := disks{}
	maps.Copy(merged, base)
	for name, top := range d {
		if top == nil {
			delete(merged, name)
			continue
		}
		below := orZero(base[name])
		if top.Type != "" && top.Type != below.Type {
			below.IOPS, below.ThroughputMiBs = 0, 0
		}
		merged[name] = &pricing.Volume{
			Type:           cmp.Or(top.Type, below.Type),
			GiB:            cmp.Or(top.GiB, below.GiB),
			IOPS:           cmp.Or(top.IOPS, below.IOPS),
			ThroughputMiBs: cmp.Or(top.ThroughputMiBs, below.ThroughputMiBs),
		}
	}
	return merged
}

// sizes leaves out volumes of unknown size, as volumes does.
func (d disks) sizes() map[string]int64 {
	sizes := map[string]int64{}
	for name, v := range d {
		if gib := orZero(v).GiB; gib > 0 {
			sizes[name] = gib
		}
	}
	return sizes
}

func (d disks) volumes() []pricing.Volume {
	var volumes []pricing.Volume
	for _, name := range slices.Sorted(maps.Keys(d.sizes())) {
		v := *d[name]
		v.Type = cmp.Or(v.Type, "gp2") // EC2's default
		volumes = append(volumes, v)
	}
	return volumes
}
