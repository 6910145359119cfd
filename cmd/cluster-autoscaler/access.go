package main

import (
	"context"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
)

// watched holds the nodes, and what the core watches now but roles written for its earlier versions leave out.
var watched = []string{
	"/api/v1/nodes",
	"/apis/resource.k8s.io/v1/deviceclasses",
	"/apis/resource.k8s.io/v1/resourceclaims",
	"/apis/resource.k8s.io/v1/resourceslices",
	"/apis/storage.k8s.io/v1/volumeattachments",
}

// checkAccess runs before the election. Without it, a wrong address would look like a healthy standby replica, and a
// leader with an old role would wait for its caches for ever, holding the lease and passing the health check.
func checkAccess(ctx context.Context, client kubernetes.Interface) error {
	for _, list := range watched {
		err := client.Discovery().RESTClient().Get().AbsPath(list).Param("limit", "1").Do(ctx).Error()
		if err == nil {
			continue
		}
		remedy := "check the API server's address and the RBAC rules"
		switch {
		case apierrors.IsForbidden(err):
			remedy = "compare the RBAC rules with those of examples/cluster-autoscaler.yaml"
		case apierrors.IsNotFound(err):
			remedy = "the core needs Kubernetes 1.34 or later, with " + path.Dir(list) + " served"
		}
		return fmt.Errorf("listing %s (%s): %w", path.Base(list), remedy, err)
	}
	return nil
}
