// Package savings forecasts a cluster's bill after consolidation, and with a few more machine types to choose from.
package savings
