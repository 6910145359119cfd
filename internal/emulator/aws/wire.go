package awsemu

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"github.com/aws/smithy-go/transport/http/protocol/restxml"
)

const requestID = "00000000-0000-4000-8000-000000000000"

var nodegroupPath = regexp.MustCompile(`^/clusters/([^/]+)/node-groups/([^/]+)$`)

// codecs are the SDK's own, run backwards: a reply is written as if it were a request, so its element names come
// from AWS's model. The schemas here are only what the calls demand.
type codecs struct {
	xml, json smithyhttp.ClientProtocol
	operation *smithy.OperationSchema
}

var wire = sync.OnceValue(func() codecs {
	service := smithy.NewServiceSchema(smithy.NewSchema(smithy.ShapeID{Name: "Emulator"}, smithy.ShapeTypeService, 0), "")
	operation := smithy.NewSchema(smithy.ShapeID{Name: "Reply"}, smithy.ShapeTypeOperation, 0, &traits.HTTP{Method: http.MethodPost, URI: "/"})
	return codecs{
		xml:       restxml.New(service),
		json:      awsjson.New11(service),
		operation: smithy.NewOperationSchema(operation, structure("In"), structure("Out")),
	}
})

func structure(name string) *smithy.Schema {
	schema := smithy.NewSchema(smithy.ShapeID{Name: name}, smithy.ShapeTypeStructure, 1)
	// The XML codec writes no body for a structure without members.
	schema.AddMember("Body", smithy.NewSchema(smithy.ShapeID{Name: "Body"}, smithy.ShapeTypeString, 0))
	return schema
}

func (r *request) decode(in any) error {
	switch in := in.(type) {
	case *eks.DescribeNodegroupInput:
		labels := nodegroupPath.FindStringSubmatch(r.path)
		if labels == nil {
			return fmt.Errorf("%s names no node group", r.path)
		}
		in.ClusterName, in.NodegroupName = &labels[1], &labels[2]
		return nil
	case smithy.Serializable:
		if r.speaksQuery() {
			return queryDialect{ec2: r.service == "ec2"}.decode(r.form, in)
		}
	}
	return json.Unmarshal(r.body, in)
}

// members is any of the SDK's outputs.
type members interface {
	SerializeMembers(smithy.ShapeSerializer)
}

// element is an output under the name that the protocol gives it.
type element struct {
	name string
	members
}

func (e element) Serialize(s smithy.ShapeSerializer) {
	s.WriteStruct(structure(e.name))
	e.SerializeMembers(s)
	s.CloseStruct()
}

func (r *request) encode(out any) ([]byte, error) {
	output, ok := out.(members)
	switch {
	case !ok:
		return json.Marshal(out)
	case r.service == "ec2":
		return serialize(wire().xml, element{r.operation() + "Response", output})
	case r.speaksQuery():
		result, err := serialize(wire().xml, element{r.operation() + "Result", output})
		return fmt.Appendf(nil, "<%sResponse>%s<ResponseMetadata><RequestId>%s</RequestId></ResponseMetadata></%[1]sResponse>",
			r.operation(), result, requestID), err
	default:
		return serialize(wire().json, element{r.operation(), output})
	}
}

func serialize(protocol smithyhttp.ClientProtocol, root element) ([]byte, error) {
	carrier := smithyhttp.NewStackRequest().(*smithyhttp.Request)
	if err := protocol.SerializeRequest(context.Background(), wire().operation, root, carrier); err != nil {
		return nil, fmt.Errorf("encode %s: %w", root.name, err)
	}
	return io.ReadAll(carrier.GetStream())
}

func (r *request) encodeRefusal(refusal *refusal) []byte {
	if r.service != "" && !r.speaksQuery() {
		body, _ := json.Marshal(map[string]string{"__type": refusal.code, "message": refusal.message}) // strings always encode
		return body
	}
	detail := fmt.Sprintf("<Code>%s</Code><Message>%s</Message>", refusal.code, html.EscapeString(refusal.message))
	if r.service == "ec2" {
		return fmt.Appendf(nil, "<Response><Errors><Error>%s</Error></Errors><RequestID>%s</RequestID></Response>", detail, requestID)
	}
	return fmt.Appendf(nil, "<ErrorResponse><Error>%s</Error><RequestId>%s</RequestId></ErrorResponse>", detail, requestID)
}
