// Package pricing says what machines cost, in any cloud.
//
// A [Book] answers from an immutable snapshot, with no lock, no network and no allocation, and every answer is
// above zero. Two kinds of writer replace that snapshot: a cloud's source, which feeds it prices and commitments,
// and the autoscaler, which tells it what the cluster runs through [Book.Observe].
package pricing
