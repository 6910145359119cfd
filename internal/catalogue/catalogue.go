package catalogue

import (
	_ "embed" // for the built-in copy
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// Catalogue is an immutable set of instance types. Callers must not change a Machine's Accelerators.
type Catalogue struct {
	machines map[string]templates.Machine
}

//go:embed instances.csv
var builtinCSV string

var builtin = sync.OnceValue(func() *Catalogue {
	c, err := read(strings.NewReader(builtinCSV))
	if err != nil {
		panic(fmt.Errorf("the embedded instance catalogue is corrupt: %w", err))
	}
	return c
})

// Builtin is the copy compiled into the binary. The head of instances.csv gives its source and date.
func Builtin() *Catalogue { return builtin() }

// Lookup finds an instance type by name.
func (c *Catalogue) Lookup(name string) (templates.Machine, bool) {
	m, ok := c.machines[name]
	return m, ok
}

// All returns a new slice of every instance type, ordered by name.
func (c *Catalogue) All() []templates.Machine {
	return slices.SortedFunc(maps.Values(c.machines), func(a, b templates.Machine) int { return strings.Compare(a.Name, b.Name) })
}

// Shape reduces a machine to what its price depends on.
func Shape(m templates.Machine) pricing.Shape {
	shape := pricing.Shape{
		Type:        m.Name,
		CPUs:        float64(m.CPUs),
		MemoryGiB:   float64(m.MemoryMiB) / 1024,
		LocalDiskGB: float64(m.LocalDiskGB),
	}
	family, _, _ := strings.Cut(m.Name, ".")
	for _, a := range m.Accelerators {
		count := float64(a.Count)
		// A fractional family (g6f) shows a slice of its parent's GPU (g6) as one device with less memory.
		if parent, fractional := strings.CutSuffix(family, "f"); fractional {
			if whole, _ := Builtin().Lookup(parent + ".4xlarge"); len(whole.Accelerators) > 0 {
				count *= float64(a.MemoryMiB) / float64(whole.Accelerators[0].MemoryMiB)
			}
		}
		shape.Accelerators += count
		shape.AcceleratorModel = a.Model
	}
	return shape
}
