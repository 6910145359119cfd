// Package room says what free room is worth, from the pods that have lately come to the cluster.
//
// The core alone leaves nodes up to half empty, and a new pod that finds room there waits for no node. A tight packing
// takes that away. So consolidation and the price expander keep room where it spares more waiting than it costs.
// Room alone starts no purchase and no action, and keeps no node that the core would remove.
package room
