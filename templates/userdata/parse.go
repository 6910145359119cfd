package userdata

import "bytes"

// Parse reads user data that is already base64-decoded. It never fails: see Settings.Gaps.
func Parse(raw []byte) Settings {
	if bytes.Contains(raw, []byte("/etc/eks/bootstrap.sh")) {
		return Settings{Family: AL2}
	}
	return Settings{}
}
