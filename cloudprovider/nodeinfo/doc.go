// Package nodeinfo gives the core the node that each group would add, from the group's template and from its real
// nodes, and decides which groups are alike enough to share a scale-up.
package nodeinfo
