// Package version says which build of Plimsoll is running.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// release is set by the linker where Go cannot see the Git history, as in the Dockerfile.
var release string

// archived is filled in by git archive, which makes source tarballs, with the commit's time, hash and nearest tag.
const archived = "$Format:%cI %H %(describe:tags,abbrev=12,match=v[0-9]*)$"

// Number is Plimsoll's version alone, in a form that fits a user agent.
func Number() string {
	if number := cmp.Or(release, ofArchive(archived)); number != "" {
		return number
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// ofArchive reads archived. Without a tag, it gives the version that Go would give a clone.
func ofArchive(text string) string {
	fields := append(strings.Fields(text), "")
	committed, err := time.Parse(time.RFC3339, fields[0])
	switch {
	case err != nil:
		return ""
	case strings.HasPrefix(fields[2], "v"):
		return fields[2]
	default:
		return fmt.Sprintf("v0.0.0-%s-%.12s", committed.UTC().Format("20060102150405"), fields[1])
	}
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
