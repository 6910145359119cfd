package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Options configure a Fleet.
type Options struct {
	Client kubernetes.Interface
	// BootTime passes between a machine's start and its registration.
	BootTime time.Duration
	// Quirks are keyed by group. They are read when a machine has booted.
	Quirks map[string]Quirks
}

// Fleet plays the kubelets of all machines. It is for one goroutine.
type Fleet struct {
	options Options
	// registered has an entry for each machine that has booted: false if it never joins.
	registered map[string]bool
	renewed    map[string]time.Time
}

// NewFleet returns a Fleet with no machines.
func NewFleet(options Options) *Fleet {
	return &Fleet{options: options, registered: map[string]bool{}, renewed: map[string]time.Time{}}
}

// SyncNodes registers the machines that have booted, and deletes the nodes of those that are no longer listed,
// as a cloud controller would. It leaves other nodes alone. What fails is tried again by the next call.
func (f *Fleet) SyncNodes(ctx context.Context, machines []Machine) error {
	var errs []error
	gone := maps.Clone(f.registered)
	for i := range machines {
		m := &machines[i]
		delete(gone, m.Name)
		if _, booted := f.registered[m.Name]; !booted && !m.Stopping && time.Since(m.Started) >= f.options.BootTime {
			errs = append(errs, f.register(ctx, m))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		errs = append(errs, f.unregister(ctx, name))
	}
	return errors.Join(errs...)
}

func (f *Fleet) register(ctx context.Context, m *Machine) error {
	quirks := f.options.Quirks[m.Group]
	if quirks.NeverJoins {
		f.registered[m.Name] = false
		return nil
	}
	node, err := m.Node(quirks)
	if err != nil {
		f.registered[m.Name] = false
		return err
	}
	// The CSINode comes first, since the core gives up a loop over a node that has none.
	_, err = f.options.Client.StorageV1().CSINodes().Create(ctx, m.CSINode(), metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = f.options.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("registering %s: %w", m.Name, err)
	}
	f.registered[m.Name] = true
	return nil
}

func (f *Fleet) unregister(ctx context.Context, name string) error {
	if f.registered[name] {
		err := ignoreNotFound(f.options.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
		if err == nil {
			err = ignoreNotFound(f.options.Client.StorageV1().CSINodes().Delete(ctx, name, metav1.DeleteOptions{}))
		}
		if err != nil {
			return fmt.Errorf("deleting node %s: %w", name, err)
		}
	}
	delete(f.registered, name)
	delete(f.renewed, name)
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
