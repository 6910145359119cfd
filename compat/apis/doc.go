// Package apis is the root of a stand-in for the module of CRD types and clients that the autoscaler core imports.
// README.md says why it exists and how to drop it.
package apis
