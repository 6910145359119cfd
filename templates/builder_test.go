package templates_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

const nodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"

type change func(*templates.Spec)

// group describes a stock AL2023 group of the types, which are separated by spaces.
func group(types string, changes ...change) *templates.Spec {
	spec := &templates.Spec{
		Group: "web", Region: "us-east-1", Revision: "1", Tags: map[string]string{},
		Zones: []templates.Zone{{Name: "us-east-1a", ID: "use1-az4"}, {Name: "us-east-1b"}},
	}
	for name := range strings.FieldsSeq(types) {
		machine, _ := catalogue.Builtin().Lookup(name)
		spec.Candidates = append(spec.Candidates, templates.Candidate{
			Machine: machine, Image: templates.Image{ID: "ami-1"}, Boot: userdata.Settings{Family: userdata.AL2023},
		})
	}
	for _, apply := range changes {
		apply(spec)
	}
	return spec
}

func each(apply func(*templates.Candidate)) change {
	return func(spec *templates.Spec) {
		for i := range spec.Candidates {
			apply(&spec.Candidates[i])
		}
	}
}

func boot(text string) change {
	return each(func(c *templates.Candidate) { c.Boot = userdata.Parse([]byte(text)) })
}

func kubelet(spec string) change { return boot(nodeConfig + "spec: {kubelet: {" + spec + "}}") }

func bootstrap(arguments string) change {
	return boot("#!/bin/bash\n/etc/eks/bootstrap.sh prod " + arguments)
}

func image(family userdata.Family) change {
	return each(func(c *templates.Candidate) { c.Image.Family, c.Boot = family, userdata.Settings{} })
}

func disk(device string, size int64) change {
	return each(func(c *templates.Candidate) { c.Disks = map[string]int64{device: size} })
}

func tag(key, value string) change { return func(spec *templates.Spec) { spec.Tags[key] = value } }

func managed(spec *templates.Spec) { spec.Managed = &templates.Managed{CapsPods: true} }

func build(spec *templates.Spec) *templates.Template {
	return templates.NewBuilder(templates.Options{}).Build(spec)
}

func codes(template *templates.Template) (codes []finding.Code) {
	for _, f := range template.Findings {
		codes = append(codes, f.Code)
	}
	return slices.Compact(codes)
}

func fit(template *templates.Template, name apiv1.ResourceName, request string) int64 {
	room, wanted := template.Node.Status.Allocatable[name], resource.MustParse(request)
	return room.MilliValue() / wanted.MilliValue()
}

func TestCasesThatUpstreamGetsWrong(t *testing.T) {
	for name, c := range map[string]struct {
		spec     *templates.Spec
		resource apiv1.ResourceName
		request  string
		pods     int64
	}{
		"7500Mi does not fit an m5.large":        {group("m5.large"), "memory", "7500Mi", 0},
		"100 tiny pods need four of them":        {group("m5.large"), "pods", "1", 29},
		"60Gi fits a 100 GiB root volume":        {group("m5.large", disk("/dev/xvda", 100)), "ephemeral-storage", "60Gi", 1},
		"an inf2.xlarge has a Neuron device":     {group("inf2.xlarge"), "aws.amazon.com/neuron", "1", 1},
		"a g4ad.xlarge has no NVIDIA GPU":        {group("g4ad.xlarge"), "nvidia.com/gpu", "1", 0},
		"6 CPUs do not fit if c5.large may come": {group("c5.2xlarge c5.large"), "cpu", "6", 0},
		"any NVIDIA type has one GPU":            {group("p4d.24xlarge g4dn.xlarge g6f.large"), "nvidia.com/gpu", "1", 1},
		"Windows has addresses":                  {group("m5.large", image(userdata.Windows)), "vpc.amazonaws.com/PrivateIPv4Address", "1", 9},
	} {
		if got := fit(build(c.spec), c.resource, c.request); got != c.pods {
			t.Errorf("%s: room for %d pods, want %d", name, got, c.pods)
		}
	}

	if labels := build(group("m5.large", image(userdata.Windows))).Node.Labels; labels[apiv1.LabelOSStable] != "windows" {
		t.Errorf("a Windows image gives %v", labels)
	}
	tainted := build(group("m5.large", tag(tags.TaintPrefix+"team", "NoSchedule")))
	if diff := cmp.Diff([]apiv1.Taint{{Key: "team", Effect: apiv1.TaintEffectNoSchedule}}, tainted.Node.Spec.Taints); diff != "" {
		t.Error(diff)
	}
	for key, form := range map[string]string{tags.TaintPrefix + "team": "<value>:<effect>", tags.Prefix + "app": "label/<name>"} {
		findings := build(group("m5.large", tag(key, "ml"))).Findings
		if len(findings) != 1 || findings[0].Group != "web" || !strings.Contains(findings[0].Cause, key) || !strings.Contains(findings[0].Remedy, form) {
			t.Errorf("%s gives %v", key, findings)
		}
	}
}

