package cloudprovider

import (
	"context"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	csrutils "sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/utils"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

// keepStatusEvents lets every distinct event on the status ConfigMap through. The core does that only under the
// default name in kube-system. Elsewhere it passes one event per reason in five minutes, which would drop nearly
// every finding and launch failure.
func keepStatusEvents(ctx context.Context, core *coreoptions.AutoscalerOptions) {
	usual := core.ConfigNamespace == metav1.NamespaceSystem && core.StatusConfigMapName == "cluster-autoscaler-status"
	if usual || !core.WriteStatusConfigMap {
		return
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize: 1, SpamKeyFunc: func(event *apiv1.Event) string { return event.Message },
	}))
	broadcaster.StartRecordingToSink(kubeutil.WrapEventSinkWithLogging(&typedcore.EventSinkImpl{Interface: core.KubeClient.CoreV1().Events("")}))
	recorder := broadcaster.NewRecorder(scheme.Scheme, apiv1.EventSource{Component: "cluster-autoscaler"})
	status, err := csrutils.NewStatusMapRecorder(core.KubeClient, core.ConfigNamespace, recorder, true, core.StatusConfigMapName)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot record every event on the status ConfigMap")
		return
	}
	core.AutoscalingKubeClients.LogRecorder = status
}
