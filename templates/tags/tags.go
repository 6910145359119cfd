package tags

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/templates/internal/valid"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// CodeInvalid marks a tag that is wrong or nearly right.
const CodeInvalid finding.Code = "invalid-tag"

// Set is what a group's tags say about its nodes.
type Set struct {
	Labels map[string]string
	Taints []apiv1.Taint
	// Resources are allocatable amounts.
	Resources apiv1.ResourceList
	Options   Options

	Family userdata.Family
	// These are nil without a tag.
	PrefixDelegation, CustomNetworking, IPv6, PodENIs *bool
	// CSIDrivers is nil without a tag, and empty for None.
	CSIDrivers  []string
	VolumeLimit int32
	// DRADriver is empty, None or NVIDIADRADriver.
	DRADriver string
}

// Parse reads a group's tags, and passes over those that are not meant for the autoscaler.
func Parse(group string, tags map[string]string) (Set, []finding.Finding) {
	set := newSet()
	var findings []finding.Finding
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if want := set.apply(key, tags[key]); want != "" {
			findings = append(findings, finding.Finding{
				Group: group, Code: CodeInvalid, Severity: finding.Error,
				Cause:  fmt.Sprintf("the tag %q with the value %q is not in the expected form", key, tags[key]),
				Remedy: "use " + want,
			})
		}
	}
	return set, findings
}

// Check returns the form that a wrong tag should have, and "" for any other tag.
func Check(key, value string) string {
	set := newSet()
	return set.apply(key, value)
}

func newSet() Set {
	return Set{Labels: map[string]string{}, Resources: apiv1.ResourceList{}}
}

func (s *Set) apply(key, value string) string {
	value = strings.TrimSpace(value)
	// Upstream finds its prefix anywhere in a key.
	_, rest, found := strings.Cut(key, Prefix)
	kind, name, _ := strings.Cut(rest, "/")
	switch {
	case found && kind == "label":
		return s.label(name, value)
	case found && kind == "taint":
		return s.taint(name, value)
	case found && kind == "resources":
		return s.resource(name, value)
	case found && kind == "autoscaling-options":
		return s.Options.set(name, value)
	case found && rest == "csi-driver":
		return s.csiDrivers(value)
	case strings.HasPrefix(key, "eks:"):
		s.eks(strings.TrimPrefix(key, "eks:"), value)
		return ""
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(key)), ownPrefix):
		return s.own(key, value)
	}
	return nearMiss(key)
}

func (s *Set) label(name, value string) string {
	if !valid.Key(name) || !valid.Value(value) {
		return "a Kubernetes label name, such as example.com/team, and a value of up to 63 letters, digits, '-', '_' and '.'"
	}
	s.Labels[name] = value
	return ""
}

func (s *Set) taint(name, value string) string {
	taint, hasEffect := valid.Taint(name, value)
	// Whatever else is wrong, the nodes are tainted, and other pods must not buy them.
	if hasEffect && name != "" {
		s.Taints = append(s.Taints, taint)
	}
	if !hasEffect || !valid.Key(name) || !valid.Value(taint.Value) {
		return "the taint's key as the name, and the value <value>:<effect> with the effect NoSchedule, NoExecute or PreferNoSchedule"
	}
	return ""
}

func (s *Set) resource(name, value string) string {
	amount, ok := valid.Quantity(value)
	resource := apiv1.ResourceName(name)
	inBytes := resource == apiv1.ResourceMemory || resource == apiv1.ResourceEphemeralStorage
	builtIn := inBytes || resource == apiv1.ResourceCPU || resource == apiv1.ResourcePods ||
		strings.HasPrefix(name, apiv1.ResourceHugePagesPrefix) || strings.HasPrefix(name, apiv1.ResourceAttachableVolumesPrefix)
	switch {
	case !valid.Key(name) || !builtIn && !strings.Contains(name, "/"):
		return "the resource cpu, memory, pods, ephemeral-storage or hugepages-<size>, or one with a domain, such as nvidia.com/gpu"
	case !ok:
		return "a Kubernetes quantity, such as 2, 1500m or 16Gi"
	case inBytes && amount.Sign() > 0 && amount.CmpInt64(1<<20) < 0:
		return "a size with its unit, such as 512Mi or 16Gi"
	}
	s.Resources[resource] = amount
	return ""
}

