package consolidate

import (
	"context"

	policyv1beta1 "k8s.io/api/policy/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
)

// paced is the core's client, with its evictions passing the usher.
type paced struct {
	kubernetes.Interface
	usher *usher
}

func (p paced) CoreV1() typedcore.CoreV1Interface { return pacedCore{p.Interface.CoreV1(), p.usher} }

type pacedCore struct {
	typedcore.CoreV1Interface
	usher *usher
}

func (p pacedCore) Pods(namespace string) typedcore.PodInterface {
	return pacedPods{p.CoreV1Interface.Pods(namespace), p.usher}
}

type pacedPods struct {
	typedcore.PodInterface
	usher *usher
}

func (p pacedPods) Evict(ctx context.Context, eviction *policyv1beta1.Eviction) error {
	pod := types.NamespacedName{Namespace: eviction.Namespace, Name: eviction.Name}
	return p.usher.pace(pod, func() error { return p.PodInterface.Evict(ctx, eviction) })
}
