package huaweiclient

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/response"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/sdkerr"
)

// answer is a reply that is no success.
type answer struct {
	status                   int
	code, message, requestID string
}

func (a *answer) Error() string {
	return fmt.Sprintf("%s: %.300q (request %s)", Reason(a), a.message, a.requestID)
}

// errorHandler replaces the SDK's, which takes a redirect for a success.
type errorHandler struct{ accessKey string }

func (h errorHandler) HandleError(_ *request.DefaultHttpRequest, reply *response.DefaultHttpResponse) error {
	if reply.GetStatusCode() < http.StatusMultipleChoices {
		return nil
	}
	e := sdkerr.NewServiceResponseError(reply.Response)
	// The gateway quotes a key that it does not know, which may be the secret one in the wrong place.
	return &answer{reply.GetStatusCode(), e.ErrorCode, strings.ReplaceAll(e.ErrorMessage, h.accessKey, "[access-key]"), e.RequestId}
}

// answerOf is the zero answer for an error that is none.
func answerOf(err error) answer {
	if a, ok := errors.AsType[*answer](err); ok {
		return *a
	}
	return answer{}
}

// HasCode reports whether the cloud answered with one of the codes, such as AS.2007.
func HasCode(err error, codes ...string) bool { return slices.Contains(codes, answerOf(err).code) }

// Denied reports whether the keys are wrong or lack a permission.
func Denied(err error) bool {
	status := answerOf(err).status
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// Throttled reports whether a call was turned away unread, for coming too soon.
func Throttled(err error) bool { return answerOf(err).status == http.StatusTooManyRequests }

// Refused reports whether the cloud has said no. After any error that is neither that nor Throttled, a write may
// have taken effect.
func Refused(err error) bool {
	status := answerOf(err).status
	return status != 0 && status < http.StatusInternalServerError && status != http.StatusRequestTimeout && !Throttled(err)
}

// Reason describes an error in words that stay the same while its cause lasts.
func Reason(err error) string {
	if a := answerOf(err); a.status != 0 {
		return strings.TrimSpace(fmt.Sprintf("HTTP %d %.40s", a.status, a.code))
	}
	return "no usable reply"
}

// Invalid reports whether the cloud has refused what a call said, and not who made it or where.
func Invalid(err error) bool { return answerOf(err).status == http.StatusBadRequest }
