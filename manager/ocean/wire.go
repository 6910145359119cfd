package ocean

import (
	"strings"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// The routes in use.
const (
	routeClusters     = "/ocean/aws/k8s/cluster"
	routeCluster      = routeClusters + "/{}"
	routeNodes        = routeCluster + "/nodes"
	routeRolls        = routeCluster + "/roll"
	routeLog          = routeCluster + "/log"
	routeClusterTypes = routeCluster + "/allowedInstanceTypes"
	routeDetach       = routeCluster + "/detachInstances"
	routeSpecs        = "/ocean/aws/k8s/launchSpec"
	routeSpec         = routeSpecs + "/{}"
	routeSpecTypes    = routeSpec + "/allowedInstanceTypesByFilters"
	routeLaunch       = routeSpec + "/launchNodes"
)

// Spot reports a missing object by a code, under status 400.
const (
	codeNoCluster = "CLUSTER_DOESNT_EXIST"
	codeNoSpec    = "CANT_GET_OCEAN_LAUNCH_SPEC"
)

// The types below hold the fields that matter, under the API's names, which encoding/json matches without regard to
// case. Every number is a float64, as the API may write any with a fraction. A pointer tells null from zero.

type clusterConfig struct {
	ID, Name, ControllerClusterID, Region string

	Strategy strategy
	Capacity struct {
		Minimum, Target float64
		Maximum         *float64
	}
	Compute struct {
		SubnetIDs     []string
		InstanceTypes struct {
			Whitelist, Blacklist []string
			Filters              filters
		}
		LaunchSpecification struct {
			launchSettings
			UseAsTemplateOnly bool
		}
	}
	Scheduling scheduling
	AutoScaler struct {
		IsEnabled              *bool
		IsAutoConfig           bool
		AutoHeadroomPercentage *float64
		Headroom               headroom
		ResourceLimits         struct{ MaxVCPU, MaxMemoryGiB *float64 }
	}
}

type launchSpec struct {
	ID, OceanID string
	launchSettings
	Images               []struct{ ID string }
	SubnetIDs            []string
	InstanceTypes        []string
	InstanceTypesFilters filters
	EphemeralStorage     struct{ DeviceName string }
	Labels               []struct{ Key, Value string }
	Taints               []taint
	Strategy             strategy
	ResourceLimits       struct{ MinInstanceCount, MaxInstanceCount *float64 }
	RestrictScaleDown    bool
	Scheduling           scheduling
	AutoScale            struct {
		Headrooms              []headroom
		AutoHeadroomPercentage float64
	}
}

// launchSettings are those that a launch spec inherits from its cluster.
type launchSettings struct {
	ImageID, UserData   string
	RootVolumeSize      float64
	BlockDeviceMappings []mapping
	Tags                []struct{ TagKey, TagValue string }
	StartupTaints       []taint
}

type mapping struct {
	DeviceName string
	EBS        *struct {
		VolumeType                   string
		VolumeSize, IOPS, Throughput float64
		DynamicVolumeSize            struct{ BaseSize, SizePerResourceUnit float64 }
	}
}

type taint struct {
	Key, Value string
	Effect     apiv1.TaintEffect
}

type headroom struct{ NumOfUnits float64 }

type strategy struct {
	SpotPercentage                                             *float64
	FallbackToOD, UtilizeReservedInstances, UtilizeCommitments *bool
	// A cluster has the first of these, and a launch spec the second.
	ClusterOrientation, Orientation struct{ AvailabilityVsCost string }
}

type scheduling struct {
	ShutdownHours struct {
		IsEnabled   bool
		TimeWindows []string
	}
}

type node struct {
	InstanceID, InstanceType, AvailabilityZone, LaunchSpecID string
	LifeCycle, RegistrationStatus                            string
	AllocatableMilliCPU, AllocatableMemoryInMiB              float64
}

func (n node) registered() bool { return strings.EqualFold(n.RegistrationStatus, "Registered") }

// market reads Spot, OD, OD (RI) and OD (SP), in either case.
func (n node) market() pricing.Market {
	switch word, _, _ := strings.Cut(strings.ToLower(n.LifeCycle), " "); word {
	case "spot":
		return pricing.Spot
	case "od":
		return pricing.OnDemand
	}
	return ""
}

type roll struct {
	Status, Scope string
	LaunchSpecIDs []string
}
