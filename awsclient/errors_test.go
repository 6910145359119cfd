package awsclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/go-cmp/cmp"
	"k8s.io/component-base/metrics/testutil"
)

type classes struct {
	Code, Reason                                       string
	Denied, Unknown, Throttled, Refused, Misconfigured bool
}

func classify(err error) classes {
	return classes{Code(err), Reason(err), IsDenied(err), IsUnknownAction(err), IsThrottled(err), Refused(err), Misconfigured(err)}
}

var (
	lost   endpoint = func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	silent endpoint = func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
)

func TestClassifiers(t *testing.T) {
	const denied, unknown, throttled = ": the role is not allowed this action", "the endpoint does not implement this action", "AWS is throttling requests"
	const page = "<!doctype html>\n<html lang=en>\n<title>Error</title>\n<h1>Error</h1>"
	ec2Error := func(status int, code string) endpoint {
		return reply(status, "<Response><Errors><Error><Code>"+code+"</Code><Message>m</Message></Error></Errors></Response>")
	}
	for name, tc := range map[string]struct {
		call     func(*testing.T, *Clients) error
		endpoint endpoint
		want     classes
	}{
		"success": {callEKS, reply(200, "{}"), classes{}},
		"denied": {callScaling, queryError(403, "AccessDenied", "User: assumed-role/ca/1799 is not authorized"),
			classes{Code: "AccessDenied", Reason: "AccessDenied" + denied, Denied: true, Refused: true, Misconfigured: true}},
		"denied by EC2": {callEC2, ec2Error(403, "UnauthorizedOperation"),
			classes{Code: "UnauthorizedOperation", Reason: "UnauthorizedOperation" + denied, Denied: true, Refused: true, Misconfigured: true}},
		"denied by EKS": {callEKS, reply(403, `{"message":"no"}`, "X-Amzn-Errortype", "AccessDeniedException"),
			classes{Code: "AccessDeniedException", Reason: "AccessDeniedException" + denied, Denied: true, Refused: true, Misconfigured: true}},
		"unknown to AWS": {callScaling, queryError(400, "InvalidAction", "m"),
			classes{Code: "InvalidAction", Reason: unknown, Unknown: true, Refused: true, Misconfigured: true}},
		"unknown to moto":       {callScaling, reply(500, page, "Server", "Werkzeug/3.1.9"), classes{Reason: unknown, Unknown: true}},
		"unknown to moto's EC2": {callEC2, reply(500, page, "Server", "Werkzeug/3.1.9"), classes{Reason: unknown, Unknown: true}},
		"unknown path":          {callEKS, reply(404, page), classes{Reason: unknown, Unknown: true, Refused: true, Misconfigured: true}},
		"a proxy's error page":  {callScaling, reply(500, page), classes{Reason: "the endpoint sent an unreadable reply with HTTP status 500"}},
		"missing resource": {callEKS, reply(404, `{"message":"No node group found."}`, "X-Amzn-Errortype", "ResourceNotFoundException"),
			classes{Code: "ResourceNotFoundException", Reason: "ResourceNotFoundException: No node group found", Refused: true, Misconfigured: true}},
		"throttled": {callScaling, queryError(400, "Throttling", "Rate exceeded"),
			classes{Code: "Throttling", Reason: throttled, Throttled: true, Refused: true}},
		"throttled by EC2": {callEC2, ec2Error(503, "RequestLimitExceeded"),
			classes{Code: "RequestLimitExceeded", Reason: throttled, Throttled: true, Refused: true}},
		"timed out with a 400": {callScaling, queryError(400, "RequestTimeout", "m"), classes{Code: "RequestTimeout", Reason: "RequestTimeout: m"}},
		"still in progress": {callScaling, queryError(400, "IdempotentCallInProgress", "m"),
			classes{Code: "IdempotentCallInProgress", Reason: "IdempotentCallInProgress: m"}},
		"expired page token": {callScaling, queryError(400, "InvalidNextToken", "m"),
			classes{Code: "InvalidNextToken", Reason: "InvalidNextToken: m", Refused: true}},
		"request ID in the message": {callScaling, queryError(500, "InternalFailure", "Failed (Request ID: 0f5e8a52-1111-4222-8333-123456789abc)"),
			classes{Code: "InternalFailure", Reason: "InternalFailure: Failed"}},
		"lost reply": {callScaling, lost, classes{Reason: "the AWS endpoint cannot be reached"}},
		"refusal of a retry after a lost reply": {callScaling, inTurn(lost, queryError(400, "ValidationError", "Gone.")),
			classes{Code: "ValidationError", Reason: "ValidationError: Gone", Misconfigured: true}},
		"silence": {callScaling, silent, classes{Reason: "AWS did not answer in time"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				err := tc.call(t, mustNew(t, Options{Base: base("us-east-1", tc.endpoint)}))
				if diff := cmp.Diff(tc.want, classify(err)); diff != "" {
					t.Errorf("%v\n%s", err, diff)
				}
				if took := time.Since(start); took > callTimeout {
					t.Errorf("the call took %v", took)
				}
			})
		})
	}
}

