package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	for _, c := range []struct{ file, line, err string }{
		{`[{"instanceType": "m5.large", "capacity": null, "allocatable": {"cpu": "1930m", "memory": null}}]`, "allocatable cpu 1 1 0 +0.00%", ""},
		{`[{"instanceType": "m5.large", "allocatable": {"pods": "58"}}, {"instanceType": "x.y"}]`, "allocatable pods 1 0 0 -50.00%", ""},
		{`[{"instanceType": "m5.large", "capacity": {"cpu": "2"}}, {"instanceType": "x.y"}]`, "lacks the type: x.y", ""},
		{"\ufeff" + `{"overheadMiB": {"m5.large": 500, "c5.large": 300}}`, "capacity memory 2 0 0", ""},
		{`{"overheadMiB": {"m5.large": 4000}}`, "capacity memory 1 0 1", "memory is too high"},
		{`{"nodes": []}`, "", "nothing to compare"},
		{`[{`, "", "unexpected end"},
	} {
		path := filepath.Join(t.TempDir(), "nodes.json")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		err := run(&out, []string{path}, false)
		if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%s fails with %v, want %q", c.file, err, c.err)
		}
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.line) {
			t.Errorf("%s prints\n%s\nwant %q", c.file, &out, c.line)
		}
	}
}
