// Package tags reads the group tags that shape a template node: the node-template tags that users of the upstream
// autoscaler already have, and Plimsoll's own. A tag that is wrong, or nearly right, gives a finding.
package tags
