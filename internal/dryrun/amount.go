package dryrun

import (
	"fmt"

	apiv1 "k8s.io/api/core/v1"
)

// Amount writes one of a list's amounts for people.
func Amount(list apiv1.ResourceList, name apiv1.ResourceName) string {
	return inUnits(name, valueOf(list, name))
}

// valueOf is in millicores, bytes or pieces.
func valueOf(list apiv1.ResourceList, name apiv1.ResourceName) int64 {
	quantity := list[name]
	if name == apiv1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func inUnits(name apiv1.ResourceName, amount int64) string {
	switch name {
	case apiv1.ResourceCPU:
		return fmt.Sprint(amount, "m")
	case apiv1.ResourceMemory, apiv1.ResourceEphemeralStorage:
		return fmt.Sprint(amount>>20, "Mi")
	}
	return fmt.Sprint(amount)
}
