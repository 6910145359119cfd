// Package source reads Plimsoll's own code with its types, for the checks and pages that must not drift from it.
package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"os"
	"regexp"

	"golang.org/x/tools/go/packages"
)

// Module is Plimsoll's module path.
const Module = "github.com/plimsoll-autoscaler/plimsoll"

var (
	own = regexp.MustCompile(`^` + regexp.QuoteMeta(Module) + `/`)
	// The command line links these for its simulations. They never reach a cloud.
	simulated = regexp.MustCompile(`/internal/(emulator|kubelet|sim)(/|$)`)
)

// Package is a package's syntax and types, without its tests.
type Package struct{ *packages.Package }

// Load reads the module's packages that are linked into the named commands, less the emulators and the simulator.
func Load(commands ...string) ([]Package, error) {
	var patterns []string
	for _, command := range commands {
		patterns = append(patterns, Module+"/cmd/"+command)
	}
	// As the commands are built. Under the race detector's setting, every dependency would be compiled once more.
	env := append(os.Environ(), "CGO_ENABLED=0")
	roots, err := packages.Load(&packages.Config{Env: env, Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps}, patterns...)
	if err != nil {
		return nil, fmt.Errorf("listing packages: %w", err)
	}
	var linked []string
	for p := range packages.Postorder(roots) {
		if own.MatchString(p.PkgPath) && !simulated.MatchString(p.PkgPath) {
			linked = append(linked, p.PkgPath)
		}
	}
	typed, err := packages.Load(&packages.Config{Env: env, Mode: packages.LoadSyntax}, linked...)
	if err != nil {
		return nil, fmt.Errorf("reading packages: %w", err)
	}
	var all []Package
	for _, p := range typed {
		for _, fault := range p.Errors {
			err = errors.Join(err, fault)
		}
		all = append(all, Package{p})
	}
	return all, err
}

// Text returns the value of a string constant. Any other expression gives "".
func (p Package) Text(e ast.Expr) string {
	if value := p.TypesInfo.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}

// Fields returns the entries of a struct or map literal whose values are string constants.
func (p Package) Fields(literal *ast.CompositeLit) map[string]string {
	fields := map[string]string{}
	for _, element := range literal.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			continue
		}
		key := p.Text(pair.Key)
		if name, ok := pair.Key.(*ast.Ident); ok && key == "" {
			key = name.Name
		}
		fields[key] = p.Text(pair.Value)
	}
	return fields
}

// Nodes returns every node of one kind in a package, in the order of the source.
func Nodes[T ast.Node](p Package) []T {
	var found []T
	for _, file := range p.Syntax {
		for node := range ast.Preorder(file) {
			if wanted, ok := node.(T); ok {
				found = append(found, wanted)
			}
		}
	}
	return found
}
