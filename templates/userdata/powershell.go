package userdata

import (
	"regexp"
	"strings"
)

// Go has no PowerShell parser, so this file splits a script into tokens itself. That is enough to find one
// parameter, to skip comments, and to follow variables that are set to a string outside any braces.

var (
	powerShellBlock = regexp.MustCompile(`(?is)<powershell>(.*?)(?:</powershell>|$)`)
	powerShellToken = regexp.MustCompile(`(?s)` + strings.Join([]string{
		`<#.*?#>|#[^\n]*|` + "`\n",         // comments and continued lines
		`@'\n.*?\n'@|@"\n.*?\n"@`,          // here-strings
		`'(?:[^']|'')*'`,                   // literal strings
		`"(?:[^"` + "`]|`." + `|"")*"`,     // strings with variables
		`\[[\w.]+\]`,                       // casts
		`\$[\w:]+|\+?=|[\n;{}()|]`,         // variables and punctuation
		`[^\s;{}()|'"=:` + "`" + `]+|['"]`, // words, and a quote that never closes
	}, "|"))
	// powerShellInsert matches what is replaced within double quotes.
	powerShellInsert = regexp.MustCompile("(?s)`." + `|""|\$\([^)]*\)+|\$\{[^}]*\}|\$[\w:]+`)
)

func (p *parser) powerShell(text string) {
	p.Family = Windows
	var tokens []string
	for _, block := range powerShellBlock.FindAllStringSubmatch(text, -1) {
		for _, token := range powerShellToken.FindAllString(block[1]+"\n", -1) {
			if token == `"` || token == "'" {
				p.gap(Everything, Malformed)
				return
			}
			if !strings.HasPrefix(token, "#") && !strings.HasPrefix(token, "<#") && token != "`\n" {
				tokens = append(tokens, token)
			}
		}
	}

	variables := map[string]string{}
	found := map[string]bool{}
	depth := 0
	tokens = append(tokens, "\n", "\n", "\n")
	for i, token := range tokens[:len(tokens)-3] {
		switch name := strings.ToLower(token); {
		case token == "{":
			depth++
		case token == "}":
			depth--
		case name == "-kubeletextraargs":
			found[p.powerShellValue(tokens[i+1], variables)] = true
		case strings.HasPrefix(token, "$") && strings.HasSuffix(tokens[i+1], "="):
			value := hole
			if depth == 0 && (tokens[i+3] == "\n" || tokens[i+3] == ";") {
				value = p.powerShellValue(tokens[i+2], variables)
			}
			if tokens[i+1] == "+=" {
				value = p.powerShellValue(token, variables) + value
			}
			variables[name] = value
		case strings.Contains(name, "kubeletextraargs") && !strings.HasPrefix(token, "$") && tokens[i+1] == "=":
			// A key of a table of parameters.
			found[hole] = true
		}
	}
	if len(found) > 1 {
		p.gap(KubeletFlags, Computed)
		return
	}
	for flags := range found {
		p.addFlags(flags)
	}
}

func (p *parser) powerShellValue(token string, variables map[string]string) string {
	lookup := func(name string) string {
		if value, known := variables[strings.ToLower(name)]; known && p.spend(len(value)) {
			return value
		}
		return hole
	}
	switch token[0] {
	case '$':
		return lookup(token)
	case '\'':
		return strings.ReplaceAll(token[1:len(token)-1], "''", "'")
	case '"':
		return powerShellInsert.ReplaceAllStringFunc(token[1:len(token)-1], func(insert string) string {
			if insert[0] != '$' {
				return insert[1:]
			}
			return lookup("$" + strings.Trim(insert, "${}"))
		})
	}
	if strings.Trim(token, "0123456789") == "" {
		return token
	}
	return hole
}
