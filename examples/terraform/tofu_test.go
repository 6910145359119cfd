//go:build terraform

package terraform

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// workspace is a copy of the Ocean module, so that OpenTofu leaves nothing in the source tree.
type workspace struct{ module, providers, config string }

func newWorkspace(t *testing.T) workspace {
	t.Helper()
	dir := t.TempDir()
	w := workspace{module: filepath.Join(dir, "ocean"), providers: t.TempDir(), config: filepath.Join(dir, "tofurc")}
	if err := os.CopyFS(w.module, os.DirFS("ocean")); err != nil {
		t.Fatal(err)
	}
	// With no other installation method, OpenTofu has no registry to ask.
	config := fmt.Sprintf(`provider_installation {
  dev_overrides {
    "hashicorp/aws"     = %[1]q
    "spotinst/spotinst" = %[1]q
  }
}`, w.providers)
	if err := os.WriteFile(w.config, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return w
}

// tofu runs OpenTofu in a directory of the module, and returns its standard output.
func (w workspace) tofu(t *testing.T, dir string, arguments ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("TOFU"), "tofu"), arguments...)
	command.Dir = filepath.Join(w.module, dir)
	command.Env = []string{"TF_CLI_CONFIG_FILE=" + w.config, "TF_CLI_ARGS=-no-color", "HOME=" + w.module}
	return run(t, command)
}

func run(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command.Args, err, stdout, &stderr)
	}
	return stdout
}

// test runs a module's own tests. OpenTofu succeeds when it finds none, so its report is checked too.
func (w workspace) test(t *testing.T, dir string) {
	t.Helper()
	w.tofu(t, dir, "get")
	report := w.tofu(t, dir, "test")
	if !bytes.Contains(report, []byte("... pass")) {
		t.Fatalf("no test ran:\n%s", report)
	}
	t.Logf("%s", report)
}

func TestFormat(t *testing.T) {
	newWorkspace(t).tofu(t, ".", "fmt", "-check", "-diff", "-recursive")
}

func TestValidation(t *testing.T) {
	for _, module := range []string{"node", "settings"} {
		t.Run(module, func(t *testing.T) { newWorkspace(t).test(t, filepath.Join("modules", module)) })
	}
}

func TestResourcesFitTheStandInSchemas(t *testing.T) {
	w := newWorkspace(t)
	aws := filepath.Join(w.providers, "terraform-provider-aws")
	run(t, exec.CommandContext(t.Context(), "go", "build", "-C", "testdata/provider", "-o", aws, "."))
	if err := os.Link(aws, filepath.Join(w.providers, "terraform-provider-spotinst")); err != nil {
		t.Fatal(err)
	}
	w.test(t, ".")
}
