package awsclient

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
)

const sessionToken = "made-up-session-token"

// endpoint answers in memory, with replies that no well-behaved emulator would give.
type endpoint func(*http.Request) (*http.Response, error)

func (e endpoint) Do(r *http.Request) (*http.Response, error) { return e(r) }

func reply(status int, body string, header ...string) endpoint {
	return func(r *http.Request) (*http.Response, error) {
		h := http.Header{}
		for i := 0; i < len(header); i += 2 {
			h.Set(header[i], header[i+1])
		}
		return &http.Response{StatusCode: status, Header: h, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
	}
}

func queryError(status int, code, message string) endpoint {
	return reply(status, fmt.Sprintf(
		`<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error><RequestId>%s</RequestId></ErrorResponse>`,
		code, message, "0f5e8a52-1111-4222-8333-123456789abc"))
}

// inTurn repeats its last endpoint.
func inTurn(endpoints ...endpoint) endpoint {
	return func(r *http.Request) (*http.Response, error) {
		next := endpoints[0]
		if len(endpoints) > 1 {
			endpoints = endpoints[1:]
		}
		return next(r)
	}
}

func base(region string, e endpoint) *aws.Config {
	return &aws.Config{
		Region:       region,
		HTTPClient:   e,
		BaseEndpoint: aws.String("http://127.0.0.1:1000"),
		Credentials:  credentials.NewStaticCredentialsProvider("made-up-key", "made-up-secret", sessionToken),
	}
}

func mustNew(t *testing.T, opts Options) *Clients {
	t.Helper()
	clients, err := New(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return clients
}

func callScaling(t *testing.T, c *Clients) error {
	_, err := c.AutoScaling.DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})
	return err
}

func callEC2(t *testing.T, c *Clients) error {
	_, err := c.EC2.DescribeImages(t.Context(), nil)
	return err
}

func callEKS(t *testing.T, c *Clients) error {
	_, err := c.EKS.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: aws.String("c"), NodegroupName: aws.String("n")})
	return err
}
