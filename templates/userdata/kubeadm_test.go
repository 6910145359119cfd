package userdata

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
)

func TestParseKubeadm(t *testing.T) {
	full := Settings{
		Labels: map[string]string{"team": "web"}, Taints: []apiv1.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}},
		KubeReserved: Overrides{Values: map[string]string{"cpu": "200m", "memory": "1Gi"}, Replace: true},
	}
	const flags = "--node-labels=team=web --register-with-taints gpu=yes:NoSchedule --kube-reserved=cpu=200m,memory=1Gi"
	for name, test := range map[string]struct {
		text string
		want Settings
	}{
		"echo":         {"#!/bin/sh\n# --max-pods=9\necho \"KUBELET_EXTRA_ARGS=\\\"" + flags + "\\\"\" > /etc/default/kubelet\r\n", full},
		"written file": {"#cloud-config\nwrite_files:\n- path: /etc/default/kubelet\n  content: KUBELET_EXTRA_ARGS=" + flags, full},
		"v1beta3": {"#!/bin/sh\ncat >join.yaml <<EOF\nnodeRegistration:\n  kubeletExtraArgs:\n    node-labels: \"team=web\"\n" +
			"    register-with-taints: gpu=yes:NoSchedule\n    kube-reserved: cpu=200m,memory=1Gi\nEOF", full},
		"v1beta4": {"#!/bin/sh\ncat >join.yaml <<EOF\n  kubeletExtraArgs:\n  - name: \"max-pods\"\n    value: \"64\"\nEOF", Settings{MaxPods: 64}},
		"computed": {"#!/bin/sh\nkubelet --node-labels=id=$(cat /etc/id),team=web --max-pods=$PODS",
			Settings{Labels: full.Labels, Gaps: []Gap{{NodeLabels, Computed}, {MaxPods, Computed}}}},
		"no flags": {"#!/bin/sh\nkubeadm join 10.0.0.1:6443 --token secret", Settings{}},
	} {
		if diff := cmp.Diff(test.want, ParseKubeadm([]byte(test.text))); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}
