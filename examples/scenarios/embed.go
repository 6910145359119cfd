// Package scenarios builds the example scenarios into plimsoll, so that they can be played by name from anywhere.
package scenarios

import "embed"

// Files holds NAME.yaml for each scenario.
//
//go:embed *.yaml
var Files embed.FS
