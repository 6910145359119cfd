package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/internal/valid"
)

// samples all say the same, each in its family's way.
var samples = map[string]Family{"managed-al2": AL2, "eksctl": AL2, "nodeconfig": AL2023, "bottlerocket": Bottlerocket, "windows": Windows}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inMIME(boundary, text string) string {
	return fmt.Sprintf("Content-Type: multipart/mixed; boundary=%s\n\n--%[1]s\nContent-Type: text/plain\n\n%s\n--%[1]s--\n", boundary, text)
}

func TestEveryFormatInEveryWrapping(t *testing.T) {
	for name, family := range samples {
		text := sample(t, name)
		want := Settings{
			Family: family, MaxPods: 50, Labels: map[string]string{"team": "ml"},
			Taints: []apiv1.Taint{{Key: "gpu", Value: "yes", Effect: apiv1.TaintEffectNoSchedule}},
		}
		for wrapping, raw := range map[string]string{
			"plain": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "blank lines first": "\n\n" + text,
			"UTF-16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
			"gzip":   zipped(text), "base64": encoded(text), "MIME": inMIME("outer", text),
			"binary part": inMIME("outer", zipped(text)), "all": zipped(inMIME("outer", encoded(zipped(text)))),
		} {
			if diff := cmp.Diff(want, Parse([]byte(raw))); diff != "" {
				t.Errorf("%s, %s: %s", name, wrapping, diff)
			}
		}
	}
}

func check(t *testing.T, text string, want Settings) {
	t.Helper()
	if diff := cmp.Diff(want, Parse([]byte(text))); diff != "" {
		t.Errorf("%.300s\n%s", text, diff)
	}
}

