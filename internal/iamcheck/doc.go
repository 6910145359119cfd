// Package iamcheck finds the IAM actions that the autoscaler lacks, without taking any that changes something.
// It asks IAM's policy simulator about a role, or else tries the reads with the credentials at hand.
package iamcheck
