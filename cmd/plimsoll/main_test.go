package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	baseconfig "k8s.io/component-base/config"
	logsapi "k8s.io/component-base/logs/api/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/cmdline"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

// commands are all that read a cloud, with what each needs besides its flags.
var commands = [][]string{{"groups"}, {"check"}, {"explain", "-f", "-"}, {"savings"}, {"prices"}}

func TestEveryFlagOfTheAutoscalerIsAccepted(t *testing.T) {
	s := shop(t)
	s.stdin = deployment(1, "2", "20Gi", "")
	autoscalers := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(cmdline.Scaling).AddFlags(autoscalers)
	cmdline.AddProcessFlags(autoscalers, &baseconfig.LeaderElectionConfiguration{}, logsapi.NewLoggingConfiguration())
	log := filepath.Join(t.TempDir(), "log")
	// All of these would have the autoscaler write something.
	pasted := strings.Fields(`./cluster-autoscaler --v=4 --stderrthreshold=info --logtostderr=false --log_file=` + log + `
		--cloud-provider=aws --namespace=kube-system --leader-elect=true --leader-elect-resource-name=x --balance-similar-node-groups
		--skip-nodes-with-system-pods false --write-status-configmap --enforce-node-group-min-size --consolidation
		--scale-down-unneeded-time=0s --enable-provisioning-requests --capacity-buffer-controller-enabled
		--capacity-buffer-pod-injection-enabled --capacity-quotas-enabled --feature-gates=ContextualLogging=true`)
	for _, command := range commands {
		cmd, _, _ := newRoot(s.base).Find(command[:1])
		autoscalers.VisitAll(func(f *pflag.Flag) {
			if own := cmd.Flags().Lookup(f.Name); own == nil || own.NoOptDefVal != f.NoOptDefVal {
				t.Errorf("%s does not take --%s as the autoscaler does", command[0], f.Name)
			}
		})
		if out, err := s.run(command[0], slices.Concat(pasted, command[1:])...); err != nil || out == "" {
			t.Errorf("%s: %v\n%s", command[0], err, out)
		}
	}
	if _, err := os.Stat(log); err == nil {
		t.Error("the log file was written")
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "<script>\x1b]0;owned\a\t\n\u202e"
	s := newSite(t)
	node := s.group(awsemu.GroupSpec{Name: "web", Max: 9, Desired: 1})[0]
	node.Name, node.Labels["karpenter.sh/nodepool"] = name, name
	s.pod("app", "1", "1Gi", node).OwnerReferences = nil
	s.pod("app", "100m", "1Gi", nil).Name = name
	s.stdin, s.flags = s.saved(objects.Nodes, objects.Pods), []string{"--cluster-file=-"}
	report := filepath.Join(t.TempDir(), "savings.html")

	for _, out := range []string{must(s.run("savings", "--report", report)), must(s.run("explain", name))} {
		if wantIn(t, out, `<script>\x1b]0;owned\a\t\n\u202e`); strings.ContainsAny(out, "\x1b\a\t\u202e") {
			t.Errorf("a control character is in %q", out)
		}
	}
	if got := ask[savingsAnswer](s, "savings").Kept[0].Example; got != name {
		t.Errorf("JSON gives %q", got)
	}
	if page := string(must(os.ReadFile(report))); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error("the name is not text in the report")
	}
}

func TestCompletion(t *testing.T) {
	s := shop(t)
	pod := s.pod("cache", "2", "20Gi", nil)
	for typed, want := range map[string]string{
		"groups g": "general gpu", "explain ": "shop/" + pod.Name, "explain -n shop ": pod.Name, "prices m5.l": "m5.large",
		"savings -o ": "table json", "check --context ": "test", "check --cloud-provider ": "aws gke huaweicloud", "prices --market ": "on-demand spot",
	} {
		words := strings.Split(typed, " ")
		out := must(s.bare(slices.Concat([]string{"__complete", words[0]}, s.flags, words[1:])...))
		if got := strings.Join(strings.Fields(out), " "); got != want+" :4" {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	s := shop(t)
	nodes := writeFile(t, "nodes.json", s.saved(objects.Nodes))
	cluster := s.flags[0]
	for args, want := range map[string]string{
		"groups":                                        "give --nodes or --node-group-auto-discovery",
		"groups --nodes=0:1:web -o yaml":                "use table or json",
		"groups --nodes=web":                            "MIN:MAX:NAME",
		"groups --nodes=0:1:gpu cpu":                    `no group is called "cpu"`,
		"groups --cloud-provider=azure --nodes=0:1:gpu": "use one of aws",
		"check gpu":                                     "takes only flags",
		"explain":                                       "give the name of one pod, or a manifest",
		"explain web --nodes=0:1:gpu":                   "no cluster is given",
		"explain web " + cluster:                        "there is no pod web",
		"explain web --replicas=10001":                  "give 1 to 10000",
		"explain missing.yaml":                          "no such file",
		"savings":                                       "set KUBECONFIG",
		"savings --nodes=0:1:gpu":                       "set KUBECONFIG",
		"savings " + nodes:                              "there is no Pod in",
		"savings --nodes=0:1:gpu " + cluster:            "no node of this cluster is in any of the groups",
		"savings --context=prod " + cluster:             `"prod" does not exist`,
		"savings " + nodes + " --report " + nodes:       nodes,
		"prices z9.huge":                                "no machine type of us-east-1 matches",
		"prices --market=reserved":                      "use on-demand or spot",
		"prices --zone=eu-west-1a":                      "is not in us-east-1",
	} {
		if _, err := s.bare(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
	s.aws.SetOutage(true)
	if _, err := s.run("groups", "--no-cluster", "--timeout=50ms"); err == nil || !strings.Contains(err.Error(), "raise --timeout") {
		t.Errorf("in an outage, got %v", err)
	}
	s.aws.SetOutage(false)
	s.api.mu.Lock()
	s.api.forbidden = "poddisruptionbudgets"
	s.api.mu.Unlock()
	if _, err := s.run("savings"); err == nil || !strings.Contains(err.Error(), "let this user list poddisruptionbudgets.policy") {
		t.Errorf("without a permission, got %v", err)
	}
}

// The region comes from the nodes here, as nothing else names one.
func TestExitStatusAndQuietness(t *testing.T) {
	s := shop(t)
	for flag, want := range map[string]string{"--v=9": "", "--nodes=0:1:gone": "Error: the check found 1 error and 0 warnings\n"} {
		var stderr strings.Builder
		cmd := s.asProcess(slices.Concat([]string{"check", flag}, s.flags)...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if wantIn(t, string(out), "1 compared"); (err != nil) != (want != "") || stderr.String() != want {
			t.Errorf("%s: ended with %v and %q, want %q", flag, err, &stderr, want)
		}
	}
	prices := s.asProcess("prices", "m5.large")
	prices.Env = append(prices.Env, "KUBECONFIG="+strings.TrimPrefix(s.flags[0], "--kubeconfig="))
	out, _ := prices.CombinedOutput()
	wantIn(t, string(out), "us-east-1 on-demand 0.0960")
}

func TestVersion(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		if out, err := newSite(t).bare(arg); err != nil || !strings.HasPrefix(out, "Plimsoll ") {
			t.Errorf("%s: got %q, %v", arg, out, err)
		}
	}
}
