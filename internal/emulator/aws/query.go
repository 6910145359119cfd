package awsemu

import (
	"maps"
	"net/url"
	"slices"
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

// queryReader fills the SDK's input types from a Query request, which the SDK can only write.
type queryReader struct {
	// No action served here takes the kinds of value that are left to this nil interface.
	smithy.ShapeDeserializer

	ec2     bool
	current *parameter
	// open holds, for each struct or list being read, the members or items still to come.
	open [][]member
}

type member struct {
	schema *smithy.Schema
	*parameter
}

func newQueryReader(form url.Values, ec2 bool) *queryReader {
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
	return &queryReader{ec2: ec2, current: root}
}

func (q *queryReader) wireName(schema *smithy.Schema) string {
	if trait, ok := smithy.SchemaTrait[*traits.EC2QueryName](schema); ok && q.ec2 {
		return trait.Name
	}
	name := schema.MemberName()
	if trait, ok := smithy.SchemaDirectTrait[*traits.XMLName](schema); ok {
		name = trait.Name
	}
	if q.ec2 {
		return strings.ToUpper(name[:1]) + name[1:]
	}
	return name
}

func (q *queryReader) ReadStruct(schema *smithy.Schema) error {
	var present []member
	all := schema.Members()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if child := q.current.children[q.wireName(all[name])]; child != nil {
			present = append(present, member{all[name], child})
		}
	}
	q.open = append(q.open, present)
	return nil
}

func (q *queryReader) ReadList(schema *smithy.Schema) error {
	items := q.current.children
	if !q.ec2 {
		items = deref(items["member"]).children
	}
	var present []member
	for i := 1; items[strconv.Itoa(i)] != nil; i++ {
		present = append(present, member{schema.ListMember(), items[strconv.Itoa(i)]})
	}
	q.open = append(q.open, present)
	return nil
}

func (q *queryReader) ReadStructMember() (*smithy.Schema, error) { return q.advance(), nil }

func (q *queryReader) ReadListItem(*smithy.Schema) (bool, error) { return q.advance() != nil, nil }

// advance moves to the next member or item. After the last it closes the struct or list and returns nil.
func (q *queryReader) advance() *smithy.Schema {
	top := len(q.open) - 1
	if len(q.open[top]) == 0 {
		q.open = q.open[:top]
		return nil
	}
	first := q.open[top][0]
	q.current, q.open[top] = first.parameter, q.open[top][1:]
	return first.schema
}

func (q *queryReader) ReadNil(*smithy.Schema) (bool, error) { return false, nil }

func (q *queryReader) ReadString(_ *smithy.Schema, v *string) error {
	*v = q.current.value
	return nil
}

func (q *queryReader) ReadBool(_ *smithy.Schema, v *bool) (err error) {
	*v, err = strconv.ParseBool(q.current.value)
	return err
}

func (q *queryReader) ReadInt32(_ *smithy.Schema, v *int32) error {
	n, err := strconv.ParseInt(q.current.value, 10, 32)
	*v = int32(n)
	return err
}

func (q *queryReader) ReadInt64(_ *smithy.Schema, v *int64) (err error) {
	*v, err = strconv.ParseInt(q.current.value, 10, 64)
	return err
}

func (q *queryReader) ReadFloat64(_ *smithy.Schema, v *float64) (err error) {
	*v, err = strconv.ParseFloat(q.current.value, 64)
	return err
}

func (q *queryReader) ReadTime(_ *smithy.Schema, v *time.Time) (err error) {
	*v, err = time.Parse(time.RFC3339, q.current.value)
	return err
}
