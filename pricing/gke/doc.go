// Package gkeprice prices GKE nodes from a rates file. Google bills a machine by its parts, so the file's rows name
// parts: a family's vCPU and GiB, a GPU, a disk. A part that has no row is estimated, and is never free.
package gkeprice
