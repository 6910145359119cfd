// Package huaweiemu emulates Huawei Cloud's Auto Scaling, Elastic Cloud Server and billing APIs at one address, in
// memory or on loopback. It moves by the clock when it is looked at, and has no goroutine.
//
// It is written from the SDK's source and from Open Telekom Cloud's manual for the same Auto Scaling API. Where they
// leave a behaviour open, Quirks has both. Its flavors have the shapes that their names say, and invented prices.
// So are the texts of its errors and the codes that start with EMU.
package huaweiemu
