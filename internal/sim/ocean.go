package sim

import (
	"cmp"
	"net/http"
	"slices"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

// instances returns those of both clouds that have not ended. Any two keep their order from one call to the next.
func (m *machines) instances() []awsemu.Instance {
	if m.ocean == nil {
		return m.cloud.Instances()
	}
	return append(m.cloud.Instances(), m.ocean.Instances()...)
}

// allInstances returns every instance ever, in order of launch.
func (m *machines) allInstances() []awsemu.Instance {
	all := m.cloud.AllInstances()
	if m.ocean != nil {
		all = append(all, m.ocean.AllInstances()...)
		slices.SortStableFunc(all, func(a, b awsemu.Instance) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	}
	return all
}

func (m *machines) describe(instance awsemu.Instance) kubelet.Machine {
	if _, inGroup := m.cloud.Instance(instance.ID); inGroup {
		return kubelet.FromAWS(m.cloud, instance)
	}
	return kubelet.FromOcean(m.cloud, instance)
}

// oceanClient leads a process to the Ocean emulator, through the options' own transport if they have one.
func (s *Sim) oceanClient(p *process, called func()) ocean.ClientOptions {
	transport := cmp.Or[http.RoundTripper](s.options.Wiring.Ocean.Transport, s.options.Ocean)
	return ocean.ClientOptions{
		URL:       oceanemu.URL,
		Transport: connection{p, &http.Client{Transport: transport}, called},
		Credentials: func() (ocean.Credentials, error) {
			return ocean.Credentials{Token: oceanemu.Token, Account: oceanemu.Account}, nil
		},
	}
}

// RoundTrip makes a connection a transport.
func (c connection) RoundTrip(request *http.Request) (*http.Response, error) { return c.Do(request) }
