// Package ocean is the backend for Spot Ocean on AWS. Each launch spec (virtual node group) is a group.
//
// A launch spec has no target size, so a group's size is its listed nodes with our own recent writes applied. A launch
// has no token either, so one with an unclear outcome is never sent again: it counts as unfilled until its nodes are
// listed or are overdue.
//
// Requests go through the SDK's client, but not its typed calls. Those lack launchNodes, lose the HTTP status, take an
// empty reply for an empty list, and fail a whole listing over one decimal number.
package ocean
