package objects

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	jsoniter "github.com/json-iterator/go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const (
	// MaxDocument is the most bytes in one object. The items of a list, as kubectl writes them, each count alone.
	MaxDocument = 16 << 20
	// pieceSize is about how much one goroutine parses at a time.
	pieceSize = 256 << 10
)

// fastJSON is three times as fast as encoding/json, which decides the time that a large cluster takes.
var fastJSON = jsoniter.Config{CaseSensitive: true}.Froze()

var errTooLarge = fmt.Errorf("one object is over %d MiB: give the output of kubectl get -o json or -o yaml as it is", MaxDocument>>20)

// document is one object, as JSON.
type document struct {
	metav1.TypeMeta
	data []byte
}

// piece is a part of a stream that can be parsed alone.
type piece struct {
	// Either objects holds JSON, or yaml one document, which starts at line.
	objects [][]byte
	yaml    []byte
	line    int
	// list is the type of the list that the objects came from, as far as it is known by then.
	list metav1.TypeMeta
}

// decode reads YAML or JSON, opens lists, and converts each object. A whole cluster is one list of a gigabyte or so,
// which the parsers cannot hold, so it is cut into pieces, and those are parsed side by side.
func decode[T any](r io.Reader, convert func(document) ([]T, error)) ([]T, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)
	cut := cutYAML
	if head, _ := text.Peek(4096); utilyaml.IsJSONBuffer(head) || bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")) {
		cut = cutJSON
	}
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	var results []*[]T
	failed := make(chan struct{}, 1)
	err := cut(text, func(p piece) bool {
		result := new([]T)
		results = append(results, result)
		parsers.Go(func() error {
			err := p.each(func(d document) error {
				converted, err := convert(d)
				*result = append(*result, converted...)
				return err
			})
			if err != nil {
				select {
				case failed <- struct{}{}:
				default:
				}
			}
			return err
		})
		return len(failed) == 0
	})
	// A stream that breaks off leaves a last piece that makes no sense.
	if err = cmp.Or(err, parsers.Wait()); err != nil {
		return nil, err
	}
	var all []T
	for _, result := range results {
		all = append(all, *result...)
	}
	return all, nil
}

func (p piece) each(use func(document) error) error {
	if p.yaml != nil {
		// Strict, as two lists appended to one file would otherwise lose the first.
		data, err := yaml.YAMLToJSONStrict(p.yaml)
		if err != nil {
			cause, _, _ := strings.Cut(strings.Replace(err.Error(), "errors:\n  ", "errors: ", 1), "\n")
			if strings.Contains(cause, "already set") {
				cause += ": remove one, or put a line of --- between two documents"
			}
			if p.line > 1 {
				cause = fmt.Sprintf("counting from line %d: %s", p.line, cause)
			}
			return errors.New(cause)
		}
		if string(data) == "null" {
			return nil
		}
		if !utilyaml.IsJSONBuffer(data) {
			return fmt.Errorf("the text from line %d on is not a Kubernetes object: save it with -o json or -o yaml", p.line)
		}
		p.objects = [][]byte{data}
	}
	for _, data := range p.objects {
		if err := open(data, p.list, use); err != nil {
			return err
		}
	}
	return nil
}

// open hands on an object, or the items of a list.
func open(data []byte, list metav1.TypeMeta, use func(document) error) error {
	d := document{data: data}
	var items []json.RawMessage
	isList := false
	iter := fastJSON.BorrowIterator(data)
	defer fastJSON.ReturnIterator(iter)
	iter.ReadObjectCB(func(iter *jsoniter.Iterator, field string) bool {
		if field == "items" {
			isList = true
			iter.ReadVal(&items)
		} else if !readType(iter, field, &d.TypeMeta) {
			iter.Skip()
		}
		return d.APIVersion == "" || d.Kind == "" || strings.HasSuffix(d.Kind, "List")
	})
	if iter.Error != nil {
		return errors.New("an entry is not a Kubernetes object")
	}
	if !isList {
		// The API server leaves the type off the items of a list.
		d.APIVersion, d.Kind = cmp.Or(d.APIVersion, list.APIVersion), cmp.Or(d.Kind, strings.TrimSuffix(list.Kind, "List"))
		if d.Kind == "" {
			return errors.New("an object has no kind: give Kubernetes objects, as kubectl get -o json or -o yaml writes them")
		}
		return use(d)
	}
	for _, item := range items {
		if err := open(item, d.TypeMeta, use); err != nil {
			return err
		}
	}
	return nil
}

