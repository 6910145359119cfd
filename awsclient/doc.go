// Package awsclient builds the AWS SDK clients that the rest of Plimsoll shares.
//
// Every call made through them, or through any client built from [Clients.Config], has a deadline, is counted in
// the request metric, and returns errors that hold no credential. The package also classifies those errors, and
// has [Optional] for the IAM actions that a role may lack.
package awsclient
