// Package guard keeps tests away from real clouds. It refuses connections to anything but loopback, and replaces
// the cloud settings of the environment with harmless ones.
//
// A package whose tests build a cloud client starts with:
//
//	func TestMain(m *testing.M) {
//		guard.Install()
//		m.Run()
//	}
//
// The AWS SDK does not use http.DefaultTransport, so give it [Client] or an emulator's client. Where it builds its
// own, as in a child process, set AWS_ENDPOINT_URL to an emulator: see [Environ].
package guard
