package awsemu

import (
	"fmt"
	"slices"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Market is the way in which an instance is bought.
type Market string

// The markets.
const (
	OnDemand      Market = "on-demand"
	Spot          Market = "spot"
	CapacityBlock Market = "capacity-block"
)

// Pool is the capacity of one instance type in one zone and market.
type Pool struct {
	Type   string
	Zone   string
	Market Market
}

// covers reads the empty fields of p as wildcards.
func (p Pool) covers(other Pool) bool {
	return (p.Type == "" || p.Type == other.Type) && (p.Zone == "" || p.Zone == other.Zone) &&
		(p.Market == "" || p.Market == other.Market)
}

// stock limits the launches in some pools.
type stock struct {
	pools Pool
	left  int
}

// SellOut makes launches in a pool fail for lack of capacity. An empty field matches anything.
func (e *Emulator) SellOut(pool Pool) { e.SellOutAfter(pool, 0) }

// SellOutAfter is [Emulator.SellOut] once n more instances have launched there.
func (e *Emulator) SellOutAfter(pool Pool, n int) {
	defer e.lock()()
	e.faults.stock = slices.DeleteFunc(e.faults.stock, func(s *stock) bool { return s.pools == pool })
	e.faults.stock = append(e.faults.stock, &stock{pool, n})
}

// Restock undoes each SellOut that the pool covers, so the zero Pool undoes all. Groups notice at their next retry,
// or at [Emulator.Reconcile].
func (e *Emulator) Restock(pool Pool) {
	defer e.lock()()
	e.faults.stock = slices.DeleteFunc(e.faults.stock, func(s *stock) bool { return pool.covers(s.pools) })
}

// Failure is a reason, other than capacity, for which launches fail.
type Failure string

// The failures. Quota is the vCPU limit for on-demand instances and the instance limit for spot ones. Cancelled is
// what an unusable KMS key causes: its activities end as Cancelled, not Failed.
const (
	NoFailure       Failure = ""
	Quota           Failure = "quota"
	SubnetFull      Failure = "subnet-full"
	BadImage        Failure = "bad-image"
	Cancelled       Failure = "cancelled"
	TypeNotInZone   Failure = "type-not-in-zone"
	ReservationFull Failure = "reservation-full"
	SpotPriceTooLow Failure = "spot-price-too-low"
)

type launchFault struct {
	group   string
	failure Failure
	zones   []string
}

// FailLaunches makes a group's launches fail, in the given zones or in all. It replaces the group's earlier
// failure, so NoFailure ends it. The empty name stands for every group.
func (e *Emulator) FailLaunches(group string, failure Failure, zones ...string) {
	defer e.lock()()
	e.faults.launch = slices.DeleteFunc(e.faults.launch, func(f launchFault) bool { return group == "" || f.group == group })
	if failure != NoFailure {
		e.faults.launch = append(e.faults.launch, launchFault{group, failure, slices.Clone(zones)})
	}
}

// launchError is EC2's reason for not launching in a pool.
type launchError struct {
	pool       Pool
	code, text string
}

const (
	noCapacity  = "InsufficientInstanceCapacity"
	clientError = "Client.InternalError"
)

// obtain takes the capacity for one instance, or says why it cannot.
func (e *Emulator) obtain(g *group, o offer, pool Pool) *launchError {
	if code, text := e.checkOffer(o); code != "" {
		return &launchError{pool, code, text}
	}
	for _, f := range e.faults.launch {
		if (f.group == "" || f.group == g.name) && selects(f.zones, pool.Zone) {
			code, text := f.failure.words(pool, o.imageID, g.subnet(pool.Zone))
			return &launchError{pool, code, text}
		}
	}
	if slices.ContainsFunc(e.faults.stock, func(s *stock) bool { return s.pools.covers(pool) && s.left <= 0 }) {
		if pool.Market == Spot {
			return &launchError{pool, noCapacity, "There is no Spot capacity available that matches your request."}
		}
		return &launchError{pool, noCapacity, fmt.Sprintf("We currently do not have sufficient %s capacity in the Availability Zone "+
			"you requested (%s). Our system will be working on provisioning additional capacity.", pool.Type, pool.Zone)}
	}
	for _, s := range e.faults.stock {
		if s.pools.covers(pool) {
			s.left--
		}
	}
	return nil
}

// checkOffer finds what is wrong with the launch settings themselves.
func (e *Emulator) checkOffer(o offer) (code, text string) {
	info, image := e.types[o.instanceType], e.image(o.imageID)
	switch {
	case o.missing != "":
		return "InvalidLaunchTemplateId.NotFound", fmt.Sprintf("The specified %s does not exist.", o.missing)
	case image == nil:
		return BadImage.words(Pool{}, o.imageID, "")
	case info == nil:
		return "InvalidParameterValue", fmt.Sprintf("Invalid value '%s' for InstanceType.", o.instanceType)
	case !supports(info, string(image.Architecture)):
		return "InvalidParameterValue", fmt.Sprintf("The architecture '%s' of the specified instance type does not match "+
			"the architecture '%s' of the specified AMI.", architecture(info), image.Architecture)
	}
	return "", ""
}

func (f Failure) words(pool Pool, imageID, subnet string) (code, text string) {
	switch f {
	case Quota:
		if pool.Market == Spot {
			return "MaxSpotInstanceCountExceeded", "Max spot instance count exceeded."
		}
		return "VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit of 32 allows " +
			"for the instance bucket that the specified instance type belongs to."
	case SubnetFull:
		return "InsufficientFreeAddressesInSubnet",
			fmt.Sprintf("There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", subnet)
	case BadImage:
		return "InvalidAMIID.NotFound", fmt.Sprintf("The image id '[%s]' does not exist.", imageID)
	case TypeNotInZone:
		return "InvalidFleetConfiguration",
			fmt.Sprintf("Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", pool.Type, pool.Zone)
	case ReservationFull:
		return "ReservationCapacityExceeded",
			"The requested reservation does not have sufficient compatible and available capacity for this request."
	case SpotPriceTooLow:
		return "SpotMaxPriceTooLow",
			"Your Spot request price of 0.001 is lower than the minimum required Spot request fulfillment price of 0.035."
	default:
		return clientError, clientError + ": Client error on launch."
	}
}

// outcome is the status and message of the failed activity. Groups with a mixed policy name the code as well.
func (l *launchError) outcome(mixed bool) (astypes.ScalingActivityStatusCode, string) {
	if l.code == clientError {
		return astypes.ScalingActivityStatusCodeCancelled, l.text
	}
	message := l.text + " Launching EC2 instance failed."
	if mixed {
		market := "On-Demand"
		if l.pool.Market == Spot {
			market = "Spot"
		}
		message = fmt.Sprintf("Could not launch %s Instances. %s - %s", market, l.code, message)
	}
	return astypes.ScalingActivityStatusCodeFailed, message[:min(len(message), 255)]
}