func TestShell(t *testing.T) {
	const boot = "/etc/eks/bootstrap.sh prod --kubelet-extra-args "
	const usesN = boot + `"--max-pods=$N"`
	known := Settings{MaxPods: 7}
	unknown := Settings{Gaps: []Gap{{MaxPods, Computed}}}
	noFlags := Settings{Gaps: []Gap{{KubeletFlags, Computed}}}
	for script, want := range map[string]Settings{
		"N=7\n" + usesN: known,
		"export N=3; N=7; " + usesN + " 2>&1 | tee log":                           known,
		"if true; then N=7; " + usesN + "; fi":                                    known,
		"N=7; until " + usesN + "; do sleep 1; done":                              known,
		"main() { local N=7; " + usesN + "; }; main":                              known,
		"N=7 && sudo -E bash " + usesN + " || exit 1":                             known,
		`bash -c '` + boot + `--max-pods=7'`:                                      known,
		boot + "--max-pods=3 --kubelet-extra-args --max-pods\\ 7":                 known,
		"export KUBELET_EXTRA_ARGS=--max-pods=7\n/etc/eks/bootstrap.sh c":         known,
		"KUBELET_EXTRA_ARGS=--max-pods=7 /etc/eks/bootstrap.sh $CLUSTER":          known,
		"MORE='--kubelet-extra-args --max-pods=7'; /etc/eks/bootstrap.sh c $MORE": known,

		usesN:                                       unknown,
		usesN + "; N=7":                             unknown,
		"N=7 " + usesN:                              unknown,
		"N=$(calculate); " + usesN:                  unknown,
		"N=7; [ -f x ] && N=8; " + usesN:            unknown,
		"N=7; if x; then N=8; fi; " + usesN:         unknown,
		"N=7; case $X in a) N=8;; esac; " + usesN:   unknown,
		"N=7; for N in 1 2; do :; done; " + usesN:   unknown,
		"N=7; while x; do " + usesN + "; N=8; done": unknown,
		"f() { N=8; }; N=7; f; " + usesN:            unknown,
		"N=7; read -r N; " + usesN:                  unknown,
		"N=7; ((N++)); " + usesN:                    unknown,
		"N=7; let N=N*2; " + usesN:                  unknown,
		"N=7; . /etc/profile; " + usesN:             unknown,
		"N=7; " + boot + `"--max-pods=${N/7/8}"`:    unknown,
		"retry 5 " + boot + "--max-pods=7":          noFlags,
		"cat <<EOF >join.service\nExecStart=" + boot + "--max-pods=7\nEOF": noFlags,
		boot + `"$FLAGS"`:               noFlags,
		"/etc/eks/bootstrap.sh c $MORE": noFlags,
		"if x; then " + boot + "--max-pods=1; else " + boot + "--max-pods=2; fi": noFlags,

		"KUBELET_EXTRA_ARGS=--max-pods=7\n/etc/eks/bootstrap.sh c":                                         {},
		"/etc/eks/bootstrap.sh c --use-max-pods false --local-disks raid0":                                 {NoENILimit: true, LocalStorage: RAID0},
		"/etc/eks/bootstrap.sh c --local-disks mount":                                                      {},
		"sed -i s/a/b/ /etc/eks/bootstrap.sh; /etc/eks/bootstrap.sh c":                                     {Gaps: []Gap{{KubeletConfig, Computed}}},
		"F=/etc/kubernetes/kubelet/kubelet-config.json; echo \"$(jq . $F)\" > $F; /etc/eks/bootstrap.sh c": {Gaps: []Gap{{KubeletConfig, Computed}}},
		boot + "'hunter2": {Gaps: []Gap{{Everything, Malformed}}},
		boot + `"--node-labels=a=b,id=$(curl x) --register-with-taints=t=$V:NoExecute"`: {
			Labels: map[string]string{"a": "b"}, Taints: []apiv1.Taint{{Key: "t", Effect: apiv1.TaintEffectNoExecute}},
			Gaps: []Gap{{NodeLabels, Computed}, {NodeTaints, Computed}},
		},
		boot + `'--register-with-taints=a:NoSchedule --register-with-taints b:NoExecute --node-labels=a=1 --node_labels="b=2"'`: {
			Labels: map[string]string{"a": "1", "b": "2"}, Taints: []apiv1.Taint{{Key: "b", Effect: apiv1.TaintEffectNoExecute}},
		},
		boot + `'--kube-reserved cpu=1,pid=9 --kube-reserved=memory=1Gi --eviction-hard=memory.available<5% --reserved-cpus=0-2,8 --pods-per-core=4'`: {
			KubeReserved: Overrides{map[string]string{"cpu": "1", "memory": "1Gi"}, true},
			EvictionHard: Overrides{map[string]string{SignalMemory: "5%"}, true}, ReservedCPUs: 4, PodsPerCore: 4,
		},
		boot + `"--kube-reserved=cpu=1,memory=$M"`: {KubeReserved: Overrides{Values: map[string]string{"cpu": "1"}}, Gaps: []Gap{{KubeReserved, Computed}}},
		boot + `'--max-pods=hunter2 --node-labels=hunter2=$X --system-reserved=memory=1e999999999'`: {
			SystemReserved: Overrides{Replace: true}, Gaps: []Gap{{MaxPods, Invalid}, {NodeLabels, Invalid}, {SystemReserved, Invalid}},
		},
	} {
		want.Family = AL2
		check(t, "#!/bin/bash\n"+script, want)
	}
}

const header = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"

