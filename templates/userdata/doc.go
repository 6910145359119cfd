// Package userdata reads kubelet settings from a machine's user data, without running any of it.
//
// User data may hold secrets. Only validated settings leave this package, and parser errors, which quote their
// input, are dropped.
package userdata
