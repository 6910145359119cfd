package awsemu

// billing is the state behind the billing APIs.
type billing struct{}
