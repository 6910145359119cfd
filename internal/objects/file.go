package objects

import (
	"fmt"
	"io"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/priority"
)

const (
	// MaxSaved is the most bytes in one file of a saved cluster.
	MaxSaved = 4 << 30
	// Stdin is the path that stands for standard input.
	Stdin = "-"
)

// Files reads saved objects.
type Files struct {
	Stdin io.Reader
	// NeedsPods refuses a cluster that was saved without them.
	NeedsPods bool
	// Progress is told of the bytes as they are read.
	Progress func(int64)
}

type kinded struct {
	Object
	kind Kind
}

// Read takes the kinds that the core watches from files of YAML or JSON. Of an object that is there twice, the
// later one counts.
func (f Files) Read(paths []string) (Set, error) {
	type identity struct {
		Kind
		types.NamespacedName
	}
	set, places := Set{}, map[identity]int{}
	for _, path := range paths {
		found, err := readFile(f, path, MaxSaved, new(trimmer).watched)
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			id := identity{o.kind, types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}}
			if at, seen := places[id]; seen {
				set[o.kind][at] = o.Object
			} else {
				places[id], set[o.kind] = len(set[o.kind]), append(set[o.kind], o.Object)
			}
		}
	}
	if len(set[Nodes]) == 0 {
		return nil, fmt.Errorf("there is no Node in %q: save the cluster with\n  %s", paths, SaveCommand)
	}
	// Every node would look empty, and the whole bill a saving.
	if len(set[Pods]) == 0 && f.NeedsPods {
		return nil, fmt.Errorf("there is no Pod in %q: save the cluster with\n  %s", paths, SaveCommand)
	}
	return set, nil
}

// SaveCommand writes all that most clusters need.
const SaveCommand = "kubectl get nodes,pods,daemonsets,pdb,pvc,pv,storageclasses,csinodes,namespaces -A -o json > cluster.json"

func (t *trimmer) watched(d document) ([]kinded, error) {
	kind := Kind(d.GroupVersionKind())
	if !slices.Contains(ForDraining, kind) && kind != ConfigMaps {
		// Passing over a misspelt or outdated node, pod or budget would give a wrong bill.
		if kind.Group == Budgets.Group || kind.Group == "" && !scheme.Scheme.Recognizes(schema.GroupVersionKind(kind)) {
			return nil, fmt.Errorf("the kind %q of apiVersion %q is not known: correct it, or save the cluster again", d.Kind, d.APIVersion)
		}
		return nil, nil
	}
	blank, err := scheme.Scheme.New(schema.GroupVersionKind(kind))
	if err != nil {
		return nil, err
	}
	object := blank.(Object)
	if err := d.into(object); err != nil {
		return nil, err
	}
	if kind == ConfigMaps && object.GetName() != priority.PriorityConfigMapName {
		return nil, nil
	}
	if object.GetName() == "" {
		return nil, fmt.Errorf("a %s has no name: the file may be cut short", d.Kind)
	}
	// The scheduler's cache tells pods apart by this.
	if object.GetUID() == "" {
		object.SetUID(types.UID(object.GetNamespace() + "/" + object.GetName()))
	}
	return []kinded{{t.trim(object), kind}}, nil
}

func (d document) into(object Object) error {
	if fastJSON.Unmarshal(d.data, object) == nil {
		return nil
	}
	// This one names the field, and does not quote the text around it, which may be a secret.
	if err := json.Unmarshal(d.data, object); err != nil {
		var named metav1.PartialObjectMetadata
		_ = json.Unmarshal(d.data, &named) // The name is only a help.
		return fmt.Errorf("%s %q: %w", d.Kind, named.Name, err)
	}
	return nil
}

func readFile[T any](f Files, path string, limit int64, convert func(document) ([]T, error)) ([]T, error) {
	source := &limited{Reader: f.Stdin, limit: limit, progress: f.Progress}
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return nil, fmt.Errorf("reading %s: %w", path, source.tooLarge())
		}
		source.Reader = file
	}
	found, err := decode(source, convert)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return found, nil
}

// limited is for pipes, whose size is not known beforehand.
type limited struct {
	io.Reader
	read, limit int64
	progress    func(int64)
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, l.tooLarge()
	}
	if l.progress != nil {
		l.progress(int64(n))
	}
	return n, err
}

func (l *limited) tooLarge() error {
	return fmt.Errorf("it is over the limit of %d MiB: leave out what is not needed", l.limit>>20)
}
