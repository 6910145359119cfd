// Package report writes a [Page] of figures, charts and tables as one HTML file.
//
// The file has no script and loads nothing, and its content security policy forbids both. Every string in a Page is
// shown as text, so names from a cluster need no cleaning.
package report
