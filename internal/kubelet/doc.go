// Package kubelet plays the kubelets of emulated machines, for the simulator and the end-to-end rig.
//
// It has its own model of what a machine registers as, and shares no code with package templates. A test that
// compares a template with one of these nodes therefore compares two separate readings of the same facts.
package kubelet