func (s *Set) csiDrivers(value string) string {
	drivers := strings.Fields(strings.ReplaceAll(value, ",", " "))
	switch {
	case value == None:
		drivers = []string{}
	case len(drivers) == 0 || slices.ContainsFunc(drivers, func(name string) bool { return !valid.Value(name) || !strings.Contains(name, ".") }):
		return "CSI driver names separated by commas or spaces, such as ebs.csi.aws.com, or none"
	}
	slices.Sort(drivers)
	s.CSIDrivers = slices.Compact(drivers)
	return ""
}

// eks reads a tag that starts with "eks:". Upstream makes a label of each, but no node carries the ones that
// EKS itself writes, and they would make equal groups look different.
func (s *Set) eks(name, value string) {
	switch name {
	case "cluster-name", "eks-cluster-name", "kubernetes-node-pool-name", "kubernetes-node-class-name":
	case "nodegroup-name":
		s.label("eks.amazonaws.com/nodegroup", value)
	default:
		s.label(name, value)
	}
}

func (s *Set) own(key, value string) string {
	switch key {
	case PricePerHour, Discount, ScaleInProtection:
		return ""
	case Consolidation:
		expected := setBool(&s.Options.Consolidation, value)
		if expected != "" {
			// Whoever sets the tag means to opt out, as that is all it can do.
			s.Options.Consolidation = new(false)
		}
		return expected
	case PrefixDelegation:
		return setBool(&s.PrefixDelegation, value)
	case CustomNetworking:
		return setBool(&s.CustomNetworking, value)
	case IPv6:
		return setBool(&s.IPv6, value)
	case PodENIs:
		return setBool(&s.PodENIs, value)
	case DRADriver:
		if value != None && value != NVIDIADRADriver {
			return NVIDIADRADriver + " or none"
		}
		s.DRADriver = value
		return ""
	case VolumeLimit:
		limit, err := strconv.ParseInt(value, 10, 32)
		if err != nil || limit < 1 {
			return "a whole number above 0"
		}
		s.VolumeLimit = int32(limit)
		return ""
	case OSFamily:
		for _, family := range []userdata.Family{userdata.AL2, userdata.AL2023, userdata.Bottlerocket, userdata.Windows, userdata.KOps} {
			if strings.EqualFold(value, string(family)) {
				s.Family = family
				return ""
			}
		}
		return "AL2, AL2023, Bottlerocket, Windows or kOps"
	}
	return "one of the keys " + strings.Join([]string{OSFamily, PrefixDelegation, CustomNetworking, IPv6, PodENIs,
		DRADriver, VolumeLimit, Consolidation, PricePerHour, Discount, ScaleInProtection}, ", ")
}

// meantAsTemplate matches keys that were evidently meant for the autoscaler. The discovery tags,
// k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/<cluster>, have no further slash.
var meantAsTemplate = regexp.MustCompile(`(?i)cluster[-_]?auto[-_]?scaler/.*/|node[-_]?templates?/`)

var kindAndName = regexp.MustCompile(`(?i)[/-](label|taint|resource|option)s?/(.+)`)

// nearMiss returns the key that was probably meant, if any was.
func nearMiss(key string) string {
	if !meantAsTemplate.MatchString(key) {
		return ""
	}
	if match := kindAndName.FindStringSubmatch(key); match != nil {
		prefixes := map[string]string{"label": LabelPrefix, "taint": TaintPrefix, "resource": ResourcePrefix, "option": OptionPrefix}
		if prefix, ok := prefixes[strings.ToLower(match[1])]; ok {
			return "the key " + prefix + match[2]
		}
	}
	return "a key that is " + Prefix + " followed by label/<name>, taint/<key>, resources/<name>, autoscaling-options/<option> or csi-driver"
}
