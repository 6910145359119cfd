package awsemu

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// parameter is a node in the tree that dotted names such as Filters.member.1.Name describe.
type parameter struct {
	value    string
	children map[string]*parameter
}

func parameterTree(form url.Values) *parameter {
	root := &parameter{}
	for key := range form {
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.children == nil {
				node.children = map[string]*parameter{}
			}
			if node.children[name] == nil {
				node.children[name] = &parameter{}
			}
			node = node.children[name]
		}
		node.value = form.Get(key)
	}
	return root
}

// schemaProbe learns an input's schema by having it serialize itself while it is empty.
type schemaProbe struct {
	smithy.ShapeSerializer
	schema *smithy.Schema
}

func (p *schemaProbe) WriteStruct(schema *smithy.Schema) { p.schema = schema }

func (p *schemaProbe) CloseStruct() {}

// queryDialect reads Query requests, which the SDK can only write. EC2 names parameters and lists in its own way.
type queryDialect struct{ ec2 bool }

func (d queryDialect) decode(form url.Values, in smithy.Serializable) error {
	probe := &schemaProbe{}
	in.Serialize(probe)
	return d.fill(reflect.ValueOf(in).Elem(), probe.schema, parameterTree(form))
}

func (d queryDialect) fill(v reflect.Value, schema *smithy.Schema, p *parameter) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch schema.Type() {
	case smithy.ShapeTypeStructure:
		for name, member := range schema.Members() {
			if child := p.children[d.wireName(member)]; child != nil {
				if err := d.fill(v.FieldByName(capitalize(name)), member, child); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
		return nil
	case smithy.ShapeTypeList:
		items := p.children
		if !d.ec2 {
			items = deref(items["member"]).children
		}
		for n := 0; items[strconv.Itoa(n+1)] != nil; n++ {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			if err := d.fill(v.Index(n), schema.ListMember(), items[strconv.Itoa(n+1)]); err != nil {
				return err
			}
		}
		return nil
	case smithy.ShapeTypeString, smithy.ShapeTypeEnum:
		v.SetString(p.value)
		return nil
	case smithy.ShapeTypeTimestamp:
		return v.Addr().Interface().(*time.Time).UnmarshalText([]byte(p.value))
	default: // numbers and booleans are spelled as in JSON
		return json.Unmarshal([]byte(p.value), v.Addr().Interface())
	}
}

func (d queryDialect) wireName(member *smithy.Schema) string {
	if trait, ok := smithy.SchemaTrait[*traits.EC2QueryName](member); ok && d.ec2 {
		return trait.Name
	}
	if trait, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		return capitalize(trait.Name)
	}
	return capitalize(member.MemberName())
}

func capitalize(name string) string { return strings.ToUpper(name[:1]) + name[1:] }
