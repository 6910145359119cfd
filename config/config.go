package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxBytes = 1 << 20

// File is a loaded config file. A nil File sets nothing.
type File struct {
	entries []entry
}

type entry struct {
	name *regexp.Regexp
	tags map[string]string
}

// Load reads and checks a config file.
func Load(path string) (*File, error) {
	file, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config file %s: %w", path, err)
	}
	return file, nil
}

func load(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	data, err := io.ReadAll(io.LimitReader(source, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, errors.New("it is larger than 1 MiB: use patterns to cover several groups with one entry")
	}

	var r reader
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return &File{entries: r.entries}, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w: look for tabs, non-breaking spaces and code fences, and put quotes around a name that starts with *", err)
		}
		if err := r.document(document.Content[0]); err != nil {
			return nil, err
		}
	}
}

// Tags returns the tags that the file gives a group, to be laid over the group's own. Where several entries
// match, later ones win. It is nil when none does.
func (f *File) Tags(group string) map[string]string {
	if f == nil {
		return nil
	}
	var merged map[string]string
	for _, entry := range f.entries {
		if entry.name.MatchString(group) {
			if merged == nil {
				merged = map[string]string{}
			}
			maps.Copy(merged, entry.tags)
		}
	}
	return merged
}

// compileGlob makes * and ? the only special characters. path.Match would stop them at a slash, and give a
// meaning to brackets, both of which can be part of a group's name.
func compileGlob(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
}
