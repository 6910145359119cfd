package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	dataproc "google.golang.org/api/dataproc/v1"
	"google.golang.org/api/option"
)

// ClientOptions configures a Client. The zero value reaches Google with Application Default Credentials.
//
// URL and Transport each need a Token, so a client that is aimed elsewhere cannot reach for the metadata server.
type ClientOptions struct {
	// URL is one address for the Compute Engine, GKE and Dataproc APIs, in place of Google's three.
	URL       string
	Transport http.RoundTripper
	Token     Token
	// Version goes into the user agent.
	Version string
}

// Client calls Google's APIs.
type Client struct {
	compute   *compute.Service
	container *container.Service
	dataproc  *dataproc.Service
}

// NewClient checks the options. It makes no call, not even for credentials.
func NewClient(ctx context.Context, opts ClientOptions) (*Client, error) {
	transport, err := opts.transport()
	if err != nil {
		return nil, err
	}
	at := func(path string) []option.ClientOption {
		options := []option.ClientOption{
			option.WithHTTPClient(&http.Client{
				Transport: transport,
				// The transport would sign the redirected request too, whatever its host.
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}),
			// The SDK's debug log would hold instance templates, and so the kubelet's keys.
			option.WithLogger(slog.New(slog.DiscardHandler)),
		}
		if opts.URL != "" {
			options = append(options, option.WithEndpoint(strings.TrimRight(opts.URL, "/")+path))
		}
		return options
	}
	var c Client
	var errs [3]error
	c.compute, errs[0] = compute.NewService(ctx, at("/compute/v1/")...)
	c.container, errs[1] = container.NewService(ctx, at("/")...)
	c.dataproc, errs[2] = dataproc.NewService(ctx, at("/")...)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("creating Google's clients: %w", err)
	}
	agent := "plimsoll/" + cmp.Or(opts.Version, "dev")
	c.compute.UserAgent, c.container.UserAgent, c.dataproc.UserAgent = agent, agent, agent
	return &c, nil
}

func (o ClientOptions) transport() (http.RoundTripper, error) {
	if o.URL != "" {
		u, err := url.Parse(o.URL)
		if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, errors.New("--gke-api-url must be an address such as https://proxy.example.com, with no user or query")
		}
		if address, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !address.IsLoopback() && u.Hostname() != "localhost" {
			return nil, errors.New("--gke-api-url must use https, as each call carries the token; http is for loopback only")
		}
	}
	if o.Token == nil {
		if o.URL != "" || o.Transport != nil {
			return nil, errors.New("--gke-api-url needs --gke-token-file: Google's default credentials are sent only to Google")
		}
		return &defaultChain{}, nil
	}
	if _, err := o.Token(); err != nil {
		return nil, err
	}
	if o.Transport == nil {
		o.Transport = http.DefaultTransport
	}
	return bearer{o.Token, o.Transport}, nil
}
