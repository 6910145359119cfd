// Package zonal makes groups that span several zones serve pods that fit only some of them.
package zonal
