// Package cost prices the core's nodes, pods and groups from a pricing.Book, and publishes the bill as metrics.
package cost
