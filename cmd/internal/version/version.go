// Package version says which build of Plimsoll is running.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker where Go cannot see the Git history, as in the Dockerfile.
var release string

// Number is Plimsoll's version alone, in a form that fits a user agent.
func Number() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// String names Plimsoll's version, the core's, and the toolchain.
func String() string {
	core := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "sigs.k8s.io/cluster-autoscaler" {
				core = module.Version
			}
		}
	}
	return fmt.Sprintf("Plimsoll %s (Cluster Autoscaler core %s, %s %s/%s)", Number(), core, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
