package awsemu

import (
	"errors"
	"fmt"
	"net/http"
)

// refusal is an error reply.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.code + ": " + r.message }

// refuse returns a reply with status 400.
func refuse(code, format string, args ...any) error {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// invalid returns Auto Scaling's usual refusal.
func invalid(format string, args ...any) error { return refuse("ValidationError", format, args...) }

func missing(parameter string) error {
	return invalid("1 validation error detected: Value null at '%s' failed to satisfy constraint: Member must not be null", parameter)
}

func tooMany(parameter string, limit int) error {
	return invalid("1 validation error detected: Value at '%s' failed to satisfy constraint: Member must have length less than or equal to %d", parameter, limit)
}

func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return &refusal{http.StatusInternalServerError, "InternalFailure", err.Error()}
}

func (r *request) unknown() error {
	if r.speaksQuery() {
		return refuse("InvalidAction", "The action %s is not valid for this web service.", r.operation())
	}
	return refuse("UnknownOperationException", "The operation %s is not known.", r.operation())
}

func (r *request) denied(action string) error {
	message := fmt.Sprintf("User: arn:aws:sts::%s:assumed-role/cluster-autoscaler/emulated is not authorized to perform: %s "+
		"because no identity-based policy allows the %[2]s action", account, action)
	switch r.service {
	case "autoscaling", "iam":
		return &refusal{http.StatusForbidden, "AccessDenied", message}
	case "ec2":
		return &refusal{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. " + message}
	case "pricing":
		return refuse("AccessDeniedException", "%s", message)
	default:
		return &refusal{http.StatusForbidden, "AccessDeniedException", message}
	}
}

func (r *request) throttled() error {
	switch r.service {
	case "autoscaling":
		return refuse("Throttling", "Rate exceeded")
	case "ec2":
		return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	case "eks":
		return &refusal{http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests"}
	default:
		return refuse("ThrottlingException", "Rate exceeded")
	}
}
