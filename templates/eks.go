package templates

import (
	"cmp"
	"fmt"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// family decides whose rules apply. A node that nothing marks as EKS's gets the plain kubelet's.
func (g *group) family(c *Candidate) userdata.Family {
	switch {
	case c.Stock != nil:
		return cmp.Or(c.Image.Family, c.Boot.Family)
	case g.tags.Family != userdata.Unknown:
		return g.tags.Family
	case c.Boot.Family == userdata.KOps:
		// kOps installs its own kubelet, whatever the image.
		return userdata.KOps
	case g.Managed != nil || g.Tags["eks:nodegroup-name"] != "":
		return cmp.Or(c.Image.Family, c.Boot.Family, userdata.AL2023)
	}
	return cmp.Or(c.Image.Family, c.Boot.Family)
}

func (m *member) isEKSLinux() bool {
	return m.family == userdata.AL2 || m.family == userdata.AL2023 || m.family == userdata.Bottlerocket
}

// stockKubelet gives an image's defaults, where it reserves memory for the given number of pods.
func stockKubelet(m *member, pods int64) kubeletDefaults {
	stock := kubeletDefaults{eviction: map[string]string{userdata.SignalMemory: "100Mi", userdata.SignalDisk: "10%"}}
	if m.family == userdata.Windows {
		// What EKS's Windows images reserve is not published. Linux's reserve is the cautious guess.
		stock.eviction[userdata.SignalMemory] = "500Mi"
	} else if !m.isEKSLinux() {
		return stock
	}
	// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
	cores := m.cpus()
	milliCPUs := 60 + 10*min(cores-1, 1) + 5*min(max(cores-2, 0), 2) + 10*max(cores-4, 0)/4
	stock.reserved = map[string]string{
		string(apiv1.ResourceCPU):              fmt.Sprintf("%dm", milliCPUs),
		string(apiv1.ResourceMemory):           fmt.Sprintf("%dMi", 255+11*pods),
		string(apiv1.ResourceEphemeralStorage): "1Gi",
	}
	return stock
}

// filesystemBytes is the size of the filesystem that holds the kubelet's directory, or 0 if that is unknown.
func filesystemBytes(m *member) int64 {
	if local := m.Machine.LocalDiskGB * 1e9; local > 0 && m.Boot.LocalStorage != "" {
		if m.Boot.LocalStorage == userdata.RAID10 {
			local /= 2
		}
		// XFS and the array's own records take a share, and a log of some fixed size.
		return wholeKiB(local - local/500 - 128*miB)
	}
	volume := volumeGiB(m) * giB
	switch {
	case volume == 0:
		return 0
	case m.family == userdata.AL2:
		return volume - 12308*kiB
	case m.family == userdata.AL2023:
		return volume - 77844*kiB
	case m.family == userdata.Bottlerocket:
		return wholeKiB(volume - volume*17/1000)
	}
	// Other images use ext4 or NTFS, and have boot partitions. A Debian node lost 6.3%.
	return max(wholeKiB(volume-volume*65/1000-512*miB), 0)
}

func wholeKiB(bytes int64) int64 { return bytes / kiB * kiB }

func volumeGiB(m *member) int64 {
	if m.family == userdata.Bottlerocket {
		// The root volume holds only the operating system.
		return cmp.Or(m.Disks["/dev/xvdb"], 20)
	}
	usual := []string{"/dev/xvda", "/dev/sda1"}
	switch {
	case m.Image.RootDevice != "":
		usual = []string{m.Image.RootDevice}
	case m.family == userdata.Windows:
		usual = usual[1:]
	}
	for _, device := range usual {
		if size := m.Disks[device]; size > 0 {
			return size
		}
	}
	return map[userdata.Family]int64{userdata.AL2: 20, userdata.AL2023: 20, userdata.Windows: 50}[m.family]
}

// imageLabels are those that the image adds by itself.
func imageLabels(m *member) map[string]string {
	if m.family == userdata.AL2023 && m.Image.KubernetesMinor >= 35 && m.nvidia() != nil {
		return map[string]string{"nvidia.com/gpu.present": "true"}
	}
	return nil
}
