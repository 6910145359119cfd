package kubelet

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
)

func m5Large(name string) Machine {
	return Machine{
		Name: name, ProviderID: "aws:///us-east-1a/" + name, Group: "general", Type: "m5.large",
		Region: "us-east-1", Zone: "us-east-1a", CPUs: 2, MemoryMiB: 8192, ENIs: 3, IPsPerENI: 10, VolumeLimit: 25,
	}
}

func zipped(t *testing.T, text string) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	if _, err := writer.Write([]byte(text)); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

const nodeConfig = `Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: application/node.eks.aws

---
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      maxPods: 50
      systemReserved: {memory: 200Mi}
    flags: ["--node-labels=team=ml", "--register-with-taints=ml=yes:NoSchedule"]
--B--
`

func TestNode(t *testing.T) {
	type result struct {
		MilliCPUs, Pods, WithheldMiB int64
		Team, Taints                 string
	}
	for name, test := range map[string]struct {
		change func(*Machine)
		want   result
	}{
		"stock":   {func(*Machine) {}, result{1930, 29, 674, "", ""}},
		"plain":   {func(m *Machine) { m.OS = Plain }, result{2000, 110, 100, "", ""}},
		"windows": {func(m *Machine) { m.OS = Windows }, result{2000, 110, 500, "", ""}},
		"managed, large": {
			func(m *Machine) { m.CPUs, m.ENIs, m.IPsPerENI, m.MemoryMiB, m.CapsPods = 96, 15, 50, 393216, true },
			result{95690, 250, 8462, "", ""},
		},
		"AL2 reserves for its addresses, whatever the limit": {
			func(m *Machine) {
				m.OS = AL2
				m.UserData = []byte(`/etc/eks/bootstrap.sh c --kubelet-extra-args '--max-pods 110 --node-labels=team=web'`)
			},
			result{1930, 110, 674, "web", ""},
		},
		"a flag replaces the whole reservation": {
			func(m *Machine) {
				m.UserData = []byte(`--kube-reserved=memory=1Gi --eviction-hard=memory.available<200Mi`)
			},
			result{2000, 29, 1224, "", ""},
		},
		"NodeConfig, zipped, with CRLF": {
			func(m *Machine) { m.UserData = zipped(t, strings.ReplaceAll(nodeConfig, "\n", "\r\n")) },
			result{1930, 50, 874, "ml", "ml=yes:NoSchedule"},
		},
		"Bottlerocket reserves for its limit": {
			func(m *Machine) {
				m.OS = Bottlerocket
				m.UserData = []byte("[settings.kubernetes]\nmax-pods = 110\nnode-labels.team = 'db'\nnode-taints.db = ['yes:NoExecute']")
			},
			result{1930, 110, 1565, "db", "db=yes:NoExecute"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			machine := m5Large("i-1")
			test.change(&machine)
			node, err := machine.Node(Quirks{})
			if err != nil {
				t.Fatal(err)
			}
			left := node.Status.Allocatable
			got := result{
				MilliCPUs: left.Cpu().MilliValue(), Pods: left.Pods().Value(), Team: node.Labels["team"],
				WithheldMiB: (node.Status.Capacity.Memory().Value() - left.Memory().Value()) / mib,
			}
			for _, taint := range node.Spec.Taints {
				got.Taints += taint.ToString()
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMemoryVariesBelowNominal(t *testing.T) {
	sizes, same := map[int64]bool{}, map[int64]bool{}
	for i := range 100 {
		machine := Machine{Name: fmt.Sprint("i-", i), MemoryMiB: 32768}
		sizes[machine.memory(&Quirks{})], same[machine.memory(&Quirks{SameMemory: true})] = true, true
		if lost := 1 - float64(machine.memory(&Quirks{}))/float64(32*gib); lost < 0.027 || lost > 0.05 {
			t.Errorf("%s loses %.3f of its memory", machine.Name, lost)
		}
	}
	if len(sizes) < 2 || len(same) != 1 {
		t.Errorf("%d sizes, and %d with SameMemory; want several and one", len(sizes), len(same))
	}
}

func TestQuirks(t *testing.T) {
	machine := m5Large("i-1")
	taints := []apiv1.Taint{{Key: "secret", Effect: apiv1.TaintEffectNoSchedule}}
	node, err := machine.Node(Quirks{ProviderIDZone: "use1-az4", Labels: map[string]string{"team": "x"}, Taints: taints})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(apiv1.NodeSpec{ProviderID: "aws:///use1-az4/i-1", Taints: taints}, node.Spec); diff != "" {
		t.Error(diff)
	}
	if node.Labels["team"] != "x" || node.Labels[apiv1.LabelTopologyZone] != "us-east-1a" {
		t.Errorf("labels are %v", node.Labels)
	}
}
