package kubelet

import (
	apiv1 "k8s.io/api/core/v1"

	huaweiemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
)

// HuaweiProviderID spells about half of the IDs as Huawei's cloud controller does, and the rest as upstream's README does.
func HuaweiProviderID(id string) string {
	if id[0] >= '8' {
		return "huaweicloud://" + id
	}
	return id
}

// FromHuawei describes one of the emulator's instances, and names its node by its ID.
func FromHuawei(instance huaweiemu.Instance) Machine {
	m := Machine{
		Name: instance.ID, ProviderID: HuaweiProviderID(instance.ID), Group: instance.Group,
		Started: instance.LaunchedAt, Stopping: !instance.TerminatingAt.IsZero(),
		Type: instance.Flavor.ID, Region: huaweiemu.Region, Zone: instance.Zone,
		CPUs: int64(instance.CPUs), MemoryMiB: int64(instance.Flavor.MemoryGiB) << 10,
		OS: Plain, UserData: []byte(instance.UserData), DiskGiB: int64(instance.DiskGB),
	}
	if instance.Flavor.ARM {
		m.Arch = "arm64"
	}
	if gpus := instance.Flavor.GPUs; gpus > 0 {
		m.Devices = map[apiv1.ResourceName]int64{"nvidia.com/gpu": int64(gpus)}
	}
	return m
}
