// Command number prints the version that a build of this source has, for hack/dist.sh.
package main

import (
	"fmt"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
)

func main() { fmt.Println(version.Number()) }
