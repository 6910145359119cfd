package version

import "testing"

func TestASourceTarballKnowsItsVersion(t *testing.T) {
	const commit = "2027-01-04T13:00:05+01:00 0123456789abcdef0123456789abcdef01234567 "
	for text, want := range map[string]string{
		"$Format:%cI %H %(describe)$": "",
		commit + "v1.2.3":             "v1.2.3",
		commit:                        "v0.0.0-20270104120005-0123456789ab",
		// Git before 2.35 leaves this as it is.
		commit + "%(describe:tags)": "v0.0.0-20270104120005-0123456789ab",
	} {
		if got := ofArchive(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