func TestOtherFormats(t *testing.T) {
	for text, want := range map[string]Settings{
		"":                                      {},
		"#!/bin/sh\nyum install -y htop":        {},
		"#!/bin/sh\necho /etc/eks/bootstrap.sh": {},
		"#!/bin/sh\n/opt/app/bootstrap.sh":      {},
		`{"ignition": {"version": "3.0.0"}}`:    {},
		"#!/bin/bash\nNODEUP_URL_AMD64=https://a.test/n\n": {Family: KOps},

		header + `spec:
  instance: {localStorage: {strategy: RAID10}}
  kubelet:
    maxPodsExpression: max_pods - 1
    config:
      maxPods: 9
      kubeReserved: {cpu: 1, memory: 2Gi}
      systemReserved: {memory: 1Gi}
      evictionHard: {nodefs.available: 15%, imagefs.available: 1%}
    flags: [--max-pods=8, --system-reserved=cpu=5m]`: {
			Family: AL2023, LocalStorage: RAID10, MaxPodsExpression: "max_pods - 1", MaxPods: 8,
			KubeReserved:   Overrides{Values: map[string]string{"cpu": "1", "memory": "2Gi"}},
			SystemReserved: Overrides{map[string]string{"cpu": "5m"}, true},
			EvictionHard:   Overrides{Values: map[string]string{SignalDisk: "15%"}},
		},
		header + "spec: {kubelet: {flags: hunter2, config: {maxPods: 9}}}":                     {Family: AL2023, MaxPods: 9, Gaps: []Gap{{KubeletConfig, Invalid}}},
		header + strings.Repeat("spec: 1\n", 5000) + "spec: {kubelet: {config: {maxPods: 9}}}": {Family: AL2023, MaxPods: 9},
		header + "spec: [hunter2": {Family: AL2023, Gaps: []Gap{{Everything, Malformed}}},
		"#!/bin/bash\nN=9\ncat <<EOF >/tmp/n.yaml\n" + header + "spec: {kubelet: {config: {maxPods: $N}, flags: [\"--node-labels=z=$Z\"]}}\nEOF\nnodeadm init": {
			Family: AL2023, MaxPods: 9, Gaps: []Gap{{NodeLabels, Computed}},
		},

		`[settings.kubernetes]
reserved-cpus = "0-1"
node-labels = {"a.io/b" = "c", spot = true}
node-taints = {t = ["a:NoSchedule", ":NoExecute"]}
kube-reserved = {memory = "1Gi"}
eviction-hard = {"memory.available" = "5%"}
[settings.bootstrap-commands.disks]
commands = [["apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/kubelet"]]`: {
			Family: Bottlerocket, ReservedCPUs: 2, Labels: map[string]string{"a.io/b": "c", "spot": "true"}, LocalStorage: RAID0,
			Taints:       []apiv1.Taint{{Key: "t", Value: "a", Effect: "NoSchedule"}, {Key: "t", Effect: "NoExecute"}},
			KubeReserved: Overrides{Values: map[string]string{"memory": "1Gi"}},
			EvictionHard: Overrides{map[string]string{SignalMemory: "5%"}, true},
		},
		"[settings.kubernetes]\nmax-pods = hunter2": {Family: Bottlerocket, Gaps: []Gap{{Everything, Malformed}}},

		"<powershell>& $S -KubeletExtraArgs $Other</powershell>":                           {Family: Windows, Gaps: []Gap{{KubeletFlags, Computed}}},
		"<powershell>$N='1'; if ($x) { $N='2' }; & $S -KubeletExtraArgs \"--max-pods=$N\"": {Family: Windows, Gaps: []Gap{{MaxPods, Computed}}},
		"<powershell>$N = 9\n& $S -KubeletExtraArgs \"--max-pods=$N\"</powershell>":        {Family: Windows, MaxPods: 9},
		"<PowerShell>$A='--max-pods'\n$A+='=9'\n& $S -KubeletExtraArgs:$A</PowerShell>":    {Family: Windows, MaxPods: 9},
		"<powershell>& $S -KubeletExtraArgs 'hunter2</powershell>":                         {Family: Windows, Gaps: []Gap{{Everything, Malformed}}},

		"#cloud-config\nruncmd:\n- [/etc/eks/bootstrap.sh, c, --kubelet-extra-args, '--max-pods 9']": {Family: AL2, MaxPods: 9},
		"#cloud-config\nruncmd: [bash /opt/join.sh]\nwrite_files:\n- {path: /opt/join.sh, encoding: gz+b64, content: " +
			encoded(zipped("#!/bin/sh\n/etc/eks/bootstrap.sh c --use-max-pods false")) + "}": {Family: AL2, NoENILimit: true},
		`#cloud-config
runcmd:
- - /bin/bash
  - -c
  - |
    source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh
    /etc/eks/bootstrap.sh c --kubelet-extra-args "--node-labels=${NODE_LABELS},b=2"
write_files:
- {path: /etc/eksctl/kubelet.env, content: "NODE_LABELS=a=1\nNODE_TAINTS=unused:NoSchedule"}
- {path: /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh, content: "#!/bin/bash"}`: {Family: AL2, Labels: map[string]string{"a": "1", "b": "2"}},

		"Content-Type: multipart/mixed; boundary=a\n\n--b\n\nhunter2\n--b--": {Gaps: []Gap{{Everything, Malformed}}},
		"Content-Type: multipart/mixed; boundary=a\n\n--a\n\n" + header:      {Family: AL2023, Gaps: []Gap{{Everything, Malformed}}},
		"\x1f\x8bhunter2": {Gaps: []Gap{{Everything, Malformed}}},
	} {
		check(t, text, want)
	}
}

