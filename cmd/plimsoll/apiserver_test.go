package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

// apiServer lists a set's objects in pages of protobuf, and refuses anything else.
type apiServer struct {
	set objects.Set

	mu sync.Mutex
	// forbidden is a resource that may not be listed.
	forbidden string
	refused   []string
	// pages lets a benchmark leave the server's own work out of its second run.
	pages map[string][]byte
}

// serve returns the path of a kubeconfig.
func (a *apiServer) serve(t testing.TB) string {
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	return writeFile(t, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q}}], "contexts": [{"name": "test", "context": {"cluster": "test"}}]}`, server.URL))
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	kinds := append(slices.Clip(objects.ForDraining), objects.ConfigMaps)
	at := slices.IndexFunc(kinds, func(k objects.Kind) bool { return k.Resource().Resource == path.Base(r.URL.Path) })
	if r.Method != http.MethodGet || at < 0 || path.Base(r.URL.Path) == a.forbidden {
		a.refused = append(a.refused, r.Method+" "+r.URL.Path)
		a.mu.Unlock()
		http.Error(w, "this server only lists", http.StatusForbidden)
		return
	}
	page, found := a.pages[r.URL.String()]
	if !found {
		if page = a.page(kinds[at], r); a.pages != nil {
			a.pages[r.URL.String()] = page
		}
	}
	a.mu.Unlock()
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_, _ = w.Write(page)
}

func (a *apiServer) page(kind objects.Kind, r *http.Request) []byte {
	query := r.URL.Query()
	next, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	selector := fields.ParseSelectorOrDie(query.Get("fieldSelector"))
	_, namespace, _ := strings.Cut(path.Dir(r.URL.Path), "/namespaces/")
	var items []runtime.Object
	for ; next < len(a.set[kind]) && len(items) < limit; next++ {
		object := a.set[kind][next]
		known := fields.Set{"metadata.name": object.GetName()}
		if pod, isPod := object.(*apiv1.Pod); isPod {
			known["spec.nodeName"], known["status.phase"] = pod.Spec.NodeName, string(pod.Status.Phase)
		}
		if selector.Matches(known) && (namespace == "" || namespace == object.GetNamespace()) {
			items = append(items, object)
		}
	}
	listKind := kind.Resource().GroupVersion().WithKind(kind.Kind + "List")
	list := must(scheme.Scheme.New(listKind))
	list.GetObjectKind().SetGroupVersionKind(listKind)
	if next < len(a.set[kind]) {
		must(meta.ListAccessor(list)).SetContinue(strconv.Itoa(next))
	}
	var page bytes.Buffer
	must(0, meta.SetList(list, items))
	must(0, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(list, &page))
	return page.Bytes()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
