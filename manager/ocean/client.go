package ocean

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spotinst/spotinst-sdk-go/spotinst"
	"github.com/spotinst/spotinst-sdk-go/spotinst/client"
	"github.com/spotinst/spotinst-sdk-go/spotinst/credentials"
	"k8s.io/apimachinery/pkg/util/wait"
)

// DefaultURL is the address of Spot's API.
const DefaultURL = "https://api.spotinst.io"

const (
	// callTimeout bounds one attempt, as the SDK would wait for ever. A launch waits for EC2, and gets longer.
	callTimeout   = 10 * time.Second
	launchTimeout = 25 * time.Second
	attempts      = 4
	firstPause    = 250 * time.Millisecond
	maxReplyBytes = 64 << 20
)

// ClientOptions configures a Client. The zero value reaches Spot with the usual credentials.
type ClientOptions struct {
	// URL defaults to DefaultURL.
	URL string
	// Credentials is asked before each call, so that rotation needs no restart. It defaults to LoadCredentials.
	Credentials func() (Credentials, error)
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
	// Version goes into the user agent.
	Version string
}

// Client calls Spot's API.
type Client struct {
	// config never gets a Logger, to which the SDK would write the token and the user data.
	config spotinst.Config
	load   func() (Credentials, error)
	// lastGood serves while a credentials file is being rewritten.
	lastGood atomic.Pointer[Credentials]
	limits   rateLimits
}

