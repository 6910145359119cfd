package awsclient

// Misconfigured reports whether a call failed for a reason that waiting will not cure: AWS, or the service that
// issues credentials, turned it down for anything but its rate.
func Misconfigured(err error) bool {
	return status(err)/100 == 4 && !IsThrottled(err)
}