func TestLimits(t *testing.T) {
	nested := header
	for i := range 20 {
		nested = inMIME(fmt.Sprint("b", i, "x"), nested)
	}
	const script = "#!/bin/bash\n/etc/eks/bootstrap.sh c\n"
	for name, text := range map[string]string{
		"gzip bomb":         zipped(strings.Repeat("a", 2*maxBytes)),
		"many small bombs":  strings.Replace(inMIME("b", "@"), "@", strings.Repeat(zipped(strings.Repeat(" ", maxBytes/4))+"\n--b\n\n", 9), 1),
		"nested MIME":       nested,
		"doubling variable": script + "A=aa\n" + strings.Repeat("A=$A$A\n", 64),
		"deep script":       zipped(script + strings.Repeat("$(", maxScript)),
		"deep TOML":         zipped("settings.a = " + strings.Repeat("[", maxScript)),
	} {
		if got := Parse([]byte(text)); !slices.Contains(got.Gaps, Gap{Everything, TooLarge}) {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

// fuzz checks that whatever comes out is a valid setting, and so holds no stray user data.
func fuzz(f *testing.F, prefix string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := Parse([]byte(prefix + text))
		if diff := cmp.Diff(got, Parse([]byte(prefix+text))); diff != "" {
			t.Errorf("two readings differ: %s", diff)
		}
		for key, value := range got.Labels {
			if !valid.Key(key) || !valid.Value(value) {
				t.Errorf("label %q=%q", key, value)
			}
		}
		for _, taint := range got.Taints {
			if !valid.Key(taint.Key) || !valid.Value(taint.Value) {
				t.Errorf("taint %v", taint)
			}
		}
		if got.MaxPods < 0 || got.PodsPerCore < 0 || got.ReservedCPUs < 0 {
			t.Errorf("negative count in %+v", got)
		}
	})
}

func FuzzParse(f *testing.F) {
	var seeds []string
	for name := range samples {
		seeds = append(seeds, sample(f, name), zipped(sample(f, name)))
	}
	fuzz(f, "", seeds...)
}

func FuzzShell(f *testing.F) {
	fuzz(f, "#!/bin/bash\n# bootstrap.sh\n",
		`A=1; for i in a; do f() { export B+="$A"; }; done; /etc/eks/bootstrap.sh c --kubelet-extra-args "--reserved-cpus=0-$A --node-labels a=$B"`,
		"cat <<-EOF >"+kubeletDropIns+"a.conf\n\tmaxPods: ${A}\n\tEOF\ntime sh -c 'case a in b) ((c++));; esac'")
}

func FuzzPowerShell(f *testing.F) {
	fuzz(f, "<powershell>", sample(f, "windows"), "$a += @'\nb\n'@; x -KubeletExtraArgs \"$($a) ${a}`\"\"")
}
