package sim

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync"

	apiv1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	k8stesting "k8s.io/client-go/testing"
)

// store is the API server's storage, which all clients share. To the fake tracker it adds UIDs, creation times,
// conflicts between writers, and watches that cannot overflow.
type store struct {
	k8stesting.ObjectTracker

	mu       sync.Mutex
	version  int
	watchers map[schema.GroupVersionResource][]*watch.RaceFreeFakeWatcher
	// changedNodes names the nodes written since takeChangedNodes.
	changedNodes sets.Set[string]
}

func newStore() *store {
	return &store{
		ObjectTracker: k8stesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		watchers:      map[schema.GroupVersionResource][]*watch.RaceFreeFakeWatcher{},
		changedNodes:  sets.New[string](),
	}
}

// client returns a new connection.
func (s *store) client() *fake.Clientset {
	client := &fake.Clientset{}
	client.AddReactor("*", "*", k8stesting.ObjectReaction(s))
	client.AddWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		watcher, err := s.Watch(action.GetResource(), action.GetNamespace(), action.(k8stesting.WatchActionImpl).ListOptions)
		return true, watcher, err
	})
	return client
}

func (s *store) Watch(gvr schema.GroupVersionResource, ns string, opts ...metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watcher, err := s.ObjectTracker.Watch(gvr, ns, opts...)
	if err == nil {
		live := slices.DeleteFunc(s.watchers[gvr], (*watch.RaceFreeFakeWatcher).IsStopped)
		s.watchers[gvr] = append(live, watcher.(*watch.RaceFreeFakeWatcher))
	}
	return watcher, err
}

func (s *store) Create(gvr schema.GroupVersionResource, obj k8sruntime.Object, ns string, _ ...metav1.CreateOptions) error {
	object := obj.(metav1.Object)
	return s.write(gvr, object.GetName(), func(version string) error {
		object.SetResourceVersion(version)
		object.SetUID(types.UID("uid-" + version))
		object.SetCreationTimestamp(metav1.Now())
		return s.ObjectTracker.Create(gvr, obj, ns)
	})
}

func (s *store) Update(gvr schema.GroupVersionResource, obj k8sruntime.Object, ns string, _ ...metav1.UpdateOptions) error {
	object := obj.(metav1.Object)
	return s.write(gvr, object.GetName(), func(version string) error {
		if read := object.GetResourceVersion(); read != "" {
			stored, err := s.Get(gvr, ns, object.GetName())
			if err != nil {
				return err
			}
			if stored.(metav1.Object).GetResourceVersion() != read {
				return apierrors.NewConflict(gvr.GroupResource(), object.GetName(), errors.New("changed since it was read"))
			}
		}
		object.SetResourceVersion(version)
		return s.ObjectTracker.Update(gvr, obj, ns)
	})
}

func (s *store) Patch(gvr schema.GroupVersionResource, obj k8sruntime.Object, ns string, _ ...metav1.PatchOptions) error {
	return s.Update(gvr, obj, ns)
}

func (s *store) Delete(gvr schema.GroupVersionResource, ns, name string, _ ...metav1.DeleteOptions) error {
	return s.write(gvr, name, func(string) error { return s.ObjectTracker.Delete(gvr, ns, name) })
}

func (s *store) write(gvr schema.GroupVersionResource, name string, do func(version string) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A fake watch panics when its buffer is full, so let its reader catch up.
	for _, watcher := range s.watchers[gvr] {
		for events := watcher.ResultChan(); len(events) == cap(events) && !watcher.IsStopped(); {
			runtime.Gosched()
		}
	}
	if gvr.Resource == "nodes" {
		s.changedNodes.Insert(name)
	}
	s.version++
	return do(strconv.Itoa(s.version))
}

func (s *store) takeChangedNodes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changedNodes) == 0 {
		return nil
	}
	defer clear(s.changedNodes)
	return sets.List(s.changedNodes)
}

func (s *store) node(name string) (*apiv1.Node, error) {
	stored, err := s.Get(apiv1.SchemeGroupVersion.WithResource("nodes"), "", name)
	if err != nil {
		return nil, err
	}
	return stored.(*apiv1.Node), nil
}

// object is any of the API's built-in objects.
type object interface {
	k8sruntime.Object
	metav1.Object
}

func resourceOf(obj object) (schema.GroupVersionResource, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(obj)
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	gvr, _ := meta.UnsafeGuessKindToResource(kinds[0])
	return gvr, nil
}

// save creates an object that has no UID yet, and otherwise overwrites it. It stamps obj as the server would.
func (s *store) save(obj object) error {
	gvr, err := resourceOf(obj)
	if err != nil {
		return err
	}
	if obj.GetUID() == "" {
		return s.Create(gvr, obj, obj.GetNamespace())
	}
	obj.SetResourceVersion("")
	return s.Update(gvr, obj, obj.GetNamespace())
}

func (s *store) remove(obj object) error {
	gvr, err := resourceOf(obj)
	if err != nil {
		return err
	}
	return s.Delete(gvr, obj.GetNamespace(), obj.GetName())
}
