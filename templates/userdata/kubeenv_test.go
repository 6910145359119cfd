package userdata_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

func TestParseKubeEnv(t *testing.T) {
	gaps := func(gaps ...userdata.Gap) userdata.KubeEnv {
		return userdata.KubeEnv{Settings: userdata.Settings{Gaps: gaps}}
	}
	taints := []apiv1.Taint{{Key: "gpu", Value: "present", Effect: apiv1.TaintEffectNoSchedule}}
	for text, want := range map[string]userdata.KubeEnv{
		"AUTOSCALER_ENV_VARS: kube_reserved=cpu=80m,memory=2Gi;node_labels=a=b,c=;node_taints=gpu=present:NoSchedule;arch=arm64;os=linux;" +
			"evictionHard=memory.available=200Mi,nodefs.inodesFree=5%;ephemeral_storage_local_ssd_count=2;extended_resources=x/y=2\n" +
			"KUBELET_ARGS: --v=2\n  --max-pods=64\nNODE_LABELS: old=label\nENABLE_THINGS: true\n": {
			Settings: userdata.Settings{
				Labels: map[string]string{"a": "b", "c": ""}, Taints: taints, MaxPods: 64,
				KubeReserved: userdata.Overrides{Values: map[string]string{"cpu": "80m", "memory": "2Gi"}},
				EvictionHard: userdata.Overrides{Values: map[string]string{"memory.available": "200Mi"}},
			},
			OS: "linux", Arch: "arm64", EphemeralSSDs: 2, Resources: map[string]string{"x/y": "2"},
		},
		"NODE_LABELS: old=label\r\nNODE_TAINTS: gpu=present:NoSchedule\r\n": {
			Settings: userdata.Settings{Labels: map[string]string{"old": "label"}, Taints: taints},
		},
		"AUTOSCALER_ENV_VARS: kube_reserved=cpu=lots;ephemeral_storage_local_ssd_count=-1": gaps(
			userdata.Gap{Setting: userdata.KubeReserved, Reason: userdata.Invalid}, userdata.Gap{Setting: userdata.LocalDisks, Reason: userdata.Invalid}),
		"":                         gaps(userdata.Gap{Setting: userdata.Everything, Reason: userdata.Malformed}),
		"KUBELET_KEY: [secret":     gaps(userdata.Gap{Setting: userdata.Everything, Reason: userdata.Malformed}),
		strings.Repeat("[", 2<<20): gaps(userdata.Gap{Setting: userdata.Everything, Reason: userdata.TooLarge}),
	} {
		want.Family = userdata.GKE
		if diff := cmp.Diff(want, userdata.ParseKubeEnv(text), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%.40q: %s", text, diff)
		}
	}
}
