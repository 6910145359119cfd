//go:build moto

package e2e

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// moto is an emulator of AWS that this project did not write.
func TestTheBasicFlowOnMoto(t *testing.T) {
	cloud := startMoto(t)
	cluster := rig.NewCluster(t, plane, rig.ClusterOptions{Manifest: manifest, Env: awsEnv(cloud.url), Machines: cloud.machines})
	for name, instanceType := range flowGroups {
		cluster.Must("adding group "+name, cloud.addGroup(t.Context(), name, instanceType, userData(cluster)))
	}

	log, metrics := fromZeroAndBack(t, cluster, cloud.sizes)

	for _, call := range []string{
		"DescribeAutoScalingGroupsPages", "DescribeLaunchTemplateVersions", "DescribeImages", "DescribeInstanceTypes",
		"TerminateInstanceInAutoScalingGroup",
	} {
		if !strings.Contains(metrics, fmt.Sprintf(`{endpoint=%q,status="success"}`, call)) {
			t.Errorf("no call of %s succeeded", call)
		}
	}
	for _, finding := range regexp.MustCompile(`"Finding".*`).FindAllString(log, -1) {
		t.Log(finding)
		if strings.Contains(finding, `severity="error"`) {
			t.Error("that finding stops a group")
		}
	}
}

type moto struct {
	url         string
	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	image       *string

	mu sync.Mutex
	// models holds a machine of each group.
	models map[string]kubelet.Machine
}

func startMoto(t *testing.T) *moto {
	t.Helper()
	address, err := rig.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		t.Fatal(err)
	}
	server, err := rig.StartProcess(rig.ProcessOptions{
		Name: "moto", Path: cmp.Or(os.Getenv("MOTO_SERVER"), "moto_server"), Args: []string{"-H", host, "-p", port},
		Env: guard.Environ(), Dir: t.ArtifactDir(),
	})
	if err != nil {
		t.Fatalf("%v: install moto[server], or set MOTO_SERVER to its moto_server", err)
	}
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Log(server.Tail(40))
		}
	})

	m := &moto{url: "http://" + address, models: map[string]kubelet.Machine{}}
	config := aws.Config{
		Region: region, BaseEndpoint: &m.url, HTTPClient: guard.Client(),
		Credentials: credentials.NewStaticCredentialsProvider(guard.AccessKeyID, guard.SecretAccessKey, ""),
	}
	m.autoscaling, m.ec2 = autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	err = rig.Await(t.Context(), func(ctx context.Context) error {
		image, err := m.ec2.RegisterImage(ctx, &ec2.RegisterImageInput{Name: new("amazon-eks-node-al2023-x86_64-standard-1.34-v20260101")})
		if err == nil {
			m.image = image.ImageId
		}
		return err
	}, server)
	if err != nil {
		t.Fatalf("waiting for moto: %v", err)
	}
	return m
}

func (m *moto) addGroup(ctx context.Context, name, instanceType, userData string) error {
	described, err := m.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{
		InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(instanceType)},
	})
	if err != nil {
		return err
	}
	model := kubelet.Machine{Group: name, Region: region, Zone: zone, UserData: []byte(userData)}
	model.SetEC2Type(described.InstanceTypes[0])
	m.mu.Lock()
	m.models[name] = model
	m.mu.Unlock()

	template, err := m.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name,
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: m.image, InstanceType: ec2types.InstanceType(instanceType),
			UserData: new(base64.StdEncoding.EncodeToString([]byte(userData))),
			BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMappingRequest{{
				DeviceName: new("/dev/sda1"),
				Ebs:        &ec2types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: new(int32(20)), VolumeType: ec2types.VolumeTypeGp3},
			}},
		},
	})
	if err != nil {
		return err
	}
	var tags []astypes.Tag
	for key, value := range discoveryTags {
		tags = append(tags, astypes.Tag{Key: &key, Value: &value})
	}
	_, err = m.autoscaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, AvailabilityZones: []string{zone}, MinSize: new(int32(0)), MaxSize: new(int32(10)), Tags: tags,
		LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateId: template.LaunchTemplate.LaunchTemplateId, Version: new("$Latest")},
	})
	return err
}

func (m *moto) machines(ctx context.Context) ([]kubelet.Machine, error) {
	out, err := m.autoscaling.DescribeAutoScalingGroups(ctx, nil)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var machines []kubelet.Machine
	for _, group := range out.AutoScalingGroups {
		for _, instance := range group.Instances {
			machine := m.models[*group.AutoScalingGroupName]
			machine.Name, machine.ProviderID = *instance.InstanceId, "aws:///"+*instance.AvailabilityZone+"/"+*instance.InstanceId
			machines = append(machines, machine)
		}
	}
	return machines, nil
}

func (m *moto) sizes(ctx context.Context) (sizes, error) {
	out, err := m.autoscaling.DescribeAutoScalingGroups(ctx, nil)
	if err != nil {
		return nil, err
	}
	all := sizes{}
	for _, group := range out.AutoScalingGroups {
		all.add(*group.AutoScalingGroupName, int(*group.DesiredCapacity), len(group.Instances))
	}
	return all, nil
}
