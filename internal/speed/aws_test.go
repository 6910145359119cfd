package speed

import (
	"net/http"
	"slices"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func init() { clouds["aws"], clouds["ocean"] = newAWS, newOcean }

func (g group) ec2Types() []string {
	family := [families]string{"m5", "c5", "r5", "m6a", "c6a", "r6a", "m6i", "c6i", "r6i", "m5a", "c5a", "r5a"}[g.family]
	return []string{family + "." + [steps]string{"large", "xlarge", "2xlarge", "4xlarge", "12xlarge", "24xlarge"}[g.step]}
}

func (g group) ec2Zones() []string {
	all := []string{"us-east-1a", "us-east-1b", "us-east-1c"}
	if g.zone == everyZone {
		return all
	}
	return all[g.zone : g.zone+1]
}

func reachAWS(cloud *awsemu.Emulator, transport http.RoundTripper) wiring.Options {
	config := cloud.Config()
	config.HTTPClient = &http.Client{Transport: transport}
	return wiring.Options{AWSConfig: &config}
}

// newAWS makes EKS managed node groups, which take the most calls to describe.
func newAWS(groups []group, via func(http.RoundTripper) http.RoundTripper) account {
	cloud := awsemu.New(awsemu.Options{})
	for _, g := range groups {
		cloud.AddManagedGroup(awsemu.GroupSpec{Name: g.name, Types: g.ec2Types(), Zones: g.ec2Zones(), Desired: g.size, Max: mostMachines})
	}
	return account{
		flags:    []string{"--cloud-provider=aws", "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled"},
		wiring:   reachAWS(cloud, via(cloud)),
		machines: func() []kubelet.Machine { return kubelet.AWSMachines(cloud) },
		forget:   cloud.ResetCalls,
		writes: func() int {
			return len(slices.DeleteFunc(cloud.Calls(), func(c awsemu.Call) bool { return !c.IsWrite() }))
		},
	}
}

func newOcean(groups []group, via func(http.RoundTripper) http.RoundTripper) account {
	cloud := awsemu.New(awsemu.Options{})
	service := oceanemu.New(oceanemu.Options{AWS: cloud})
	service.EditCluster(service.Cluster(), func(c *spot.Cluster) {
		c.Capacity.Maximum = new(1 << 20)
		c.AutoScaler.ResourceLimits = &spot.AutoScalerResourceLimits{MaxVCPU: new(1 << 24), MaxMemoryGiB: new(1 << 26)}
	})
	for _, g := range groups {
		service.AddSpec(oceanemu.Spec{ID: g.name, Types: g.ec2Types(), Zones: g.ec2Zones(), Size: g.size, Max: mostMachines, OnDemand: true})
	}
	options := reachAWS(cloud, via(cloud))
	options.Ocean = ocean.ClientOptions{URL: oceanemu.URL, Transport: via(service), Credentials: func() (ocean.Credentials, error) {
		return ocean.Credentials{Token: oceanemu.Token, Account: oceanemu.Account}, nil
	}}
	return account{
		flags:    []string{"--cloud-provider=aws", "--node-group-auto-discovery=ocean:cluster=" + service.Cluster()},
		wiring:   options,
		machines: func() []kubelet.Machine { return kubelet.OceanMachines(cloud, service) },
		forget:   cloud.ResetCalls,
		writes:   func() int { return len(service.Calls(oceanemu.Launch, oceanemu.Detach)) },
	}
}
