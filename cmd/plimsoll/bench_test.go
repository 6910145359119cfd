package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

// bulk gives a pod what a real one has besides its requests, which brings it to about 3 kB in protobuf.
func bulk(pod *apiv1.Pod) {
	c := &pod.Spec.Containers[0]
	c.Image, c.Env, c.ReadinessProbe = "registry.example.com/shop/service:2027.1.4", usualEnv, usualProbe
	c.VolumeMounts = []apiv1.VolumeMount{{Name: "kube-api-access", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}}
	pod.Spec.Volumes = []apiv1.Volume{{Name: "kube-api-access", VolumeSource: apiv1.VolumeSource{Projected: &apiv1.ProjectedVolumeSource{}}}}
	for _, key := range []string{apiv1.TaintNodeNotReady, apiv1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, apiv1.Toleration{Key: key, Operator: "Exists", Effect: "NoExecute", TolerationSeconds: new(int64(300))})
	}
	for _, kind := range []apiv1.PodConditionType{apiv1.PodScheduled, apiv1.PodInitialized, apiv1.ContainersReady, apiv1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, apiv1.PodCondition{Type: kind, Status: "True", LastTransitionTime: metav1.Now()})
	}
	pod.Status.ContainerStatuses = []apiv1.ContainerStatus{{Name: c.Name, Image: c.Image, ImageID: c.Image + digest, ContainerID: digest, Ready: true}}
	pod.ManagedFields = usualFields
}

var (
	digest      = strings.Repeat("0123456789abcdef", 4)
	usualEnv    = slices.Repeat([]apiv1.EnvVar{{Name: "SOME_SETTING", Value: "https://service.shop.svc:8443"}}, 8)
	usualProbe  = &apiv1.Probe{ProbeHandler: apiv1.ProbeHandler{HTTPGet: &apiv1.HTTPGetAction{Path: "/ready"}}, PeriodSeconds: 10}
	usualFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet", FieldsV1: metav1.NewFieldsV1(`{"f:` + strings.Repeat("x", 1800) + `":{}}`)}}
)

// large has a group for every ten nodes, and 30 pods on each node, two of them of DaemonSets. Its workloads have
// about 25 pods each, in sizes that differ, and a tenth must spread over zones.
func large(t testing.TB, nodes int) *site {
	s, dice := newSite(t), rand.New(rand.NewPCG(1, 2))
	s.api.pages = map[string][]byte{}
	types := []string{"m5.4xlarge", "r5.4xlarge", "c5.9xlarge", "m6i.4xlarge", "m5.8xlarge"}
	for i := range nodes / 10 {
		s.group(awsemu.GroupSpec{Name: fmt.Sprint("group-", i), Types: types[i%5 : i%5+1], Zones: threeZones[i%3 : i%3+1], Max: 30, Desired: 10, Spot: i%4 == 3})
	}
	s.daemons("logs", "100m")
	s.daemons("network", "50m")
	all := s.api.set.Nodes()
	// Each node has 28 seats, and they are dealt so that a workload's pods are level over the zones.
	seats := map[string][]*apiv1.Node{}
	for _, n := range dice.Perm(28 * nodes) {
		zone := all[n/28].Labels[apiv1.LabelTopologyZone]
		seats[zone] = append(seats[zone], all[n/28])
	}
	for workload := 0; len(s.api.set[objects.Pods]) < 30*nodes; workload++ {
		name, cpu, memory := fmt.Sprint("app", workload), fmt.Sprint(50*(1+dice.IntN(14)), "m"), fmt.Sprint(128*(1+dice.IntN(18)), "Mi")
		s.add(objects.ReplicaSets, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}})
		level := len(seats[threeZones[0]]) > 20 && len(seats[threeZones[1]]) > 20 && len(seats[threeZones[2]]) > 20
		for i := range 3 + dice.IntN(45) {
			zone := threeZones[i%3]
			if len(seats[zone]) == 0 {
				continue
			}
			pod := newPod(objects.ReplicaSets, name, i, cpu, memory, seats[zone][0])
			if seats[zone] = seats[zone][1:]; workload%10 == 0 && level {
				pod.Spec.TopologySpreadConstraints = []apiv1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: apiv1.LabelTopologyZone, WhenUnsatisfiable: apiv1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				}}
			}
			s.add(objects.Pods, pod)
		}
	}
	for _, pod := range s.api.set.Pods() {
		bulk(pod)
	}
	s.pod("waiting", "31", "20Gi", nil).Name = "waiting"
	return s
}

