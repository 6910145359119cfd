package awsemu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// The images that every account has. They are named as EKS names its own.
const (
	ImageAL2023       = "ami-0a120230000000001"
	ImageAL2023ARM    = "ami-0a120230000000002"
	ImageAL2023NVIDIA = "ami-0a120230000000003"
	ImageAL2023Neuron = "ami-0a120230000000004"
	ImageAL2          = "ami-0a120000000000001"
	ImageBottlerocket = "ami-0b077000000000001"
	ImageWindows      = "ami-0c202200000000001"
)

const (
	kubernetesVersion = "1.34"
	linuxRoot         = "/dev/xvda"
)

func init() { handle("ec2:DescribeImages", (*Emulator).describeImages) }

func stockImages() []ec2types.Image {
	volume := func(device string, gib int32) ec2types.BlockDeviceMapping {
		return ec2types.BlockDeviceMapping{DeviceName: &device, Ebs: &ec2types.EbsBlockDevice{VolumeSize: &gib, VolumeType: ec2types.VolumeTypeGp3}}
	}
	image := func(id, name string, volumes ...ec2types.BlockDeviceMapping) ec2types.Image {
		out := ec2types.Image{
			ImageId: &id, Name: &name, ImageOwnerAlias: new("amazon"), Public: new(true), State: ec2types.ImageStateAvailable,
			Architecture: ec2types.ArchitectureValuesX8664, VirtualizationType: ec2types.VirtualizationTypeHvm,
			RootDeviceType: ec2types.DeviceTypeEbs, RootDeviceName: volumes[0].DeviceName, BlockDeviceMappings: volumes,
			PlatformDetails: new("Linux/UNIX"),
		}
		switch id {
		case ImageAL2023ARM:
			out.Architecture = ec2types.ArchitectureValuesArm64
		case ImageWindows:
			// The service spells this in lower case, unlike the SDK's constant.
			out.Platform, out.PlatformDetails = "windows", new("Windows")
		}
		return out
	}
	const al2023, release = "amazon-eks-node-al2023-", "-" + kubernetesVersion + "-v20251103"
	root := volume(linuxRoot, 20)
	return []ec2types.Image{
		image(ImageAL2023, al2023+"x86_64-standard"+release, root),
		image(ImageAL2023ARM, al2023+"arm64-standard"+release, root),
		image(ImageAL2023NVIDIA, al2023+"x86_64-nvidia"+release, root),
		image(ImageAL2023Neuron, al2023+"x86_64-neuron"+release, root),
		image(ImageAL2, "amazon-eks-node-1.32-v20251103", root),
		image(ImageBottlerocket, "bottlerocket-aws-k8s-"+kubernetesVersion+"-x86_64-v1.50.0-00000000", volume(linuxRoot, 2), volume("/dev/xvdb", 20)),
		image(ImageWindows, "Windows_Server-2022-English-Core-EKS_Optimized-"+kubernetesVersion+"-2025.11.15", volume("/dev/sda1", 50)),
	}
}

func stockImageFor(info *ec2types.InstanceTypeInfo) string {
	switch {
	case info == nil:
		return ImageAL2023
	case supports(info, "arm64"):
		return ImageAL2023ARM
	case info.NeuronInfo != nil:
		return ImageAL2023Neuron
	case slices.ContainsFunc(accelerators(info), func(a accelerator) bool { return a.maker == "nvidia" }):
		return ImageAL2023NVIDIA
	}
	return ImageAL2023
}

func amiType(imageID string) ekstypes.AMITypes {
	kind, ok := map[string]ekstypes.AMITypes{
		ImageAL2023: "AL2023_x86_64_STANDARD", ImageAL2023ARM: "AL2023_ARM_64_STANDARD",
		ImageAL2023NVIDIA: "AL2023_x86_64_NVIDIA", ImageAL2023Neuron: "AL2023_x86_64_NEURON",
		ImageAL2: "AL2_x86_64", ImageBottlerocket: "BOTTLEROCKET_x86_64", ImageWindows: "WINDOWS_CORE_2022_x86_64",
	}[imageID]
	if !ok {
		return ekstypes.AMITypesCustom
	}
	return kind
}

// DeleteImage deregisters an image. Launches that need it fail.
func (e *Emulator) DeleteImage(id string) {
	defer e.lock()()
	e.images = slices.DeleteFunc(e.images, func(image ec2types.Image) bool { return deref(image.ImageId) == id })
}

// SetImageParameter sets the Systems Manager parameter behind the image ID resolve:ssm:NAME.
func (e *Emulator) SetImageParameter(name, imageID string) {
	defer e.lock()()
	e.parameters["resolve:ssm:"+name] = imageID
}

func (e *Emulator) resolveImage(id string) string { return cmp.Or(e.parameters[id], id) }

// Image finds an image.
func (e *Emulator) Image(id string) (ec2types.Image, bool) {
	defer e.lock()()
	image := e.image(id)
	return clone(deref(image)), image != nil
}

func (e *Emulator) image(id string) *ec2types.Image {
	for n := range e.images {
		if deref(e.images[n].ImageId) == id {
			return &e.images[n]
		}
	}
	return nil
}

func (e *Emulator) describeImages(in *ec2.DescribeImagesInput) (*ec2.DescribeImagesOutput, error) {
	for _, id := range in.ImageIds {
		if !strings.HasPrefix(id, "ami-") {
			return nil, refuse("InvalidAMIID.Malformed", `Invalid id: %q (expecting "ami-...")`, id)
		}
		if e.image(id) == nil {
			return nil, refuse("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
	}
	found, err := filtered(e.images, in.Filters, func(image ec2types.Image) (bool, attributes) {
		return selects(in.ImageIds, deref(image.ImageId)), attributes{
			"image-id": deref(image.ImageId), "name": deref(image.Name), "architecture": string(image.Architecture),
			"state": string(image.State), "platform": string(image.Platform),
		}
	})
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeImagesOutput{}
	out.Images, out.NextToken, err = paginate(e, found, in.MaxResults, in.NextToken, ec2Pages(5, 1000))
	return out, err
}
