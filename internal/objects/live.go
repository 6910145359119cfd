package objects

import (
	"context"
	"fmt"
	"path"
	"strconv"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// pageSize keeps each request short for the API server.
const pageSize = 2000

// Server reads from an API server.
type Server struct {
	client *rest.RESTClient
}

// Connect makes no call.
func Connect(config *rest.Config) (*Server, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// Each kind has one request in flight, which is limit enough.
	config.QPS = -1
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	return &Server{client}, nil
}

// Query narrows a listing. The zero value selects everything.
type Query struct {
	Namespace, FieldSelector string
}

// Read lists whole kinds side by side, and counts the objects to progress as they come.
func (s *Server) Read(ctx context.Context, kinds []Kind, progress func(int64)) (Set, error) {
	lists := make([][]Object, len(kinds))
	calls, ctx := errgroup.WithContext(ctx)
	for i, kind := range kinds {
		var query Query
		if kind == Pods {
			query.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
		}
		calls.Go(func() (err error) {
			lists[i], err = s.List(ctx, kind, query, progress)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	set := Set{}
	for i, kind := range kinds {
		set[kind] = lists[i]
	}
	return set, nil
}

// List returns nothing for a kind that the server is too old to have.
func (s *Server) List(ctx context.Context, kind Kind, query Query, progress func(int64)) ([]Object, error) {
	resource, prefix := kind.Resource(), "/api"
	if resource.Group != "" {
		prefix = path.Join("/apis", resource.Group)
	}
	var all []Object
	var t trimmer
	for next := ""; ; {
		request := s.client.Get().AbsPath(prefix, resource.Version).NamespaceIfScoped(query.Namespace, query.Namespace != "").
			Resource(resource.Resource).Param("limit", strconv.Itoa(pageSize)).Param("fieldSelector", query.FieldSelector).Param("continue", next)
		page, err := request.Do(ctx).Get()
		switch {
		case apierrors.IsNotFound(err) && resource.Group != "":
			return nil, nil
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w: let this user list %s", err, resource.GroupResource())
		case err != nil:
			return nil, fmt.Errorf("listing %s (check --kubeconfig and --context): %w", resource.Resource, err)
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		items, err := meta.ExtractList(page)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for _, item := range items {
			all = append(all, t.trim(item.(Object)))
		}
		progress(int64(len(items)))
		if next = list.GetContinue(); next == "" {
			return all, nil
		}
	}
}
