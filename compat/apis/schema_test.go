package apis

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	buffer "k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/autoscaling.x-k8s.io/v1beta1"
	quota "k8s.io/autoscaler/cluster-autoscaler/apis/capacityquota/autoscaling.x-k8s.io/v1beta1"
	request "k8s.io/autoscaler/cluster-autoscaler/apis/provisioningrequest/autoscaling.x-k8s.io/v1"
)

// shape is the part of an OpenAPI schema that a Go type decides. The API server enforces the rest, such as patterns.
type shape struct {
	Type                 string           `json:"type"`
	Format               string           `json:"format"`
	IntOrString          bool             `json:"x-kubernetes-int-or-string"`
	Properties           map[string]shape `json:"properties"`
	Required             []string         `json:"required"`
	Items                *shape           `json:"items"`
	AdditionalProperties *shape           `json:"additionalProperties"`
}

type crd struct {
	Spec struct {
		Group    string
		Names    struct{ Kind, ListKind string }
		Versions []crdVersion
	}
}

type crdVersion struct {
	Name    string
	Storage bool
	Schema  struct{ OpenAPIV3Schema shape }
}

// Whole trees are compared, so a field that either side lacks fails the test, as does a CRD with no type.
func TestTypesMatchTheCoresCRDs(t *testing.T) {
	scheme := runtime.NewScheme()
	register := runtime.NewSchemeBuilder(buffer.AddToScheme, quota.AddToScheme, request.AddToScheme)
	if err := register.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}

	var kinds []string
	for _, crd := range shippedCRDs(t) {
		names := crd.Spec.Names
		kinds = append(kinds, names.Kind)
		t.Run(names.Kind, func(t *testing.T) {
			stored := crd.Spec.Versions[slices.IndexFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Storage })]
			version := schema.GroupVersion{Group: crd.Spec.Group, Version: stored.Name}
			types := scheme.KnownTypes(version)
			if types[names.Kind] == nil || types[names.ListKind] == nil {
				t.Fatalf("%s and %s are not both registered in %s", names.Kind, names.ListKind, version)
			}

			want := stored.Schema.OpenAPIV3Schema
			anyOrder := cmpopts.SortSlices(strings.Compare)
			if diff := cmp.Diff(want, shapeOf(t, types[names.Kind]), anyOrder); diff != "" {
				t.Errorf("object (-CRD +Go):\n%s", diff)
			}
			if diff := cmp.Diff(&want, shapeOf(t, types[names.ListKind]).Properties["items"].Items, anyOrder); diff != "" {
				t.Errorf("list items (-CRD +Go):\n%s", diff)
			}
		})
	}
	if diff := cmp.Diff([]string{"CapacityBuffer", "CapacityQuota", "ProvisioningRequest"}, kinds); diff != "" {
		t.Errorf("CRDs that the core ships (-want +got):\n%s", diff)
	}
}

// shippedCRDs reads the CRDs of the core version that the root module builds with.
func shippedCRDs(t *testing.T) []crd {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "-C", "../..", "mod", "download", "-json", "sigs.k8s.io/cluster-autoscaler").Output()
	if err != nil {
		t.Fatalf("locating the core: %v\n%s", err, out)
	}
	var core struct{ Dir string }
	if err := json.Unmarshal(out, &core); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(core.Dir, "pkg/apis/config/crd/*.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	crds := make([]crd, len(files))
	for i, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal(text, &crds[i]); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
	}
	return crds
}

func shapeOf(t *testing.T, typ reflect.Type) shape {
	t.Helper()
	switch typ {
	case reflect.TypeFor[metav1.ObjectMeta]():
		return shape{Type: "object"}
	case reflect.TypeFor[metav1.Time]():
		return shape{Type: "string", Format: "date-time"}
	case reflect.TypeFor[resource.Quantity]():
		return shape{IntOrString: true}
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return shapeOf(t, typ.Elem())
	case reflect.String:
		return shape{Type: "string"}
	case reflect.Int32, reflect.Int64:
		return shape{Type: "integer", Format: typ.Kind().String()}
	case reflect.Slice:
		return shape{Type: "array", Items: new(shapeOf(t, typ.Elem()))}
	case reflect.Map:
		return shape{Type: "object", AdditionalProperties: new(shapeOf(t, typ.Elem()))}
	case reflect.Struct:
		object := shape{Type: "object", Properties: map[string]shape{}}
		addFields(t, &object, typ)
		return object
	default:
		t.Fatalf("no schema is known for %s", typ)
		return shape{}
	}
}

func addFields(t *testing.T, object *shape, typ reflect.Type) {
	t.Helper()
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			addFields(t, object, field.Type)
			continue
		}
		object.Properties[name] = shapeOf(t, field.Type)
		if !strings.Contains(options, "omitempty") {
			object.Required = append(object.Required, name)
		}
	}
}