func TestARefusalBySTSIsNotADenialOfTheAction(t *testing.T) {
	fromSTS := callScaling(t, mustNew(t, Options{Base: base("us-east-1", queryError(403, "AccessDenied", "Not authorized"))}))
	cfg := base("us-east-1", lost)
	cfg.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, fromSTS })
	want := classes{Reason: "no AWS credentials could be obtained: AccessDenied", Refused: true, Misconfigured: true}
	if diff := cmp.Diff(want, classify(callEC2(t, mustNew(t, Options{Base: cfg})))); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsNeverQuoteCredentials(t *testing.T) {
	for _, code := range []string{"SignatureDoesNotMatch", "IncompleteSignature", "AuthFailure"} {
		var echo endpoint = func(r *http.Request) (*http.Response, error) {
			return queryError(403, code, fmt.Sprintf("Check your key.\nThe Canonical String should have been\n'x-amz-security-token:%s\n%s'",
				r.Header.Get("X-Amz-Security-Token"), r.Header.Get("Authorization")))(r)
		}
		err := callScaling(t, mustNew(t, Options{Base: base("us-east-1", echo)}))
		if Code(err) != code || !Refused(err) {
			t.Errorf("%s lost its class: %v", code, err)
		}
		text := Reason(err)
		for ; err != nil; err = errors.Unwrap(err) {
			text += fmt.Sprintf("%+v", err)
		}
		if strings.Contains(text, sessionToken) || strings.Contains(text, "made-up-key") {
			t.Errorf("%s quotes a credential: %s", code, text)
		}
	}
}

func TestRequestMetric(t *testing.T) {
	samples := func(endpoint, status string) uint64 {
		n, err := testutil.GetHistogramMetricCount(requestDuration().WithLabelValues(endpoint, status))
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	for _, tc := range []struct {
		call          func(*testing.T, *Clients) error
		reply         endpoint
		label, status string
	}{
		{callEKS, reply(200, "{}"), "DescribeNodegroup", "success"},
		{callScaling, queryError(400, "Throttling", "m"), "DescribeAutoScalingGroupsPages", "Throttling"},
		{callEC2, lost, "DescribeImages", "error"},
	} {
		before := samples(tc.label, tc.status)
		synctest.Test(t, func(t *testing.T) { _ = tc.call(t, mustNew(t, Options{Base: base("us-east-1", tc.reply)})) })
		if got := samples(tc.label, tc.status) - before; got != 1 {
			t.Errorf("%s, %s: %d samples for one call", tc.label, tc.status, got)
		}
	}
	if name := requestDuration().FQName(); name != "cluster_autoscaler_aws_request_duration_seconds" {
		t.Errorf("the metric is named %s", name)
	}
}
