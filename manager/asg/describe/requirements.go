package describe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// requirementsQuery asks which instance types meet a set of requirements.
type requirementsQuery struct {
	// requirements is JSON. The SDK has three types for requirements, whose fields have the same names, so this
	// converts every field, those added later included. It also makes the query comparable.
	requirements                 string
	architecture, virtualization string
}

// encodeRequirements returns the empty string for nil.
func encodeRequirements[R astypes.InstanceRequirements | ec2types.InstanceRequirements](requirements *R) string {
	if requirements == nil {
		return ""
	}
	encoded, err := json.Marshal(requirements)
	if err != nil {
		return "unencodable" // an infinite bound; decoding reports it
	}
	return string(encoded)
}

func (q requirementsQuery) input() (*ec2.GetInstanceTypesFromInstanceRequirementsInput, error) {
	input := &ec2.GetInstanceTypesFromInstanceRequirementsInput{
		ArchitectureTypes:   []ec2types.ArchitectureType{ec2types.ArchitectureType(q.architecture)},
		VirtualizationTypes: []ec2types.VirtualizationType{ec2types.VirtualizationType(cmp.Or(q.virtualization, "hvm"))},
		MaxResults:          aws.Int32(1000),
	}
	if q.architecture == "" {
		// With no image to go by, the template promises only what holds for both.
		input.ArchitectureTypes = []ec2types.ArchitectureType{ec2types.ArchitectureTypeX8664, ec2types.ArchitectureTypeArm64}
	}
	if err := json.Unmarshal([]byte(q.requirements), &input.InstanceRequirements); err != nil {
		return nil, fmt.Errorf("converting instance requirements: %w", err)
	}
	// A template may leave out the lower bounds that this call insists on.
	r := input.InstanceRequirements
	r.VCpuCount, r.MemoryMiB = cmp.Or(r.VCpuCount, &ec2types.VCpuCountRangeRequest{}), cmp.Or(r.MemoryMiB, &ec2types.MemoryMiBRequest{})
	r.VCpuCount.Min, r.MemoryMiB.Min = cmp.Or(r.VCpuCount.Min, aws.Int32(0)), cmp.Or(r.MemoryMiB.Min, aws.Int32(0))
	return input, nil
}

// matches lists the types by name. The list changes only when AWS releases a type or changes a price.
func (r reader) matches(ctx context.Context, query requirementsQuery) (answer[[]string], error) {
	a := answer[[]string]{lifetime: time.Hour}
	input, err := query.input()
	if err != nil {
		return a, err
	}
	pages := ec2.NewGetInstanceTypesFromInstanceRequirementsPaginator(r.EC2, input)
	for ; pages.HasMorePages(); a.extraCalls++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return a, err
		}
		for _, match := range page.InstanceTypes {
			a.value = append(a.value, aws.ToString(match.InstanceType))
		}
	}
	a.extraCalls--
	slices.Sort(a.value)
	return a, nil
}
