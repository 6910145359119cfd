package userdata

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call looks at a simple command: one that starts the kubelet, edits its files or changes variables.
func (sh *shell) call(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		for _, assign := range call.Assigns {
			sh.assign(assign)
		}
		return
	}
	var words []string
	for _, word := range call.Args {
		words = append(words, sh.fields(word)...)
	}
	wrappers := []string{"sudo", "exec", "bash", "sh", "env", "command", "nohup"}
	for len(words) > 0 && (slices.Contains(wrappers, path.Base(words[0])) || strings.HasPrefix(words[0], "-")) {
		if len(words) > 1 && words[0] == "-c" {
			sh.inline(words[1])
			return
		}
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	switch name, arguments := path.Base(words[0]), words[1:]; {
	case words[0] == bootstrapScript, name == "bootstrap.sh" && slices.Contains(arguments, extraArgs):
		sh.bootstrap(call.Assigns, arguments)
	case name == "source", name == ".", name == "eval":
		// Any variable may have changed.
		for variable := range sh.variables {
			sh.variables[variable] = hole
		}
		if len(arguments) > 0 && path.Base(arguments[0]) == eksctlHelper {
			maps.Copy(sh.variables, sh.eksctl)
		}
	case name == "read", name == "unset", name == "mapfile", name == "printf" && slices.Contains(arguments, "-v"):
		for _, variable := range arguments {
			sh.variables[variable] = hole
		}
	case slices.Contains([]string{"sed", "tee", "mv", "sponge", "yq"}, name):
		if slices.Contains(arguments, bootstrapScript) || slices.ContainsFunc(arguments, touchesKubelet) {
			sh.gap(KubeletConfig, Computed)
		}
	}
}

// inline follows the script of "bash -c".
func (sh *shell) inline(text string) {
	// Each level of quoting is parsed anew, and pays for it.
	if sh.spend(len(text) + maxBytes/64) {
		sh.script(text)
	}
}

func (sh *shell) bootstrap(prefix []*syntax.Assign, arguments []string) {
	// bootstrap.sh takes the default of each option from the environment.
	option := func(flag, variable string) (value string) {
		if sh.exported[variable] {
			value = sh.lookup(variable)
		}
		for _, assign := range prefix {
			if assign.Name != nil && assign.Name.Value == variable {
				value = sh.expand(assign.Value)
			}
		}
		for i, argument := range arguments {
			if argument == flag && i+1 < len(arguments) {
				value = arguments[i+1]
			}
		}
		return value
	}
	call := bootstrapCall{
		flags:      option(extraArgs, "KUBELET_EXTRA_ARGS"),
		useMaxPods: option("--use-max-pods", "USE_MAX_PODS"),
		localDisks: option("--local-disks", "LOCAL_DISKS"),
	}
	// One unknown word beside the options is the cluster's name. Any other may stand for more options.
	free := 0
	for i, argument := range arguments {
		if !strings.HasPrefix(argument, "--") && (i == 0 || !strings.HasPrefix(arguments[i-1], "--")) {
			if free++; free > 1 && strings.Contains(argument, hole) {
				sh.gap(KubeletFlags, Computed)
			}
		}
	}
	if len(sh.calls) < 2 && !slices.Contains(sh.calls, call) {
		sh.calls = append(sh.calls, call)
	}
}

// redirects looks at the files that a command writes.
func (sh *shell) redirects(redirects []*syntax.Redirect) {
	var target, content string
	for _, redirect := range redirects {
		switch {
		case redirect.Hdoc != nil:
			content = sh.heredoc(redirect)
		case redirect.Op == syntax.RdrOut, redirect.Op == syntax.AppOut:
			target = sh.expand(redirect.Word)
		}
	}
	if content == "" && touchesKubelet(target) {
		sh.gap(KubeletConfig, Computed)
	} else if content != "" {
		sh.writtenFile(target, content)
	}
}
