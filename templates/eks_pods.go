package templates

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// hostNetworkPods is EKS's allowance for kube-proxy and the CNI, which need no address.
const hostNetworkPods = 2

// addressesPerPrefix is the size of a delegated /28.
const addressesPerPrefix = 16

type podLimit struct {
	limit  int64
	source Source
	// reservedFor is the number of pods for which the image reserves memory. Only Bottlerocket ties it to limit.
	reservedFor int64
}

func (g *group) podLimit(m *member) podLimit {
	p := podLimit{limit: defaultMaxPods, source: Estimate, reservedFor: defaultMaxPods}
	if m.Stock != nil {
		p.limit = cmp.Or(m.Stock.MaxPods, p.limit)
	} else if m.isEKSLinux() && m.Machine.ENIs > 0 {
		p.limit = addressablePods(&m.Machine, ClusterFacts{})
		p.reservedFor = p.limit
		result, computed := g.expressions.evaluate(m.Boot.MaxPodsExpression, &m.Machine)
		switch {
		case computed:
			p = podLimit{limit: result, source: UserData, reservedFor: result}
		case g.followsNetwork(m):
			p.limit = addressablePods(&m.Machine, g.facts)
		case m.Boot.NoENILimit:
			p.limit, p.source = defaultMaxPods, UserData
		}
		if g.managed().CapsPods || !computed && g.followsNetwork(m) {
			p.limit = min(p.limit, recommendedPods(m))
		}
	}
	if m.Boot.MaxPods > 0 {
		p.limit, p.source = m.Boot.MaxPods, UserData
	}
	if m.family == userdata.Bottlerocket {
		tagged := g.tags.Resources[apiv1.ResourcePods]
		p.reservedFor = max(p.limit, tagged.Value())
	}
	if perCore := m.Boot.PodsPerCore * m.cpus(); perCore > 0 && perCore < p.limit {
		p.limit, p.source = perCore, UserData
	}
	return p
}

// followsNetwork reports whether the pod limit is taken to suit the CNI's mode. EKS sees to that for its own
// groups. Other nodes detect no mode, so it holds for them only where the limit cannot be read.
func (g *group) followsNetwork(m *member) bool {
	hidden := []userdata.Setting{userdata.MaxPods, userdata.KubeletFlags, userdata.KubeletConfig, userdata.Everything}
	if g.managed().CapsPods || slices.ContainsFunc(hidden, m.Boot.Lacks) {
		return true
	}
	// With the setup baked into the image, a tag is the only word on it.
	return m.Boot.Family == userdata.Unknown && g.networkTagged()
}

func (g *group) networkTagged() bool {
	return slices.ContainsFunc([]*bool{g.tags.PrefixDelegation, g.tags.CustomNetworking, g.tags.IPv6},
		func(on *bool) bool { return on != nil && *on })
}

// addressablePods counts the pods that the VPC CNI has addresses for. Each interface keeps one for itself.
func addressablePods(machine *Machine, network ClusterFacts) int64 {
	interfaces, addresses := machine.ENIs, machine.IPsPerENI-1
	if network.CustomNetworking {
		interfaces--
	}
	if machine.Nitro && (network.PrefixDelegation || network.IPv6) {
		addresses *= addressesPerPrefix
	}
	return interfaces*addresses + hostNetworkPods
}

// recommendedPods is the cap that managed node groups and EKS's calculator apply.
func recommendedPods(m *member) int64 {
	if m.Machine.CPUs > 30 {
		return 250
	}
	return defaultMaxPods
}

var expressionEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("default_enis", cel.IntType), cel.Variable("ips_per_eni", cel.IntType), cel.Variable("max_pods", cel.IntType))
})

// expressions holds compiled maxPodsExpressions, and nil for those that do not compile.
type expressions map[string]cel.Program

// evaluate reports false where nodeadm would fall back to the image's own limit.
func (e expressions) evaluate(expression string, machine *Machine) (int64, bool) {
	if expression == "" {
		return 0, false
	}
	program, seen := e[expression]
	if !seen {
		program = compile(expression)
		e[expression] = program
	}
	if program == nil {
		return 0, false
	}
	result, _, err := program.Eval(map[string]any{
		"default_enis": machine.ENIs, "ips_per_eni": machine.IPsPerENI, "max_pods": addressablePods(machine, ClusterFacts{}),
	})
	if err != nil {
		return 0, false
	}
	pods, _ := result.Value().(int64)
	return pods, pods > 0 && pods <= math.MaxInt32
}

// compile drops CEL's errors, because they quote the user data.
func compile(expression string) cel.Program {
	env, err := expressionEnv()
	if err != nil {
		return nil
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil
	}
	program, err := env.Program(tree, cel.CostLimit(1000))
	if err != nil {
		return nil
	}
	return program
}