// NewClient checks the address and the credentials. It makes no call.
func NewClient(opts ClientOptions) (*Client, error) {
	base, err := parseURL(cmp.Or(opts.URL, DefaultURL))
	if err != nil {
		return nil, err
	}
	c := &Client{load: opts.Credentials, config: spotinst.Config{
		BaseURL:     base,
		ContentType: spotinst.DefaultContentType(),
		UserAgent:   "plimsoll/" + cmp.Or(opts.Version, "dev") + " " + spotinst.DefaultUserAgent(),
		HTTPClient: &http.Client{
			Transport: opts.Transport,
			// Following a redirect would send a launch a second time.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}}
	if c.load == nil {
		c.load = LoadCredentials
	}
	first, err := c.load()
	if err != nil {
		return nil, err
	}
	c.lastGood.Store(&first)
	return c, nil
}

// parseURL is strict, because the SDK ignores a path and replaces a bad address with the real service.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" ||
		u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the Spot API address must be a scheme and a host with no path or user, such as " + DefaultURL)
	}
	if address, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !address.IsLoopback() && u.Hostname() != "localhost" {
		return nil, errors.New("the Spot API address must use https, as each call carries the token; http is for loopback only")
	}
	return u, nil
}

// request is one call. Its route has {} in place of id.
type request struct {
	method, route, id string
	query             url.Values
	body              json.Marshaler
	timeout           time.Duration
}

func (r request) String() string { return r.method + " " + r.path() }

func (r request) path() string { return strings.Replace(r.route, "{}", r.id, 1) }

// callError is a call that failed.
type callError struct {
	request string
	// status is zero when no reply came.
	status int
	code   string
	// message is Spot's own, or else describes the fault.
	message string
	// unsent is true when the request cannot have reached Spot.
	unsent bool
	err    error
}

func (e *callError) Error() string { return e.request + ": " + e.reason() }

func (e *callError) Unwrap() error { return e.err }

func (e *callError) reason() string {
	var parts []string
	if e.status != 0 {
		parts = append(parts, fmt.Sprint("HTTP ", e.status))
	}
	for _, part := range []string{e.code, e.message} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// rejected reports whether Spot has read the request and turned it down, so that repeating it would not help.
func (e *callError) rejected() bool {
	return e.status/100 == 4 && e.status != http.StatusTooManyRequests && e.status != http.StatusRequestTimeout ||
		e.status == http.StatusOK && e.code != ""
}

func (e *callError) denied() bool {
	return e.status == http.StatusUnauthorized || e.status == http.StatusForbidden
}

// unclear reports whether a write may have taken effect.
func (e *callError) unclear() bool {
	return !e.unsent && !e.rejected() && e.status != http.StatusTooManyRequests
}

// futile reports whether a write was not even considered, so that another would fare no better.
func (e *callError) futile() bool { return e.denied() || !e.unclear() && !e.rejected() }

func hasCode(err error, code string) bool {
	failed, ok := errors.AsType[*callError](err)
	return ok && failed.code == code
}

// envelope surrounds every reply.
type envelope[T any] struct {
	Response struct {
		Status *struct{}
		Errors []struct{ Code, Message string }
		Items  []T
		Count  *float64
	}
}

// get reads a list. It never takes a reply that lacks some of its items for the whole.
func get[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	r.method = http.MethodGet
	reply, failed := call[T](ctx, c, r)
	if failed != nil {
		return nil, failed
	}
	items, count := reply.Response.Items, reply.Response.Count
	if items == nil && count == nil || count != nil && int(*count) > len(items) {
		return nil, &callError{request: r.String(), status: http.StatusOK, message: "the reply lacks its items"}
	}
	return items, nil
}

// getOne reads a single item.
func getOne[T any](ctx context.Context, c *Client, r request) (item T, _ error) {
	items, err := get[T](ctx, c, r)
	if err != nil {
		return item, err
	}
	if len(items) == 0 {
		return item, &callError{request: "GET " + r.path(), status: http.StatusOK, message: "the reply is empty"}
	}
	return items[0], nil
}

// call repeats a read after any passing fault, and a write only when it is sure not to have been applied.
// The envelope holds whatever could be read, also beside an error.
func call[T any](ctx context.Context, c *Client, r request) (reply envelope[T], failed *callError) {
	for attempt := range attempts {
		if err := c.limits.await(ctx, r); err != nil {
			return reply, &callError{request: r.String(), message: err.Error(), unsent: true, err: err}
		}
		reply, failed = send[T](ctx, c, r)
		if failed == nil || failed.rejected() || r.method != http.MethodGet && failed.unclear() ||
			attempt == attempts-1 || sleep(ctx, wait.Jitter(firstPause<<attempt, 1)) != nil {
			break
		}
	}
	return reply, failed
}

func send[T any](ctx context.Context, c *Client, r request) (reply envelope[T], _ *callError) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.timeout, callTimeout))
	defer cancel()
	if fresh, err := c.load(); err == nil {
		c.lastGood.Store(&fresh)
	}
	secret, config := c.lastGood.Load(), c.config
	config.Credentials = credentials.NewStaticCredentials(secret.Token, secret.Account)
	// A proxy's error page may quote the request.
	redact := strings.NewReplacer(secret.Token, "[token]").Replace

	// The SDK's request cannot be sent twice.
	out := client.NewRequest(r.method, r.path())
	for key, values := range r.query {
		out.Params[key] = values
	}
	if r.body != nil {
		out.Obj = r.body
	}
	failed := &callError{request: r.String()}
	response, err := client.New(&config).Do(ctx, out)
	if err != nil {
		if outer, ok := errors.AsType[*url.Error](err); ok {
			err = outer.Err
		}
		dial, ok := errors.AsType[*net.OpError](err)
		failed.message, failed.unsent, failed.err = redact(err.Error()), ok && dial.Op == "dial", ctx.Err()
		return reply, failed
	}
	defer func() { _ = response.Body.Close() }()
	c.limits.note(r, response)

	failed.status = response.StatusCode
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	switch problems := reply.Response.Errors; {
	case len(problems) > 0:
		var messages []string
		for _, problem := range problems {
			messages = append(messages, problem.Message)
		}
		failed.code, failed.message = redact(cmp.Or(problems[0].Code, "error")), redact(strings.Join(messages, "; "))
	case response.StatusCode != http.StatusOK:
		failed.message = http.StatusText(response.StatusCode)
	case err != nil:
		failed.message = "the reply cannot be read: " + redact(err.Error())
	default:
		return reply, nil
	}
	return reply, failed
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
