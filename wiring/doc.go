// Package wiring puts backends, price sources and the provider together from flags. It is the only place that
// names a cloud, and both commands use it.
package wiring
