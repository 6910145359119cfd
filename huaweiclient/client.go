package huaweiclient

import (
	"context"
	"net/http"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/impl"
	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	ecs "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2"
)

// Parallel is how many calls should be in flight at most. As many connections are kept open.
const Parallel = 16

// Options configures a Client.
type Options struct {
	Config Config
	// Version goes into the user agent.
	Version string
	// Transport defaults to a copy of http.DefaultTransport.
	Transport http.RoundTripper
}

// Client hands out SDK clients that share its connections. It is safe for concurrent use.
type Client struct {
	config    Config
	userAgent string
	transport http.RoundTripper
}

// New checks the config, and makes no call.
func New(opts Options) (*Client, error) {
	checked, err := opts.Config.checked()
	if err != nil {
		return nil, err
	}
	c := &Client{config: checked, userAgent: "plimsoll/" + opts.Version, transport: opts.Transport}
	if c.transport == nil {
		c.transport = http.DefaultTransport
		if standard, ok := c.transport.(*http.Transport); ok {
			standard = standard.Clone()
			standard.MaxIdleConnsPerHost = Parallel
			c.transport = standard
		}
	}
	return c, nil
}

// ProjectID is the project that holds the groups.
func (c *Client) ProjectID() string { return c.config.ProjectID }

// PublicRegion is the region in the Auto Scaling endpoint's name. It is empty off Huawei's public cloud.
func (c *Client) PublicRegion() string {
	if match := publicHost.FindStringSubmatch(c.config.ASEndpoint); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// AS returns the Auto Scaling API, for calls that end with ctx.
func (c *Client) AS(ctx context.Context) *as.AsClient {
	return as.NewAsClient(c.bind(ctx, c.config.ASEndpoint, c.projectKeys(), false))
}

// ECS returns the Elastic Cloud Server API, for calls that end with ctx.
func (c *Client) ECS(ctx context.Context) *ecs.EcsClient {
	return ecs.NewEcsClient(c.bind(ctx, c.config.ECSEndpoint, c.projectKeys(), false))
}

// Billing returns what either billing API is built on. Every call through it must be safe to repeat.
func (c *Client) Billing(ctx context.Context, endpoint string) *core.HcHttpClient {
	return c.bind(ctx, endpoint, &auth.GlobalCredentials{BaseCredentials: c.keys()}, true)
}

// keys has no StsAccessor, which is the SDK's only way to fetch credentials.
func (c *Client) keys() auth.BaseCredentials {
	return auth.BaseCredentials{AK: c.config.AccessKey, SK: c.config.SecretKey}
}

func (c *Client) projectKeys() auth.ICredential {
	return &auth.BasicCredentials{BaseCredentials: c.keys(), ProjectId: c.config.ProjectID}
}

// bind carries a context to the transport, as the SDK's calls take none.
func (c *Client) bind(ctx context.Context, endpoint string, keys auth.ICredential, readOnly bool) *core.HcHttpClient {
	settings := config.DefaultHttpConfig().WithTimeout(0).WithUserAgent(c.userAgent).
		WithHttpRoundTripper(retrier{ctx: ctx, next: c.transport, readOnly: readOnly})
	return core.NewHcHttpClient(impl.NewDefaultHttpClient(settings)).WithEndpoints([]string{endpoint}).WithCredential(keys).
		WithErrorHandler(errorHandler{c.config.AccessKey})
}
