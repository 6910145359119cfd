package describe

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// image is what matters in an AMI.
type image struct {
	templates.Image
	// architecture and virtualization are in EC2's words.
	architecture, virtualization string
	disks                        disks
}

func (r reader) images(ctx context.Context, ids []string) (map[string]answer[image], error) {
	found := map[string]answer[image]{}
	// Unlike the ImageIds parameter, a filter does not fail the whole batch over one deleted image.
	pages := ec2.NewDescribeImagesPaginator(r.EC2, &ec2.DescribeImagesInput{
		Filters:           []ec2types.Filter{{Name: aws.String("image-id"), Values: ids}},
		IncludeDeprecated: aws.Bool(true),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, ami := range page.Images {
			found[aws.ToString(ami.ImageId)] = answer[image]{value: fromAMI(ami), lifetime: lasting}
		}
	}
	return found, nil
}

func fromAMI(ami ec2types.Image) image {
	img := image{
		Image:          imageNamed(aws.ToString(ami.Name)),
		architecture:   string(ami.Architecture),
		virtualization: string(ami.VirtualizationType),
		disks:          disks{},
	}
	img.ID = aws.ToString(ami.ImageId)
	if root := aws.ToString(ami.RootDeviceName); root != "" {
		img.RootDevice = devicePath(root)
	}
	if strings.EqualFold(string(ami.Platform), "windows") {
		img.Family, img.WindowsBuild = userdata.Windows, windowsBuild(aws.ToString(ami.Name))
	}
	for _, mapping := range ami.BlockDeviceMappings {
		ebs := orZero(mapping.Ebs)
		img.disks.set(mapping.DeviceName, mapping.Ebs != nil, string(ebs.VolumeType), ebs.VolumeSize, ebs.Iops, ebs.Throughput)
	}
	return img
}

// families recognises the names of AWS's own images, and EKS's AMI types. The first match wins.
var families = []struct {
	pattern *regexp.Regexp
	family  userdata.Family
}{
	{regexp.MustCompile(`(?i)^AL2023_|amazon-eks-node-al2023-`), userdata.AL2023},
	{regexp.MustCompile(`(?i)^AL2_|amazon-eks-(gpu-|arm64-)?node-1\.\d+`), userdata.AL2},
	{regexp.MustCompile(`(?i)^BOTTLEROCKET_|bottlerocket-aws-k8s-`), userdata.Bottlerocket},
	{regexp.MustCompile(`(?i)^WINDOWS_(CORE|FULL|Server)`), userdata.Windows},
}

var (
	kubernetesVersion = regexp.MustCompile(`(?:^|-)1\.(\d\d)(?:$|[-./])`)
	windowsRelease    = regexp.MustCompile(`(?i)(?:server|core|full|windows)[-_ ]?(20\d\d)\b|_(20\d\d)_`)
	windowsBuilds     = map[string]string{"2019": "10.0.17763", "2022": "10.0.20348", "2025": "10.0.26100"}
)

// imageNamed is what an AMI's name, or an EKS AMI type, gives away.
func imageNamed(name string) templates.Image {
	var img templates.Image
	for _, f := range families {
		if f.pattern.MatchString(name) {
			img.Family, img.KubernetesMinor = f.family, kubernetesMinor(name)
			break
		}
	}
	if img.Family == userdata.Windows {
		img.WindowsBuild = windowsBuild(name)
	}
	return img
}

func kubernetesMinor(text string) (minor int) {
	if match := kubernetesVersion.FindStringSubmatch(text); match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	return minor
}

func windowsBuild(name string) string {
	if match := windowsRelease.FindStringSubmatch(name); match != nil {
		return windowsBuilds[match[1]+match[2]]
	}
	return ""
}
