// Package awsprice feeds a pricing.Book from AWS: built-in tables at once, and then the Pricing API, spot prices,
// capacity reservations, Reserved Instances and Savings Plans in the background. Every call it makes is optional.
package awsprice
