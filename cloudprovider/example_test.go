package cloudprovider_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spf13/pflag"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	corebuilder "sigs.k8s.io/cluster-autoscaler/pkg/builder"
	registry "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// This builds Plimsoll into an autoscaler of one's own, and runs one loop of it.
// The account and the cluster are stand-ins: a real build leaves AWSConfig unset and passes real clients.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	account := awsemu.New(awsemu.Options{})
	account.AddGroup(awsemu.GroupSpec{Name: "storage", Types: []string{"i3.2xlarge"}, Max: 5})
	account.AddGroup(awsemu.GroupSpec{Name: "memory", Types: []string{"r5.2xlarge"}, Max: 5})
	awsConfig := account.Config()
	cluster := fake.NewClientset(pendingPod("40Gi"))

	var coreFlags flags.AutoscalingFlags
	own := wiring.Options{AWSConfig: &awsConfig}
	set := pflag.NewFlagSet("my-autoscaler", pflag.ExitOnError)
	coreFlags.AddFlags(set)
	own.AddFlags(set)
	check(set.Parse([]string{"--cloud-provider=aws", "--expander=price", "--nodes=0:5:storage", "--nodes=0:5:memory"}))
	options, err := coreFlags.Options()
	check(err)

	provider, err := wiring.NewProvider(ctx, options, own)
	check(err)
	registry.RegisterCloudProvider(options.CloudProviderName, provider.Build)

	autoscaler, _, err := corebuilder.New(options).
		WithKubeClient(cluster).
		WithInformerFactory(informers.NewSharedInformerFactory(cluster, 0)).
		WithManager(noControllers{}).
		WithPodObserver(&loop.UnschedulablePodObserver{}).
		WithDebuggingSnapshotter(debuggingsnapshot.NewDebuggingSnapshotter(false)).
		Build(ctx)
	check(err)
	if err := autoscaler.RunOnce(ctx, time.Now()); err != nil {
		check(err)
	}

	for _, group := range account.Groups() {
		fmt.Println(group.Name, group.Desired)
	}
	// Output:
	// storage 0
	// memory 1
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func pendingPod(memory string) *apiv1.Pod {
	return &apiv1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cache"},
		Spec: apiv1.PodSpec{Containers: []apiv1.Container{{
			Resources: apiv1.ResourceRequirements{Requests: apiv1.ResourceList{apiv1.ResourceMemory: resource.MustParse(memory)}},
		}}},
		Status: apiv1.PodStatus{Conditions: []apiv1.PodCondition{{
			Type: apiv1.PodScheduled, Status: apiv1.ConditionFalse, Reason: apiv1.PodReasonUnschedulable,
		}}},
	}
}

// noControllers stands in for a controller-runtime manager, which only the features with CRDs use.
type noControllers struct{ manager.Manager }

func (noControllers) GetClient() client.Client { return nil }
func (noControllers) GetCache() cache.Cache    { return nil }
