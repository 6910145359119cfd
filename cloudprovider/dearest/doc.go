// Package dearest makes scale-down take the dearest nodes first. The core's planner keeps each removal that it
// finds, so the nodes that it sees first get the spare room and the disruption budgets.
package dearest
