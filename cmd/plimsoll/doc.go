// Command plimsoll is the operator's command line. It shows what the autoscaler sees, with the same flags and
// credentials, and changes nothing.
package main
