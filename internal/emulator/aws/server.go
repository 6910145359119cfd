package awsemu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// request is a call as it arrived.
type request struct {
	Call
	service string
	path    string
	body    []byte
	form    url.Values
}

// action decodes a request. It returns the input, for the log and the hooks, and a function that applies it.
type action func(r *request) (input any, apply func(*Emulator) ([]byte, error), err error)

// actions is the dispatch table, keyed by IAM action. Only handle writes to it.
var actions = map[string]action{}

// handle adds an action to the dispatch table. Call it from an init function. Every fault switch then applies.
//
// In and Out are the SDK's input and output types. For a JSON service whose SDK types carry no schema, such as
// Savings Plans, they are structs for encoding/json. The handler runs with the state locked and e.now set, and
// refuses a call by returning the result of refuse.
func handle[In, Out any](name string, handler func(*Emulator, *In) (*Out, error)) {
	actions[name] = func(r *request) (any, func(*Emulator) ([]byte, error), error) {
		in := new(In)
		return in, func(e *Emulator) ([]byte, error) {
			out, err := handler(e, in)
			if err != nil {
				return nil, err
			}
			return r.encode(out)
		}, r.decode(in)
	}
}

// ServeHTTP serves every service at one address.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := e.RoundTrip(r)
	if err != nil {
		panic(http.ErrAbortHandler) // drops the connection
	}
	for key, values := range response.Header {
		w.Header()[key] = values
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // a client that left needs no answer
}

// RoundTrip serves a request in memory.
func (e *Emulator) RoundTrip(httpRequest *http.Request) (*http.Response, error) {
	r, err := readRequest(httpRequest)
	if err != nil {
		return nil, err
	}
	ctx := httpRequest.Context()
	latency := e.latency()
	// Half of the latency falls on each side, so a call that times out may or may not have been applied.
	if err := wait(ctx, latency/2); err != nil {
		return nil, err
	}
	body, err := e.serve(r)
	if err := wait(ctx, latency/2); err != nil {
		return nil, err
	}
	if r.Lost {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}

	status, header := http.StatusOK, http.Header{"X-Amzn-Requestid": {requestID}, "Content-Type": {r.contentType()}}
	if err != nil {
		refusal := asRefusal(err)
		status, body = refusal.status, r.encodeRefusal(refusal)
		header.Set("X-Amzn-Errortype", refusal.code)
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", status, http.StatusText(status)), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
		Request: httpRequest,
	}, nil
}

func wait(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (e *Emulator) serve(r *request) (body []byte, err error) {
	defer func() { e.log(r, err) }()
	if r.service == "" {
		return nil, &refusal{http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token"}
	}
	decode, ok := actions[r.Action]
	if !ok {
		return nil, r.unknown()
	}
	input, apply, err := decode(r)
	if err != nil {
		return nil, refuse("MalformedInput", "%v", err)
	}
	r.Input = input
	hooks, err := e.admit(r)
	if err != nil {
		return nil, err
	}
	if r.service == "ec2" && r.form.Get("DryRun") == "true" {
		return nil, &refusal{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
	}
	for _, h := range hooks {
		h.run(r.Call)
	}

	defer e.lock()()
	body, err = apply(e)
	r.Lost = err == nil && e.faults.lose.take(r.Action)
	return body, err
}

// readRequest finds the service in the signature's scope, and the operation where that service's protocol has it.
func readRequest(httpRequest *http.Request) (*request, error) {
	r := &request{Call: Call{UserAgent: httpRequest.UserAgent()}, path: httpRequest.URL.Path}
	if httpRequest.Body != nil {
		var err error
		r.body, err = io.ReadAll(httpRequest.Body)
		if err = errors.Join(err, httpRequest.Body.Close()); err != nil {
			return nil, fmt.Errorf("read request: %w", err)
		}
	}
	_, credential, _ := strings.Cut(httpRequest.Header.Get("Authorization"), "Credential=")
	if scope := strings.SplitN(credential, "/", 5); len(scope) == 5 {
		r.AccessKeyID, r.Region, r.service = scope[0], scope[2], scope[3]
	}

	operation := strings.TrimPrefix(r.path, "/")
	switch target := httpRequest.Header.Get("X-Amz-Target"); {
	case r.speaksQuery():
		r.form, _ = url.ParseQuery(string(r.body)) // a malformed parameter counts as missing
		operation = r.form.Get("Action")
	case target != "":
		_, operation, _ = strings.Cut(target, ".")
	case httpRequest.Method == http.MethodGet && nodegroupPath.MatchString(r.path):
		operation = "DescribeNodegroup"
	}
	r.Action = r.service + ":" + operation
	return r, nil
}

func (r *request) operation() string { return strings.TrimPrefix(r.Action, r.service+":") }

func (r *request) speaksQuery() bool {
	return r.service == "autoscaling" || r.service == "ec2" || r.service == "sts" || r.service == "iam"
}

func (r *request) contentType() string {
	if r.speaksQuery() {
		return "text/xml"
	}
	return "application/json"
}
