// Package expander chooses which group to grow. It replaces the core's price expander, which weighs price against
// a preferred node size, with one that goes by price alone.
package expander