func TestLabels(t *testing.T) {
	template := build(group("g6.xlarge",
		kubelet(`flags: ["--node-labels=a=boot,b=boot,c=boot,d=boot"]`),
		each(func(c *templates.Candidate) { c.Image.KubernetesMinor = 35 }),
		tag(tags.LabelPrefix+"c", "tag"), tag(tags.LabelPrefix+"d", "tag"), tag("eks:nodegroup-name", "web"), tag("eks:cluster-name", "prod"),
		func(spec *templates.Spec) {
			spec.Labels = map[string]string{"b": "cloud", "c": "cloud"}
			spec.Managed = &templates.Managed{Labels: map[string]string{"d": "managed"}}
		}))
	want := map[string]string{
		"a": "boot", "b": "cloud", "c": "tag", "d": "managed", "eks.amazonaws.com/nodegroup": "web", "nvidia.com/gpu.present": "true",
		"kubernetes.io/hostname": template.Node.Name,
		"kubernetes.io/os":       "linux", "beta.kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
		"node.kubernetes.io/instance-type": "g6.xlarge", "beta.kubernetes.io/instance-type": "g6.xlarge",
		"topology.kubernetes.io/region": "us-east-1", "failure-domain.beta.kubernetes.io/region": "us-east-1",
		"topology.kubernetes.io/zone": "us-east-1a", "failure-domain.beta.kubernetes.io/zone": "us-east-1a",
		"topology.ebs.csi.aws.com/zone": "us-east-1a", "topology.k8s.aws/zone-id": "use1-az4",
	}
	if diff := cmp.Diff(want, template.Node.Labels); diff != "" {
		t.Error(diff)
	}
}

func TestZones(t *testing.T) {
	template := build(group("m5.large"))
	tagged := build(group("m5.large", tag(tags.LabelPrefix+apiv1.LabelTopologyZone, "us-east-1b")))
	if diff := cmp.Diff(tagged.Node.Labels, template.InZone("us-east-1b").Labels); diff != "" {
		t.Error(diff)
	}
	for key, value := range tagged.Node.Labels {
		if value == "us-east-1a" || value == "use1-az4" {
			t.Errorf("%s still names the first zone", key)
		}
	}
	if template.InZone("us-east-1c") != nil || template.Node.Labels[apiv1.LabelTopologyZone] != "us-east-1a" {
		t.Error("InZone accepts a foreign zone, or changes the template")
	}
}

func TestOneTaintForAKeyAndEffect(t *testing.T) {
	template := build(group("m5.large", kubelet(`flags: ["--register-with-taints=a=boot:NoSchedule,b=boot:NoSchedule,b:NoExecute"]`),
		tag(tags.TaintPrefix+"a", "tag:NoSchedule"), tag(tags.TaintPrefix+"b", "tag:NoSchedule"),
		func(spec *templates.Spec) {
			spec.Managed = &templates.Managed{Taints: []apiv1.Taint{{Key: "b", Effect: "NoSchedule"}}}
		}))
	want := []apiv1.Taint{{Key: "a", Value: "tag", Effect: "NoSchedule"}, {Key: "b", Effect: "NoExecute"}, {Key: "b", Effect: "NoSchedule"}}
	if diff := cmp.Diff(want, template.Node.Spec.Taints); diff != "" {
		t.Error(diff)
	}
}

func TestMixedGroup(t *testing.T) {
	template := build(group("g4dn.xlarge c6g.xlarge r5.large"))
	for name, smallest := range map[apiv1.ResourceName]string{"cpu": "r5.large", "memory": "c6g.xlarge", "pods": "r5.large", "nvidia.com/gpu": "r5.large"} {
		if got, want := template.Node.Status.Allocatable[name], build(group(smallest)).Node.Status.Allocatable[name]; !got.Equal(want) {
			t.Errorf("%s is %s, want %s", name, &got, &want)
		}
	}
	varying := []string{"beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type", "kubernetes.io/arch", "node.kubernetes.io/instance-type"}
	if diff := cmp.Diff(varying, template.VaryingLabels); diff != "" || !template.Mixed {
		t.Error(diff, template.Mixed)
	}
	for _, key := range varying {
		if value, has := template.Node.Labels[key]; has {
			t.Errorf("the template promises %s=%s", key, value)
		}
	}
}

