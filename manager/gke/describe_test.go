package gke_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	apiv1 "k8s.io/api/core/v1"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	gkeprice "github.com/plimsoll-autoscaler/plimsoll/pricing/gke"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func build(spec *templates.Spec) *templates.Template {
	return templates.NewBuilder(templates.Options{}).Build(spec)
}

func withKubeEnv(text string) func(*compute.InstanceProperties) {
	return func(p *compute.InstanceProperties) { p.Metadata.Items[0].Value = &text }
}

var kinds = map[string]gkeemu.Pool{
	"plain":       {},
	"shared core": {MachineType: "e2-medium", DiskGiB: 30, MaxPods: 32},
	"custom":      {MachineType: "n2-custom-6-12288", Preemptible: true},
	"large":       {MachineType: "n2-highmem-96", DiskGiB: 2000},
	"Arm": {
		MachineType: "t2a-standard-8", Spot: true, Labels: map[string]string{"team": "data"},
		Taints: []apiv1.Taint{{Key: "kubernetes.io/arch", Value: "arm64", Effect: apiv1.TaintEffectNoSchedule}},
	},
	"attached GPUs":  {MachineType: "n1-standard-8", GPU: "nvidia-tesla-t4", GPUs: 2, Spot: true},
	"bundled GPU":    {MachineType: "g2-standard-8"},
	"raw SSDs":       {LocalSSDs: 2},
	"ephemeral SSDs": {LocalSSDs: 2, EphemeralSSDs: true},
	"bundled SSDs":   {MachineType: "c3-standard-8-lssd", LocalSSDs: 2, EphemeralSSDs: true},
}

func TestTemplatesMatchThePlayedKubelet(t *testing.T) {
	for name, pool := range kinds {
		for variant, edit := range map[string]func(*compute.InstanceProperties){"kube-env": nil, "formula": withKubeEnv("CLUSTER_NAME: main")} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				play(t, func(s *scene) {
					pool.Size, pool.EditTemplate = 1, edit
					spec := s.workers(pool).Spec
					template := build(spec)
					s.wantCodes(template.Findings)
					node, err := kubelet.GKEMachines(s.cloud)[0].Node(kubelet.Quirks{})
					if err != nil {
						t.Fatal(err)
					}
					if node.Labels[apiv1.LabelHostname] = template.Node.Name; edit != nil {
						delete(node.Labels, "cloud.google.com/gke-os-distribution")
					}
					if diff := cmp.Diff(node.Labels, template.Node.Labels) + cmp.Diff(node.Spec.Taints, template.Node.Spec.Taints); diff != "" {
						t.Error(diff)
					}
					for resource, has := range node.Status.Allocatable {
						planned, least := template.Node.Status.Allocatable[resource], 0.97
						if resource == apiv1.ResourceEphemeralStorage {
							least = 0.85
						}
						if ratio := planned.AsApproximateFloat64() / has.AsApproximateFloat64(); ratio > 1 || ratio < least {
							t.Errorf("%s: planned %s, and the node has %s", resource, planned.String(), has.String())
						}
					}
					if text, _ := json.Marshal(spec); strings.Contains(string(text), gkeemu.KubeletKey) {
						t.Error("the spec holds the kubelet's key")
					}
				})
			})
		}
	}
}

// Google's page on node sizes gives 3920m for 4 vCPUs, and 47060071478 bytes for a disk of 100 GiB.
func TestTheFormulaMeetsGooglesExample(t *testing.T) {
	play(t, func(s *scene) {
		allocatable := build(s.workers(gkeemu.Pool{EditTemplate: withKubeEnv("A: b")}).Spec).Node.Status.Allocatable
		if cpu, disk := allocatable.Cpu().MilliValue(), allocatable.StorageEphemeral().Value(); cpu != 3920 || disk > 47060071478 || disk < 46.8e9 {
			t.Errorf("got %dm and %d bytes", cpu, disk)
		}
	})
}

