package pricing

import (
	"maps"
	"slices"
)

// Region is the region whose prices the Book holds.
func (b *Book) Region() string { return b.current.Load().options.Region }

// Shapes are the machine types that the Book knows. The caller must not change the slice.
func (b *Book) Shapes() []Shape { return b.current.Load().options.Shapes }

// Keys lists, in no order, all that has a price of its own. PoolPrice estimates anything else.
func (b *Book) Keys() []Key {
	s, all := b.current.Load(), Table{}
	for _, table := range []Table{s.onDemand, s.spot, s.negotiated} {
		maps.Copy(all, table)
	}
	return slices.Collect(maps.Keys(all))
}

// Clone returns a Book with the same contents, which goes its own way from then on.
func (b *Book) Clone() *Book {
	clone := &Book{}
	clone.current.Store(b.current.Load())
	return clone
}
