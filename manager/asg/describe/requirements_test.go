package describe

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"testing"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

func requiring(cpus int32, allowed ...string) *astypes.InstanceRequirements {
	return &astypes.InstanceRequirements{
		VCpuCount:            &astypes.VCpuCountRequest{Min: &cpus, Max: &cpus},
		MemoryMiB:            &astypes.MemoryMiBRequest{Min: new(int32(2048))},
		AllowedInstanceTypes: allowed,
	}
}

func TestInstanceRequirements(t *testing.T) {
	types := []string{"m5.large", "m5.xlarge", "c5.large", "c5.xlarge", "m6g.large", "g4dn.xlarge", "g4ad.xlarge"}
	inAccount(t, awsemu.Options{Types: types, Quirks: awsemu.Quirks{ShortPages: 2}}, func(a *account) {
		gpu := requiring(4)
		gpu.AcceleratorManufacturers, gpu.AcceleratorTypes = []astypes.AcceleratorManufacturer{"nvidia"}, []astypes.AcceleratorType{"gpu"}
		inTemplate := func(image *string) func(*templateData) {
			return func(d *templateData) {
				d.InstanceType, d.ImageId = "", image
				d.InstanceRequirements = &ec2types.InstanceRequirements{VCpuCount: &ec2types.VCpuCountRange{Max: new(int32(2))}}
			}
		}
		for _, group := range []awsemu.GroupSpec{
			{Name: "several", Edit: mixed(nil, override{InstanceRequirements: requiring(2)}, override{InstanceRequirements: requiring(4, "c5.*")})},
			{Name: "gpu", Edit: mixed(nil, override{InstanceRequirements: gpu})},
			{Name: "none", Edit: mixed(nil, override{InstanceRequirements: requiring(3)})},
			{Name: "arm", EditTemplate: inTemplate(new(awsemu.ImageAL2023ARM)), Edit: mixed(nil)},
			{Name: "no image", EditTemplate: inTemplate(nil), Edit: mixed(nil)},
			{Name: "units", Edit: func(g *astypes.AutoScalingGroup) {
				mixed(nil, override{InstanceRequirements: requiring(2)})(g)
				g.DesiredCapacityType = new("memory-mib")
			}},
		} {
			group.Max = 1
			a.AddGroup(group)
		}
		a.describe()
		a.wantTypes("several", "c5.large", "m5.large", "c5.xlarge")
		a.wantTypes("gpu", "g4dn.xlarge")
		a.wantTypes("arm", "m6g.large")
		a.wantTypes("no image", "c5.large", "m5.large", "m6g.large")
		a.wantNoSpec("none", "no instance type meets")
		equal(a.t, pricing.Cheapest, a.last["units"].Purchase.OnDemandStrategy)
		equal(a.t, map[string]float64{"c5.large": 4096, "m5.large": 8192}, a.last["units"].Purchase.Weights)
	})
}

// fill gives every exported field a value.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	}
}

// This fails if a release of the SDK names a field differently in one of its three types.
func TestEveryRequirementIsConverted(t *testing.T) {
	var inOverride astypes.InstanceRequirements
	var inTemplate ec2types.InstanceRequirements
	fill(reflect.ValueOf(&inOverride).Elem())
	fill(reflect.ValueOf(&inTemplate).Elem())
	for _, encoded := range []string{encodeRequirements(&inOverride), encodeRequirements(&inTemplate)} {
		input, err := requirementsQuery{requirements: encoded}.input()
		if err != nil {
			t.Fatal(err)
		}
		converted, err := json.Marshal(input.InstanceRequirements)
		if err != nil {
			t.Fatal(err)
		}
		var want, got map[string]any
		if err := errors.Join(json.Unmarshal([]byte(encoded), &want), json.Unmarshal(converted, &got)); err != nil {
			t.Fatal(err)
		}
		maps.DeleteFunc(got, func(_ string, value any) bool { return value == nil })
		equal(t, want, got)
	}
}
