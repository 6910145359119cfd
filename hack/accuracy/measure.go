package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// realNode is one record of a list of nodes. Any field may be null.
type realNode struct {
	InstanceType      string
	OSFamily          userdata.Family
	ManagedNodeGroup  bool
	InferredDiskGiB   int64
	Capacity          apiv1.ResourceList
	Allocatable       apiv1.ResourceList
	ExtendedResources apiv1.ResourceList
	// Customisation says, in words, how a Customised node differs from stock.
	Customised    bool
	Customisation string
}

func measure(path string) (*result, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, err
	}
	var nodes []realNode
	var table struct{ OverheadMiB map[string]int64 }
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		err = json.Unmarshal(data, &nodes)
	} else {
		err = json.Unmarshal(data, &table)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(table.OverheadMiB)) {
		machine, _ := catalogue.Builtin().Lookup(name)
		memory := resource.NewQuantity((machine.MemoryMiB-table.OverheadMiB[name])<<20, resource.BinarySI)
		nodes = append(nodes, realNode{InstanceType: name, OSFamily: userdata.Bottlerocket, Capacity: apiv1.ResourceList{apiv1.ResourceMemory: *memory}})
	}

	var r result
	var unknown []string
	for _, node := range nodes {
		if machine, known := catalogue.Builtin().Lookup(node.InstanceType); known {
			r.compare(&node, machine)
		} else {
			unknown = append(unknown, cmp.Or(node.InstanceType, "(not stated)"))
		}
	}
	if len(unknown) > 0 {
		r.notes = append(r.notes, "left out, as the catalogue lacks the type: "+strings.Join(unknown, ", "))
	}
	if len(r.comparisons) == 0 {
		return nil, errors.New(`it has nothing to compare: give a list of nodes with "instanceType", or an object with "overheadMiB"`)
	}
	return &r, nil
}

// compare builds the template of a group that would have launched the node. The records have no user data, so a
// pod limit set by hand is given as a setting, and figures that depend on other changes are left out.
func (r *result) compare(node *realNode, machine templates.Machine) {
	changed := func(word string) bool { return node.Customised && strings.Contains(node.Customisation, word) }
	efas := node.ExtendedResources["vpc.amazonaws.com/efa"]
	candidate := templates.Candidate{
		Machine: machine,
		Image:   templates.Image{Family: cmp.Or(node.OSFamily, userdata.AL2023)},
		Disks:   map[string]int64{"/dev/xvda": node.InferredDiskGiB, "/dev/xvdb": node.InferredDiskGiB},
		EFAs:    efas.Value(),
	}
	skip := map[apiv1.ResourceName]bool{
		apiv1.ResourceEphemeralStorage: node.InferredDiskGiB == 0,
		"nvidia.com/gpu":               changed("advertised"),
	}
	if changed("pods") {
		candidate.Boot.MaxPods, skip[apiv1.ResourcePods] = node.Allocatable.Pods().Value(), true
	}
	if changed("instance store") {
		candidate.Boot.LocalStorage, skip[apiv1.ResourceEphemeralStorage] = userdata.RAID0, false
	}
	spec := &templates.Spec{Candidates: []templates.Candidate{candidate}}
	if node.ManagedNodeGroup {
		spec.Managed = &templates.Managed{CapsPods: true}
	}
	builder := templates.NewBuilder(templates.Options{})
	builder.SetCluster(templates.ClusterFacts{PodENIs: true})
	ours := builder.Build(spec).Node.Status

	add := func(kind string, ours, actual apiv1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(actual)) {
			if estimate, amount := ours[name], actual[name]; !skip[name] && amount.Sign() > 0 {
				r.comparisons = append(r.comparisons, comparison{machine.Name, kind + string(name), estimate.MilliValue(), amount.MilliValue()})
			}
		}
	}
	add("capacity ", ours.Capacity, node.Capacity)
	add("extended ", ours.Allocatable, node.ExtendedResources)
	if changed("reservations") || node.Customised && node.Customisation == "" {
		r.notes = append(r.notes, fmt.Sprintf("allocatable left out for %s: %s", machine.Name, cmp.Or(node.Customisation, "customised")))
		return
	}
	add("allocatable ", ours.Allocatable, node.Allocatable)
}
