package userdata

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The shell library's own expander is not used: it would have to fail or guess where this one leaves a hole, and
// its brace expansion and arithmetic have no bound.

// separator marks the places at which the value of an unquoted variable splits into words.
const separator = "\ue001"

var (
	bareEscape    = regexp.MustCompile(`\\(?:\n|(.))`)
	quotedEscape  = regexp.MustCompile("\\\\(?:\n|([$`\"\\\\]))")
	heredocEscape = regexp.MustCompile("\\\\(?:\n|([$`\\\\]))")
	blanks        = regexp.MustCompile(`\s+`)
)

func (sh *shell) lookup(name string) string {
	value, known := sh.variables[name]
	// Spending stops a variable that doubles on every line.
	if !known || sh.volatile[name] || !sh.spend(len(value)) {
		return hole
	}
	return value
}

// expand gives a word's value where the shell does not split it.
func (sh *shell) expand(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return sh.join(word.Parts, bareEscape, false)
}

// fields gives the arguments that a word becomes.
func (sh *shell) fields(word *syntax.Word) []string {
	text := sh.join(word.Parts, bareEscape, true)
	if _, variable := word.Parts[0].(*syntax.ParamExp); text == "" && !variable {
		return []string{""}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return string(r) == separator })
}

func (sh *shell) heredoc(redirect *syntax.Redirect) string {
	text := sh.join(redirect.Hdoc.Parts, heredocEscape, false)
	if redirect.Op == syntax.DashHdoc {
		return leadingTabs.ReplaceAllString(text, "")
	}
	return text
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

func (sh *shell) join(parts []syntax.WordPart, escapes *regexp.Regexp, split bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escapes.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(sh.join(part.Parts, quotedEscape, false))
		case *syntax.ParamExp:
			value := sh.parameter(part)
			if split {
				value = blanks.ReplaceAllString(value, separator)
			}
			text.WriteString(value)
		default:
			text.WriteString(hole)
		}
	}
	sh.mentionsFlags = sh.mentionsFlags || strings.Contains(text.String(), extraArgs)
	return text.String()
}

// parameter knows only $NAME and ${NAME}.
func (sh *shell) parameter(p *syntax.ParamExp) string {
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return hole
	}
	return sh.lookup(p.Param.Value)
}