// save writes the cluster as kubectl would, but for one object at a time.
func save(t testing.TB, s *site, asYAML bool) string {
	path := filepath.Join(t.TempDir(), "cluster")
	file := must(os.Create(path))
	out, lead, end := bufio.NewWriter(file), "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", "\n    ],\n    \"kind\": \"List\"\n}\n"
	if asYAML {
		lead, end = "apiVersion: v1\nitems:\n", "kind: List\n"
	}
	// Writing YAML is slow, so a workload's pods share theirs.
	models := map[string]string{}
	for _, object := range slices.Concat(s.api.set[objects.Nodes], s.api.set[objects.DaemonSets], s.api.set[objects.Pods]) {
		pod, isPod := object.(*apiv1.Pod)
		if isPod {
			pod = new(*pod)
			pod.ManagedFields, object = nil, pod
		}
		var text string
		switch {
		case !asYAML:
			text = string(must(json.MarshalIndent(object, "        ", "    ")))
		case isPod:
			name, node := pod.Name, pod.Spec.NodeName
			if pod.Name, pod.UID, pod.Spec.NodeName = "NAME", "NAME", "NODE"; models[pod.Labels["app"]] == "" {
				models[pod.Labels["app"]] = string(must(yaml.Marshal([]objects.Object{pod})))
			}
			text = strings.ReplaceAll(strings.Replace(models[pod.Labels["app"]], "NODE", node, 1), "NAME", name)
		default:
			text = string(must(yaml.Marshal([]objects.Object{object})))
		}
		must(out.WriteString(lead + text))
		lead = map[bool]string{false: ",\n"}[asYAML]
	}
	must(out.WriteString(end))
	must(0, out.Flush())
	must(0, file.Close())
	return path
}

// BenchmarkCommands times each command as a process, and reports that process's own CPU time too.
func BenchmarkCommands(b *testing.B) {
	for _, nodes := range []int{50, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := large(b, nodes)
			// The API server writes its pages in this run, and only sends them in the others.
			warm := sync.OnceFunc(func() {
				config := must(clientcmd.BuildConfigFromFlags("", strings.TrimPrefix(s.flags[0], "--kubeconfig=")))
				must(must(objects.Connect(config)).Read(b.Context(), objects.ForDraining, func(int64) {}))
			})
			spread := deployment(30, "31", "20Gi", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, "+
				"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: api}}}]")
			live := func(args ...string) func() []string {
				return func() []string { warm(); return append(args, s.flags...) }
			}
			for _, c := range []struct {
				name string
				args func() []string
			}{
				{"groups", live("groups")},
				{"check", live("check", "--role-arn="+s.aws.AddRole("autoscaler", policy("full")))},
				{"prices", live("prices", "--region=us-east-1")},
				{"explain", live("explain", "waiting", "--expander=price")},
				{"explain-spread", live("explain", "-f", writeFile(b, "api.yaml", spread), "--expander=price")},
				{"savings", live("savings")},
				{"savings-json", func() []string { return []string{"savings", save(b, s, false)} }},
				{"savings-yaml", func() []string { return []string{"savings", save(b, s, true)} }},
			} {
				b.Run(c.name, func(b *testing.B) {
					args, cpu := c.args(), 0.0
					for b.Loop() {
						cmd := s.asProcess(args...)
						out, err := cmd.CombinedOutput()
						if err != nil {
							b.Fatalf("%v:\n%s", err, out)
						}
						cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
						if testing.Verbose() {
							b.Logf("%.2500s", out)
						}
					}
					b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
				})
			}
		})
	}
}
