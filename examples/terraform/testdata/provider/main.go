// Command provider stands in for Spot's and AWS's Terraform providers. It serves the schemas in schema.txt and
// accepts whatever fits them, which is all that a test with mock providers asks of it. It calls no API.
package main

import (
	"context"
	_ "embed"
	"log"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

//go:embed schema.txt
var schemaText string

// provider leaves out, by embedding a nil interface, the calls that mocks answer.
type provider struct {
	tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
}

func main() {
	schemas, err := parse(schemaText)
	if err != nil {
		log.Fatal(err)
	}
	if err := tf6server.Serve("stand-in", func() tfprotov6.ProviderServer { return provider{schemas: schemas} }); err != nil {
		log.Fatal(err)
	}
}

func parse(text string) (*tfprotov6.GetProviderSchemaResponse, error) {
	schemas := &tfprotov6.GetProviderSchemaResponse{
		Provider:          &tfprotov6.Schema{Block: &tfprotov6.SchemaBlock{}},
		ResourceSchemas:   map[string]*tfprotov6.Schema{},
		DataSourceSchemas: map[string]*tfprotov6.Schema{},
	}
	var top, block *tfprotov6.SchemaBlock
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) == 0, words[0] == "#":
		case words[0] == "resource":
			top = &tfprotov6.SchemaBlock{}
			block, schemas.ResourceSchemas[words[1]] = top, &tfprotov6.Schema{Block: top}
		case words[0] == "data":
			top = &tfprotov6.SchemaBlock{}
			block, schemas.DataSourceSchemas[words[1]] = top, &tfprotov6.Schema{Block: top}
		case words[0] == "block":
			block = top
			for name := range strings.SplitSeq(words[1], ".") {
				block = nested(block, name)
			}
		default:
			kind, err := tftypes.ParseJSONType([]byte(words[0]))
			if err != nil {
				return nil, err
			}
			for _, name := range words[1:] {
				required, computed := strings.HasSuffix(name, "!"), strings.HasSuffix(name, "?")
				block.Attributes = append(block.Attributes, &tfprotov6.SchemaAttribute{
					Name: strings.TrimRight(name, "!?"), Type: kind,
					Required: required, Computed: computed, Optional: !required && !computed,
				})
			}
		}
	}
	return schemas, nil
}

// nested returns the parent's block of that name, which it adds on first use.
func nested(parent *tfprotov6.SchemaBlock, name string) *tfprotov6.SchemaBlock {
	i := slices.IndexFunc(parent.BlockTypes, func(b *tfprotov6.SchemaNestedBlock) bool { return b.TypeName == name })
	if i >= 0 {
		return parent.BlockTypes[i].Block
	}
	block := &tfprotov6.SchemaBlock{}
	parent.BlockTypes = append(parent.BlockTypes, &tfprotov6.SchemaNestedBlock{
		TypeName: name, Nesting: tfprotov6.SchemaNestedBlockNestingModeList, Block: block,
	})
	return block
}

func (p provider) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	return p.schemas, nil
}

func (provider) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	return &tfprotov6.GetResourceIdentitySchemasResponse{}, nil
}

func (provider) ValidateProviderConfig(context.Context, *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	return &tfprotov6.ValidateProviderConfigResponse{}, nil
}

func (provider) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (provider) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}

func (provider) UpgradeResourceState(_ context.Context, request *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &tfprotov6.DynamicValue{JSON: request.RawState.JSON}}, nil
}
