// Package zonal makes a group that spans several zones serve pods that fit only some of them.
//
// The core knows one template for each group, and so one zone. It buys nodes for a pod that fits that zone, which
// the cloud then puts elsewhere, and buys none for a pod that fits another. Here such tied pods get a scale-up pass
// of their own, in which each group that can put a node in their zone shows a template in that zone. In any other
// pass, a group is not offered the pods that are tied for it.
package zonal
