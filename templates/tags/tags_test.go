package tags_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

func TestEveryTag(t *testing.T) {
	got, findings := tags.Parse("web", map[string]string{
		tags.LabelPrefix + "example.com/team": "ml",
		tags.LabelPrefix + "empty":            "",
		"x/" + tags.LabelPrefix + "anywhere":  " yes ",
		"eks:nodegroup-name":                  "web",
		"eks:tier":                            "gold",
		tags.TaintPrefix + "a":                "ml:NoExecute",
		tags.TaintPrefix + "b":                ":PreferNoSchedule",
		tags.TaintPrefix + "c":                "NoSchedule",
		tags.ResourcePrefix + "memory":        "7Gi",
		tags.ResourcePrefix + "a.io/fuse":     "0",

		tags.OptionPrefix + "scaledownutilizationthreshold":    "0.6",
		tags.OptionPrefix + "scaledowngpuutilizationthreshold": "0",
		tags.OptionPrefix + "scaledownunneededtime":            "0s",
		tags.OptionPrefix + "scaledownunreadytime":             "1h30m",
		tags.OptionPrefix + "ignoredaemonsetsutilization":      "1",
		tags.OptionPrefix + "maxnodeprovisiontime":             "5m",
		tags.OptionPrefix + "maxnodestartuptime":               "25m",

		tags.CSIDriver: "efs.csi.aws.com, ebs.csi.aws.com", tags.VolumeLimit: "12", tags.DRADriver: "gpu.nvidia.com", tags.OSFamily: "bottlerocket",
		tags.PrefixDelegation: "true", tags.CustomNetworking: "false", tags.IPv6: "True", tags.PodENIs: "t",
	})
	want := tags.Set{
		Labels:    map[string]string{"example.com/team": "ml", "empty": "", "anywhere": "yes", "eks.amazonaws.com/nodegroup": "web", "tier": "gold"},
		Taints:    []apiv1.Taint{{Key: "a", Value: "ml", Effect: "NoExecute"}, {Key: "b", Effect: "PreferNoSchedule"}, {Key: "c", Effect: "NoSchedule"}},
		Resources: apiv1.ResourceList{"memory": resource.MustParse("7Gi"), "a.io/fuse": {}},
		Options: tags.Options{
			ScaleDownUtilizationThreshold: new(0.6), ScaleDownGPUUtilizationThreshold: new(0.0),
			ScaleDownUnneededTime: new(time.Duration(0)), ScaleDownUnreadyTime: new(90 * time.Minute), IgnoreDaemonSetsUtilization: new(true),
			MaxNodeProvisionTime: new(5 * time.Minute), MaxNodeStartupTime: new(25 * time.Minute),
		},
		CSIDrivers: []string{"ebs.csi.aws.com", "efs.csi.aws.com"}, VolumeLimit: 12, DRADriver: tags.NVIDIADRADriver, Family: userdata.Bottlerocket,
		PrefixDelegation: new(true), CustomNetworking: new(false), IPv6: new(true), PodENIs: new(true),
	}
	if diff := cmp.Diff(want, got); diff != "" || len(findings) > 0 {
		t.Error(diff, findings)
	}
}

func TestOtherTagsMeanNothing(t *testing.T) {
	for _, key := range []string{
		"Name", "weeks:paid", "eks:cluster-name", "aws:eks:cluster-name", "k8s.io/cluster-autoscaler/enabled",
		"k8s.io/cluster-autoscaler/node-template-test", "kubernetes.io/cluster/prod", "alpha.eksctl.io/nodegroup-name",
		tags.PricePerHour, tags.Discount, tags.ScaleInProtection,
	} {
		got, findings := tags.Parse("web", map[string]string{key: "x"})
		if diff := cmp.Diff(tags.Set{}, got, cmpopts.EquateEmpty()); diff != "" || len(findings) > 0 {
			t.Error(key, diff, findings)
		}
	}
}