func TestPricesMatchTheBill(t *testing.T) {
	rates := filepath.Join(t.TempDir(), "rates.csv")
	if err := os.WriteFile(rates, gkeemu.Rates(), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := gkeprice.New(gkeprice.Options{Region: gkeemu.Region, RatesFile: rates})
	if err != nil {
		t.Fatal(err)
	}
	for name, pool := range kinds {
		play(t, func(s *scene) {
			pool.Size = 1
			quote := source.Book().Next(pricing.Order{Purchase: s.workers(pool).Purchase})
			if want := s.cloud.Instances()[0].PerHour(); math.Abs(quote.PerHour-want) > 1e-6 || quote.Source != pricing.Overridden {
				t.Errorf("%s: quoted %+v, and billed %g", name, quote, want)
			}
		})
	}
}

func TestRankedTypes(t *testing.T) {
	play(t, func(s *scene) {
		g := s.workers(gkeemu.Pool{MachineType: "n2-standard-4", Fallbacks: []string{"n1-standard-4", "e2-standard-4"}})
		var ranked []string
		for _, shape := range g.Purchase.Types {
			ranked = append(ranked, shape.Type)
		}
		if diff := cmp.Diff([]string{"n2-standard-4", "n1-standard-4", "e2-standard-4"}, ranked); diff != "" {
			t.Error(diff)
		}
		node := build(g.Spec).Node
		if _, typed := node.Labels["cloud.google.com/machine-family"]; typed || node.Status.Capacity.Memory().Value() > 15<<30 {
			t.Errorf("the template promises more than every type has: %v, %v", node.Labels, node.Status.Capacity)
		}
		s.cloud.SellOut("n2-standard-4", true)
		s.launch(1)
		time.Sleep(time.Minute)
		if got := s.group("workers").Instances[0].Pool.Type; got != "n1-standard-4" {
			t.Errorf("the machine is listed as %s", got)
		}
	})
}

func TestSettingsThatChangeWhatANodeOffers(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{MachineType: "n1-standard-8", GPU: "nvidia-tesla-a100", GPUs: 2, EditTemplate: func(p *compute.InstanceProperties) {
			withKubeEnv("AUTOSCALER_ENV_VARS: kube_reserved=cpu=500m;extended_resources=example.com/dongle=3")(p)
			p.AdvancedMachineFeatures = &compute.AdvancedMachineFeatures{ThreadsPerCore: 1}
		}})
		s.cloud.EditPool("workers", func(p *container.NodePool) {
			p.Config.Accelerators[0].GpuPartitionSize = "3g.20gb"
			p.Config.Accelerators[0].GpuSharingConfig = &container.GPUSharingConfig{MaxSharedClientsPerGpu: 3}
		})
		g := s.group("workers")
		for name, want := range map[apiv1.ResourceName]string{"cpu": "3500m", "nvidia.com/gpu": "12", "example.com/dongle": "3"} {
			if got := build(g.Spec).Node.Status.Allocatable[name]; got.String() != want {
				t.Errorf("%s: got %s, want %s", name, got.String(), want)
			}
		}
		if shape := g.Purchase.Types[0]; shape.CPUs != 8 || shape.Accelerators != 2 {
			t.Errorf("billed for %+v", shape)
		}
	})
}

func TestAnUnreadableTemplateIsAFindingUntilItIsReadable(t *testing.T) {
	for _, operation := range []string{gkeemu.GetTemplate, gkeemu.GetMachineType} {
		play(t, func(s *scene) {
			s.cloud.Deny(operation)
			g := s.workers(gkeemu.Pool{Size: 1})
			s.wantCodes(g.Findings, gke.CodeUnreadable)
			if s.list(); g.Spec != nil || len(g.Instances) != 1 || len(s.cloud.Calls(operation)) != 1 {
				t.Errorf("listed %+v after %d calls", g, len(s.cloud.Calls(operation)))
			}
			s.cloud.Deny()
			time.Sleep(5 * time.Minute)
			s.wantCodes(s.group("workers").Findings)
		})
	}
}
