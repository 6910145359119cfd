package tags

import (
	"strconv"
	"time"
)

// Options are a group's own autoscaling options. A nil field leaves the flag's value in force.
type Options struct {
	ScaleDownUtilizationThreshold    *float64
	ScaleDownGPUUtilizationThreshold *float64
	ScaleDownUnneededTime            *time.Duration
	ScaleDownUnreadyTime             *time.Duration
	IgnoreDaemonSetsUtilization      *bool
	MaxNodeProvisionTime             *time.Duration
	MaxNodeStartupTime               *time.Duration
	// Consolidation, if false, keeps the group out of consolidation.
	Consolidation *bool
}

// set applies one option. Like every setter in this package, it returns the expected form if the tag is wrong.
func (o *Options) set(name, value string) string {
	switch name {
	case "scaledownutilizationthreshold":
		return setFraction(&o.ScaleDownUtilizationThreshold, value)
	case "scaledowngpuutilizationthreshold":
		return setFraction(&o.ScaleDownGPUUtilizationThreshold, value)
	case "scaledownunneededtime":
		return setDuration(&o.ScaleDownUnneededTime, value, 0)
	case "scaledownunreadytime":
		return setDuration(&o.ScaleDownUnreadyTime, value, 0)
	case "ignoredaemonsetsutilization":
		return setBool(&o.IgnoreDaemonSetsUtilization, value)
	case "maxnodeprovisiontime":
		return setDuration(&o.MaxNodeProvisionTime, value, time.Second)
	case "maxnodestartuptime":
		return setDuration(&o.MaxNodeStartupTime, value, time.Second)
	}
	return "one of the options scaledownutilizationthreshold, scaledowngpuutilizationthreshold, scaledownunneededtime, " +
		"scaledownunreadytime, ignoredaemonsetsutilization, maxnodeprovisiontime and maxnodestartuptime"
}

func setFraction(field **float64, value string) string {
	// A little over 1 is a known way to make full nodes candidates too. 2 or more is a percentage by mistake.
	if number, err := strconv.ParseFloat(value, 64); err == nil && number >= 0 && number < 2 {
		*field = &number
		return ""
	}
	return "a fraction, such as 0.5 for 50%"
}

func setDuration(field **time.Duration, value string, least time.Duration) string {
	if duration, err := time.ParseDuration(value); err == nil && duration >= least {
		*field = &duration
		return ""
	}
	return "a positive duration with its unit, such as 10m or 1h30m"
}

func setBool(field **bool, value string) string {
	if on, err := strconv.ParseBool(value); err == nil {
		*field = &on
		return ""
	}
	return "true or false"
}
