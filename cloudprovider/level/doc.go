// Package level keeps scale-down from leaving a group's zones uneven.
//
// A cloud that rebalances answers an uneven group by terminating a node of its own choosing, undrained. So nodes in
// the fullest zone are considered first, and a removal that would set the rebalancer off is held back.
package level
