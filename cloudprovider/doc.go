// Package cloudprovider adapts the manager and the price book to the Cluster Autoscaler core.
//
// To use it in another build, make a [Provider] with package wiring and register [Provider.Build] with the core
// by name. Handing the core a ready-made provider would skip Build, and with it the hooks that choose by price
// and keep nodes safe.
package cloudprovider
