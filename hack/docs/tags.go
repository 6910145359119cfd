package main

import (
	"fmt"
	"go/ast"
	"reflect"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/source"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// wrong is no tag's value, so the parser answers it with the form that it expects.
const wrong = "?"

type tag struct{ key, meaning, configKey string }

func (t tag) isPrefix() bool { return strings.HasSuffix(t.key, "/") }

func (t tag) name() string {
	name := strings.Replace(t.key, tags.Prefix, "P/", 1)
	if t.isPrefix() {
		name += "NAME"
	}
	return literal(name)
}

func (t tag) form() string {
	switch {
	case t.key == tags.OptionPrefix:
		return "[by option](tags.md#options)"
	case t.isPrefix():
		return prose(tags.Check(t.key+"pods", wrong)) // "pods" is valid as the name of a label, a taint or a resource.
	}
	return prose(tags.Check(t.key, wrong))
}

// readTags takes the keys and their comments from package tags, and what the config file calls them from its maps.
func readTags(code []source.Package) ([]tag, error) {
	find := func(path string) source.Package {
		return code[slices.IndexFunc(code, func(p source.Package) bool { return p.PkgPath == source.Module+path })]
	}
	configKeys := map[string]string{}
	config := find("/config")
	for _, entries := range source.Nodes[*ast.CompositeLit](config) {
		for name, key := range config.Fields(entries) {
			configKeys[key] = name
		}
	}
	var all []tag
	p := find("/templates/tags")
	for _, spec := range source.Nodes[*ast.ValueSpec](p) {
		if !spec.Names[0].IsExported() || len(spec.Values) == 0 {
			continue
		}
		key := p.Text(spec.Values[0])
		if key == tags.Prefix || !strings.Contains(key, "/") {
			continue
		}
		meaning, ok := strings.CutPrefix(spec.Doc.Text(), spec.Names[0].Name+" ")
		if !ok {
			return nil, fmt.Errorf("%s: start the tag's comment with its name", p.Fset.Position(spec.Pos()))
		}
		all = append(all, tag{key, prose(strings.ToUpper(meaning[:1]) + meaning[1:]), configKeys[key]})
	}
	return all, nil
}

func tagTable(all []tag) table {
	t := table{{"Tag", "Meaning", "Expects"}}
	for _, tag := range all {
		t = append(t, []string{tag.name(), tag.meaning, tag.form()})
	}
	return t
}

func configTable(all []tag) table {
	t := table{{"Key", "Holds", "Stands for the tag", "Meaning"}}
	for _, tag := range all {
		holds := "a value"
		if tag.isPrefix() {
			holds = "a map"
		}
		if tag.configKey != "" {
			t = append(t, []string{literal(tag.configKey), holds, tag.name(), tag.meaning})
		}
	}
	return t
}

// optionTable has the fields of tags.Options whose names the parser knows as options.
func optionTable() table {
	t := table{{"Option", "Expects"}}
	unknown := tags.Check(tags.OptionPrefix+wrong, wrong)
	for field := range reflect.TypeFor[tags.Options]().Fields() {
		name := strings.ToLower(field.Name)
		if form := tags.Check(tags.OptionPrefix+name, wrong); form != unknown {
			t = append(t, []string{literal(name), prose(form)})
		}
	}
	return t
}