func TestFindings(t *testing.T) {
	computedPods := bootstrap(`--kubelet-extra-args "--max-pods=$(hunter2)"`)
	computedLabel := bootstrap(`--kubelet-extra-args "--node-labels=hunter2=$X"`)
	for name, c := range map[string]struct {
		spec *templates.Spec
		want []finding.Code
	}{
		"stock":                      {group("m5.large m6i.large m5a.large"), nil},
		"no types":                   {group(""), []finding.Code{templates.CodeNoTemplate}},
		"a type of unknown size":     {group("m5.large m99.large"), []finding.Code{templates.CodeNoTemplate}},
		"uneven types":               {group("c5.2xlarge c5.large"), []finding.Code{templates.CodeUnevenTypes}},
		"a computed limit":           {group("m5.large", computedPods), []finding.Code{templates.CodeUserData}},
		"a computed limit, tagged":   {group("m5.large", computedPods, tag(tags.ResourcePrefix+"pods", "20")), nil},
		"a computed label":           {group("m5.large", computedLabel), []finding.Code{templates.CodeUserData}},
		"a computed label, tagged":   {group("m5.large", computedLabel, tag(tags.LabelPrefix+"a", "b")), nil},
		"a broken expression":        {group("m5.large", kubelet("maxPodsExpression: hunter2 +")), []finding.Code{templates.CodeUserData}},
		"prefixes that go unused":    {group("m5.large", tag(tags.PrefixDelegation, "true")), []finding.Code{templates.CodeTagIneffective}},
		"more reserved than present": {group("t3.nano", boot("settings.kubernetes.max-pods = 110")), []finding.Code{templates.CodeNoRoom}},
	} {
		template := build(c.spec)
		if diff := cmp.Diff(c.want, codes(template)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if (template.Node == nil) != slices.Contains(c.want, templates.CodeNoTemplate) {
			t.Errorf("%s: the node is %v", name, template.Node)
		}
		for _, f := range template.Findings {
			if strings.Contains(f.String(), "hunter2") {
				t.Errorf("%s: quotes user data: %s", name, f)
			}
		}
	}
}

func TestFingerprint(t *testing.T) {
	const types = "m5.large m6i.large"
	base := build(group(types)).Fingerprint
	for name, c := range map[string]struct {
		spec *templates.Spec
		same bool
	}{
		"another ranking": {group("m6i.large m5.large"), true},
		"unrelated tags":  {group(types, tag("Owner", "me"), tag(tags.Discount, "5%"), tag(tags.ScaleInProtection, "none")), true},
		"an option":       {group(types, tag(tags.OptionPrefix+"scaledownunneededtime", "1m")), true},
		"a zone ID":       {group(types, func(spec *templates.Spec) { spec.Zones[1].ID = "use1-az6" }), true},
		"fewer types":     {group("m5.large"), false},
		"a revision":      {group(types, func(spec *templates.Spec) { spec.Revision = "2" }), false},
		"a disk":          {group(types, disk("/dev/xvda", 50)), false},
		"a label":         {group(types, tag(tags.LabelPrefix+"a", "b")), false},
		"a taint":         {group(types, tag(tags.TaintPrefix+"a", "NoSchedule")), false},
		"a resource":      {group(types, tag(tags.ResourcePrefix+"cpu", "1")), false},
		"no CSI driver":   {group(types, tag(tags.CSIDriver, tags.None)), false},
	} {
		if same := build(c.spec).Fingerprint == base; same != c.same {
			t.Errorf("%s: the fingerprint stays the same: %v", name, same)
		}
	}
}

func BenchmarkBuildEveryType(b *testing.B) {
	var names []string
	for _, machine := range catalogue.Builtin().All() {
		names = append(names, machine.Name)
	}
	spec, builder := group(strings.Join(names, " ")), templates.NewBuilder(templates.Options{})
	for b.Loop() {
		builder.Build(spec)
	}
}
