// Package catalogue describes EC2's instance types: a built-in copy, and the live list laid over it.
package catalogue
