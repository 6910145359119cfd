package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestAnOldRoleOrClusterStopsTheStart(t *testing.T) {
	for _, tc := range []struct {
		refused string
		status  int
		want    string
	}{
		{refused: "/nothing"},
		{"/nodes", http.StatusUnauthorized, "listing nodes (check the API server's address"},
		{"/volumeattachments", http.StatusForbidden, "listing volumeattachments (compare the RBAC rules"},
		{"/resourceslices", http.StatusForbidden, "listing resourceslices (compare the RBAC rules"},
		{"/resource.k8s.io/", http.StatusNotFound, "Kubernetes 1.34 or later, with /apis/resource.k8s.io/v1 served"},
	} {
		t.Run(tc.refused, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, tc.refused) {
					w.WriteHeader(tc.status)
				}
			}))
			defer server.Close()
			err := checkAccess(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}))
			if (err == nil) != (tc.want == "") || !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}
