package awsclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Code is the error code that AWS gave, such as ValidationError. It is empty when AWS gave none, and when the call
// was not made for want of credentials.
func Code(err error) string {
	if lacksCredentials(err) {
		return ""
	}
	return anyCode(err)
}

// anyCode may be the code that STS gave while credentials were being fetched.
func anyCode(err error) string {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok || api.ErrorCode() == "UnknownError" { // the SDK's stand-in for a reply without a code
		return ""
	}
	return api.ErrorCode()
}

// IsDenied reports whether the role lacks the permission for the call. Bad or missing credentials are not that.
func IsDenied(err error) bool {
	switch Code(err) {
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		return true
	}
	return false
}

// IsUnknownAction reports whether the endpoint does not implement the call.
func IsUnknownAction(err error) bool {
	reply := response(err)
	if reply == nil || lacksCredentials(err) {
		return false
	}
	switch Code(err) {
	case "InvalidAction", "UnknownAction", "UnknownOperation", "UnknownOperationException", "NotImplemented":
		return true
	case "":
		// moto answers with its web server's own error page. From anyone else, a bare 500 is a passing fault.
		moto := reply.StatusCode == http.StatusInternalServerError && strings.HasPrefix(reply.Header.Get("Server"), "Werkzeug")
		return moto || reply.StatusCode == http.StatusNotFound
	}
	return reply.StatusCode == http.StatusNotImplemented
}

// IsThrottled reports whether AWS turned the call away for its rate.
func IsThrottled(err error) bool {
	_, throttled := retry.DefaultThrottleErrorCodes[anyCode(err)]
	return throttled || status(err) == http.StatusTooManyRequests
}

// Refused reports whether every attempt at the call was turned down or never sent, so that nothing was applied.
// After any other error, a write may or may not have taken effect.
func Refused(err error) bool {
	if _, unclear := errors.AsType[unclearError](err); unclear {
		return false
	}
	// EC2 throttles with a 503.
	return status(err)/100 == 4 && !unfinished(err) || IsThrottled(err) || lacksCredentials(err)
}

// unfinished reports the errors that have a 4xx status although they turn nothing down.
func unfinished(err error) bool {
	_, timedOut := retry.DefaultRetryableErrorCodes[anyCode(err)]
	return timedOut || status(err) == http.StatusRequestTimeout || anyCode(err) == "IdempotentCallInProgress"
}

// Misconfigured reports whether a call failed for a reason that waiting will not cure: there are no credentials,
// or AWS turned it down for anything but a passing cause.
func Misconfigured(err error) bool {
	// A page's token may expire, and STS may fail to reach the cluster's identity provider.
	passing := IsThrottled(err) || unfinished(err) || anyCode(err) == "InvalidNextToken" || anyCode(err) == "IDPCommunicationError"
	return (status(err)/100 == 4 || status(err) == 0 && lacksCredentials(err)) && !passing
}

// unclearError marks a call of which some attempt may have been applied, whatever the last attempt says.
type unclearError struct{ error }

func (e unclearError) Unwrap() error { return e.error }

var requestID = regexp.MustCompile(`(?i)[ ,(]*(request ?id:? *)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\)?`)

// Reason says why a call failed, in words that stay the same for as long as the cause does. It is for findings.
func Reason(err error) string {
	code := anyCode(err)
	switch {
	case err == nil:
		return ""
	case lacksCredentials(err) && code != "":
		return "no AWS credentials could be obtained: " + code
	case lacksCredentials(err):
		return "no AWS credentials could be obtained"
	case IsDenied(err):
		// AWS's message names the role session, which changes with every renewal.
		return code + ": the role is not allowed this action"
	case IsUnknownAction(err):
		return "the endpoint does not implement this action"
	case IsThrottled(err):
		return "AWS is throttling requests"
	case code != "":
		api, _ := errors.AsType[smithy.APIError](withoutCredentials(err))
		message, _, _ := strings.Cut(api.ErrorMessage(), "\n")
		return strings.TrimRight(code+": "+requestID.ReplaceAllString(message, ""), ".: ")
	case errors.Is(err, context.DeadlineExceeded):
		return "AWS did not answer in time"
	case status(err) != 0:
		return fmt.Sprintf("the endpoint sent an unreadable reply with HTTP status %d", status(err))
	}
	if _, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return "the AWS endpoint cannot be reached"
	}
	return withoutCredentials(err).Error()
}

// signingDetail matches errors that quote the signed request, whose headers include the session token.
var signingDetail = regexp.MustCompile(
	`(?i)SignatureDoesNotMatch|IncompleteSignature|InvalidSignature|x-amz-security-token|canonical string|credential=|signature=`)

// withoutCredentials replaces an error that quotes the request. The original is not wrapped, so nothing can reach it.
func withoutCredentials(err error) error {
	if !signingDetail.MatchString(err.Error()) {
		return err
	}
	var clean error = &awshttp.ResponseError{ResponseError: &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status(err)}},
		Err: &smithy.GenericAPIError{
			Code:    anyCode(err),
			Message: "the request was rejected (details withheld, as they quote credentials); check the secret key, the signing region and the clock",
		},
	}}
	if lacksCredentials(err) {
		clean = fmt.Errorf("%s%w", identityStep, clean)
	}
	return clean
}

// identityStep is how the SDK marks, without a type, a failure to get credentials. Such an error may wrap a reply
// from STS, which says nothing about the call itself.
const identityStep = "get identity: "

func lacksCredentials(err error) bool {
	return err != nil && strings.Contains(err.Error(), identityStep)
}

func response(err error) *http.Response {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil {
		return reply.Response.Response
	}
	return nil
}

func status(err error) int {
	if reply := response(err); reply != nil {
		return reply.StatusCode
	}
	return 0
}
