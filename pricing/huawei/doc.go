// Package huaweiprice fills a price book from Huawei Cloud's billing API, BSS.
//
// BSS quotes what it is asked for, so only the flavors and disks of the cluster's groups are read. It has no spot
// prices, which the book therefore estimates, as it does anything that is not read yet.
package huaweiprice