func readType(iter *jsoniter.Iterator, field string, into *metav1.TypeMeta) bool {
	switch field {
	case "apiVersion":
		into.APIVersion = iter.ReadString()
	case "kind":
		into.Kind = iter.ReadString()
	default:
		return false
	}
	return true
}

// metered fails when more than MaxDocument is read without a reset.
type metered struct {
	io.Reader
	since int
	err   error
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.since += n; m.since > MaxDocument {
		n, err = 0, errTooLarge
	}
	if !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

// cutJSON reads objects, or arrays of them, that follow one another.
func cutJSON(r io.Reader, emit func(piece) bool) error {
	meter := &metered{Reader: r}
	iter := jsoniter.Parse(fastJSON, meter, 64<<10)
	var p piece
	wanted := true
	flush := func(least int) bool {
		if len(p.objects) >= least {
			wanted, p.objects = emit(p), nil
		}
		return wanted
	}
	readItem := func(iter *jsoniter.Iterator) bool {
		p.objects, meter.since = append(p.objects, iter.SkipAndReturnBytes()), 0
		return iter.Error == nil && flush(64)
	}
	for next := iter.WhatIsNext(); wanted && (next == jsoniter.ObjectValue || next == jsoniter.ArrayValue); next = iter.WhatIsNext() {
		fields, isList := map[string]json.RawMessage{}, next == jsoniter.ArrayValue
		p.list, meter.since = metav1.TypeMeta{}, 0
		var whole bool
		if isList {
			whole = iter.ReadArrayCB(readItem)
		} else {
			whole = iter.ReadObjectCB(func(iter *jsoniter.Iterator, field string) bool {
				if field == "items" {
					isList = true
					return iter.ReadArrayCB(readItem)
				}
				fields[field] = iter.SkipAndReturnBytes()
				readType(jsoniter.ParseBytes(fastJSON, fields[field]), field, &p.list)
				return iter.Error == nil
			})
		}
		if !wanted {
			return nil
		}
		if !whole {
			return cmp.Or(meter.err, errors.New("the JSON is broken or cut short: save it again"))
		}
		if !isList {
			data, err := json.Marshal(fields)
			if err != nil {
				return fmt.Errorf("the JSON is broken: %w", err)
			}
			p.objects = append(p.objects, data)
		}
		flush(1)
	}
	if wanted && !errors.Is(iter.Error, io.EOF) {
		return cmp.Or(meter.err, errors.New("something that is not a JSON object follows the last one: remove it"))
	}
	return nil
}

// cutYAML cuts between documents, and between the items of a long list.
func cutYAML(r io.Reader, emit func(piece) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxDocument)
	p := piece{line: 1}
	// kubectl writes a list's kind after its items. YAML has no other sign that a file is whole.
	var inItems, hasItems, hasKind bool
	errCutShort := errors.New("a list has no kind, so the file seems to be cut short: save it again")
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		isItem := bytes.HasPrefix(line, []byte("- "))
		switch {
		case bytes.HasPrefix(line, []byte("---")):
			if hasItems && !hasKind {
				return errCutShort
			}
			if !emit(p) {
				return nil
			}
			p, inItems, hasItems, hasKind = piece{line: number}, false, false, false
		case inItems && isItem && len(p.yaml) > pieceSize:
			if !emit(p) {
				return nil
			}
			p = piece{yaml: []byte("items:\n"), line: number - 1}
		case len(line) > 0 && !isItem && line[0] != ' ' && line[0] != '#':
			inItems = string(bytes.TrimSpace(line)) == "items:"
			hasItems, hasKind = hasItems || inItems, hasKind || bytes.HasPrefix(line, []byte("kind"))
		}
		if p.yaml = append(append(p.yaml, line...), '\n'); len(p.yaml) > MaxDocument {
			return errTooLarge
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLarge
	case err != nil:
		return err
	case hasItems && !hasKind:
		return errCutShort
	}
	emit(p)
	return nil
}
