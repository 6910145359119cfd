package kubelet

import (
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
)

var lifecycles = map[awsemu.Market]string{awsemu.Spot: "spot", awsemu.OnDemand: "od"}

// OceanMachines returns the machines of all the Ocean emulator's instances.
func OceanMachines(cloud *awsemu.Emulator, ocean *oceanemu.Emulator) []Machine {
	var machines []Machine
	for _, instance := range ocean.Instances() {
		machines = append(machines, FromOcean(cloud, instance))
	}
	return machines
}

// FromOcean describes an instance that Ocean has launched in the given account. Ocean adds one label of its own, and
// none that a launch spec declares.
func FromOcean(cloud *awsemu.Emulator, instance awsemu.Instance) Machine {
	m := FromAWS(cloud, instance)
	m.Labels = map[string]string{"spotinst.io/node-lifecycle": lifecycles[instance.Market]}
	return m
}
