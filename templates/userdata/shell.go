package userdata

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	bootstrapScript = "/etc/eks/bootstrap.sh"
	extraArgs       = "--kubelet-extra-args"
	kubeletDropIns  = "/etc/kubernetes/kubelet/config.json.d/"
)

var (
	kubeletFiles = regexp.MustCompile(`/etc/kubernetes/kubelet/(kubelet-)?config\.json|/kubelet\.service\.d/.*args|/etc/eks/eni-max-pods\.txt`)
	kOpsScript   = regexp.MustCompile(`(?m)^\s*NODEUP_URL(_AMD64|_ARM64)?=`)
)

func touchesKubelet(text string) bool { return kubeletFiles.MatchString(text) }

// shell follows a script in order, knowing only those variables that are certain to hold a literal.
type shell struct {
	*parser
	// variables has a hole for any part that is unknown. So does a variable that it lacks.
	variables map[string]string
	exported  map[string]bool
	// volatile marks the variables that some function assigns.
	volatile map[string]bool
	// calls are the distinct calls of bootstrap.sh.
	calls []bootstrapCall
	// mentionsFlags catches a call that cannot be followed, as through a retry function or a systemd unit.
	mentionsFlags bool
}

type bootstrapCall struct{ flags, useMaxPods, localDisks string }

func (p *parser) script(text string) {
	if p.kubeadm {
		p.kubeadmFlags(text)
		return
	}
	if kOpsScript.MatchString(text) {
		p.Family = KOps
		return
	}
	// Most scripts install other software. Whatever they are written in, they give no finding.
	if !strings.Contains(text, "bootstrap.sh") && !strings.Contains(text, nodeConfigGroup) && !touchesKubelet(text) {
		return
	}
	if len(text) > maxScript {
		p.gap(Everything, TooLarge)
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		if strings.Contains(text, bootstrapScript) {
			p.Family = AL2
		}
		p.gap(Everything, Malformed)
		return
	}
	sh := shell{parser: p, variables: map[string]string{}, exported: map[string]bool{}, volatile: map[string]bool{}}
	sh.run(file.Stmts)
	if len(sh.calls) == 0 && (!sh.mentionsFlags || p.Family != Unknown) {
		return
	}
	p.Family = AL2
	if len(sh.calls) != 1 {
		p.gap(KubeletFlags, Computed)
		return
	}
	call := sh.calls[0]
	p.addFlags(call.flags)
	p.localDisks(call.localDisks)
	p.NoENILimit = call.useMaxPods == "false"
	if strings.Contains(call.useMaxPods, hole) {
		p.gap(MaxPods, Computed)
	}
}

func (sh *shell) run(statements []*syntax.Stmt) {
	for _, statement := range statements {
		sh.statement(statement)
	}
}

func (sh *shell) statement(statement *syntax.Stmt) {
	if !sh.spend(1) {
		return
	}
	sh.redirects(statement.Redirs)
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		sh.call(command)
	case *syntax.DeclClause:
		for _, assign := range command.Args {
			sh.assign(assign)
			if assign.Name != nil && command.Variant.Value == "export" {
				sh.exported[assign.Name.Value] = true
			}
		}
	case *syntax.Block:
		sh.run(command.Stmts)
	case *syntax.BinaryCmd:
		if command.Op == syntax.AndStmt || command.Op == syntax.OrStmt {
			sh.statement(command.X)
		} else {
			sh.maybe(command.X)
		}
		sh.maybe(command.Y)
	case *syntax.IfClause:
		for clause := command; clause != nil; clause = clause.Else {
			sh.maybe(slices.Concat(clause.Cond, clause.Then)...)
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			sh.maybe(item.Stmts...)
		}
	case *syntax.Subshell:
		sh.maybe(command.Stmts...)
	case *syntax.WhileClause:
		sh.repeat(command, slices.Concat(command.Cond, command.Do)...)
	case *syntax.ForClause:
		sh.repeat(command, command.Do...)
	case *syntax.FuncDecl:
		sh.function(command)
	case *syntax.ArithmCmd, *syntax.LetClause:
		sh.forget(command)
	case *syntax.TimeClause:
		if command.Stmt != nil {
			sh.statement(command.Stmt)
		}
	}
}

// maybe follows statements that might not run, and then forgets whatever they changed.
func (sh *shell) maybe(statements ...*syntax.Stmt) {
	if !sh.spend(len(sh.variables)) {
		return
	}
	before := maps.Clone(sh.variables)
	sh.run(statements)
	for name, value := range sh.variables {
		if old, known := before[name]; !known || old != value {
			sh.variables[name] = hole
		}
	}
}

// repeat follows a loop, each pass of which sees what the one before assigned.
func (sh *shell) repeat(loop syntax.Node, body ...*syntax.Stmt) {
	sh.forget(loop)
	sh.maybe(body...)
}

// forget makes every variable unknown that the node names without a $, and so may assign.
func (sh *shell) forget(node syntax.Node) {
	read := map[*syntax.Lit]bool{}
	for node := range syntax.Preorder(node) {
		if !sh.spend(1) {
			return
		}
		switch node := node.(type) {
		case *syntax.ParamExp:
			read[node.Param] = true
		case *syntax.Lit:
			if !read[node] {
				sh.variables[node.Value] = hole
			}
		}
	}
}

// function follows a body that may run at any later time: it can count on no outer variable, and those that it
// assigns are never certain again.
func (sh *shell) function(declaration *syntax.FuncDecl) {
	outer := sh.variables
	sh.variables = map[string]string{}
	sh.statement(declaration.Body)
	for name := range sh.variables {
		sh.volatile[name] = true
	}
	sh.variables = outer
}

func (sh *shell) assign(assign *syntax.Assign) {
	if assign.Name == nil || assign.Naked {
		return
	}
	name, value := assign.Name.Value, hole
	if assign.Array == nil && assign.Index == nil {
		value = sh.expand(assign.Value)
	}
	if assign.Append {
		value = sh.lookup(name) + value
	}
	sh.variables[name] = value
}
