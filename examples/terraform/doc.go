// Package terraform holds only the tests of the Terraform modules below it. They need OpenTofu, and run with
// "make test-terraform".
package terraform