func TestWrongTags(t *testing.T) {
	for _, c := range []struct{ key, value, form string }{
		{tags.TaintPrefix + "team", "ml", "<value>:<effect>"},
		{tags.TaintPrefix + "team", "a:NoScheduleX", "<value>:<effect>"},
		{tags.TaintPrefix + "team", "a:NO_SCHEDULE", "NoSchedule"},
		{tags.TaintPrefix, "a:NoSchedule", "the taint's key"},
		{tags.Prefix + "app", "ci", "label/<name>"},
		{tags.Prefix + "labels/app", "ci", tags.LabelPrefix + "app"},
		{tags.Prefix + "resource/nvidia.com/gpu", "1", tags.ResourcePrefix + "nvidia.com/gpu"},
		{tags.Prefix + "Taint/a", "b:NoSchedule", tags.TaintPrefix + "a"},
		{"k8s.io/cluster-autoscaler/label/app", "ci", tags.LabelPrefix + "app"},
		{"kubernetes.io/cluster-autoscaler/node-template/label/app", "ci", tags.LabelPrefix + "app"},
		{"k8s.io/cluster-autoscaler/autoscaling-options/scaledownunneededtime", "1m", tags.OptionPrefix + "scaledownunneededtime"},
		{"k8s.io/cluster-autoscaler/node-template/reſources/cpu", "1", "resources/<name>"},
		{tags.LabelPrefix + "team", "a b", "63 letters"},
		{tags.LabelPrefix + "team=a", "", "label name"},
		{tags.ResourcePrefix + "memory", "16GB", "quantity"},
		{tags.ResourcePrefix + "memory", "Gi", "quantity"},
		{tags.ResourcePrefix + "cpu", "-1", "quantity"},
		{tags.ResourcePrefix + "cpu", "1e-999999999", "quantity"},
		{tags.ResourcePrefix + "ephemeral-storage", "100", "unit"},
		{tags.ResourcePrefix + "gpu", "1", "nvidia.com/gpu"},
		{tags.OptionPrefix + "scaledownutilizationthreshold", "50", "fraction"},
		{tags.OptionPrefix + "scaledownutilizationthreshold", "NaN", "fraction"},
		{tags.OptionPrefix + "scaledownunneededtime", "-1m", "duration"},
		{tags.OptionPrefix + "maxnodeprovisiontime", "0", "duration"},
		{tags.OptionPrefix + "scaleDownUnneededTime", "1m", "scaledownunneededtime"},
		{tags.CSIDriver, "ebs", "ebs.csi.aws.com"},
		{tags.DRADriver, "true", "gpu.nvidia.com"},
		{tags.VolumeLimit, "0", "above 0"},
		{tags.OSFamily, "linux", "AL2023"},
		{tags.PodENIs, "9", "true or false"},
		{"Plimsoll/discount", "5%", tags.Discount},
		{"plimsoll/price", "1", tags.PricePerHour},
	} {
		got, findings := tags.Parse("web", map[string]string{c.key: c.value})
		if len(findings) != 1 || findings[0].Group != "web" || !strings.Contains(findings[0].Cause, c.key) || !strings.Contains(findings[0].Remedy, c.form) {
			t.Errorf("%s=%s gives %v, want the form %q", c.key, c.value, findings, c.form)
		}
		if diff := cmp.Diff(tags.Set{}, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s=%s has an effect: %s", c.key, c.value, diff)
		}
	}
}

func TestTaintWithWrongValueStillRepels(t *testing.T) {
	for _, value := range []string{"team=ml:NoSchedule", "a:b:NoSchedule"} {
		got, findings := tags.Parse("web", map[string]string{tags.TaintPrefix + "team": value})
		if len(findings) != 1 || len(got.Taints) != 1 || got.Taints[0].Effect != apiv1.TaintEffectNoSchedule {
			t.Errorf("%s gives %v and %v", value, got.Taints, findings)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(tags.TaintPrefix+"a", "b:NoSchedule")
	f.Add(tags.ResourcePrefix+"memory", "1.5e3Gi")
	f.Add("k8s.io/cluster-autoscaler/labels/a", "b")
	f.Fuzz(func(t *testing.T, key, value string) {
		set, findings := tags.Parse("web", map[string]string{key: value})
		if wrong := tags.Check(key, value) != ""; wrong != (len(findings) == 1) {
			t.Errorf("Check finds fault: %v, but Parse gives %v", wrong, findings)
		}
		for name, amount := range set.Resources {
			if amount.MilliValue() < 0 {
				t.Errorf("%s is %v", name, amount)
			}
		}
	})
}
