// Package huaweiclient reaches Huawei Cloud's APIs through the official SDK, with the keys of a cloud-config file.
//
// The SDK's builders look for credentials at the instance metadata address, and for IDs at IAM. They are not used:
// a client is made from keys that have been checked, and calls no host but the endpoint that it is given.
package huaweiclient
