package describe

import (
	"errors"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
)

var errNotFound = errors.New("it does not exist, or is not visible to this account")

// verdict is what an error says about the thing that was asked for.
type verdict int

const (
	// undecided is a failure to get an answer. Throttling and bad credentials are that, for all their 4xx status.
	undecided verdict = iota
	// invalid means that the thing does not exist, or that AWS rejects the reference to it.
	invalid
	// forbidden means that the role, or the endpoint, lacks the action.
	forbidden
)

func judge(err error) verdict {
	switch code := awsclient.Code(err); {
	case awsclient.IsDenied(err), awsclient.IsUnknownAction(err):
		return forbidden
	case errors.Is(err, errNotFound), strings.Contains(code, "NotFound"), strings.Contains(code, "Malformed"),
		strings.HasPrefix(code, "InvalidParameter"), strings.HasPrefix(code, "Ssm"), code == "ValidationError", code == "MissingParameter":
		return invalid
	}
	return undecided
}
