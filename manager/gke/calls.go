package gke

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"cloud.google.com/go/auth"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/googleapi"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// The SDK has no deadline of its own, and repeats none of these calls.
	callTimeout = 10 * time.Second
	attempts    = 6
	firstPause  = 200 * time.Millisecond
	// atOnce bounds the calls that one step of a listing has in flight.
	atOnce = 32
)

var errEmptyReply = errors.New("the reply is empty")

// request is any of the SDK's calls, C, whose reply is an R.
type request[C, R any] interface {
	Context(context.Context) C
	Do(...googleapi.CallOption) (*R, error)
}

// call makes a request, and repeats it while that may help. The SDK takes any body for a reply, even none, so
// whole says whether one holds what it must. It may be nil.
func call[C request[C, R], R any](ctx context.Context, c C, whole func(*R) bool) (*R, error) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		attemptCtx, cancel := context.WithTimeout(ctx, callTimeout)
		reply, err := c.Context(attemptCtx).Do()
		cancel()
		if err == nil && (reply == nil || whole != nil && !whole(reply)) {
			err = errEmptyReply
		}
		if err == nil {
			return reply, nil
		}
		if attempt == attempts || !transient(err) {
			return nil, terse(err)
		}
		select {
		case <-time.After(wait.Jitter(pause, 0.5)):
		case <-ctx.Done():
			return nil, terse(err)
		}
	}
}

// pages hands each page to take, which returns the next page's token. The SDK's own pager would neither repeat a
// page nor notice a circle.
func pages[C interface {
	request[C, R]
	PageToken(string) C
}, R any](ctx context.Context, c C, take func(*R) string) error {
	for seen := map[string]bool{}; ; {
		page, err := call(ctx, c, nil)
		if err != nil {
			return err
		}
		token := take(page)
		if token == "" {
			return nil
		}
		if seen[token] {
			return errors.New("the list of pages does not end")
		}
		seen[token], c = true, c.PageToken(token)
	}
}

// each runs do for all items, side by side.
func each[T any](items []T, do func(T)) {
	var running errgroup.Group
	running.SetLimit(atOnce)
	for _, item := range items {
		running.Go(func() error { do(item); return nil })
	}
	_ = running.Wait() // No error is returned above.
}

// together runs unlike steps side by side.
func together(steps ...func()) { each(steps, func(step func()) { step() }) }

func status(err error) int {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code
	}
	return 0
}

func hasReason(err error, reasons ...string) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return false
	}
	// Compute Engine gives its reason among the errors, and newer APIs among the details.
	for _, detail := range refusal.Details {
		fields, _ := detail.(map[string]any)
		if reason, _ := fields["reason"].(string); slices.Contains(reasons, reason) {
			return true
		}
	}
	return slices.ContainsFunc(refusal.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) })
}

func transient(err error) bool {
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		return refusal.Temporary()
	}
	switch code := status(err); {
	case errors.Is(err, errNoCredentials):
		return false
	case code == 0, code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return true
	}
	// Compute Engine throttles with a 403, and answers 400 for a group that is busy.
	return hasReason(err, "rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "resourceNotReady")
}

func notFound(err error) bool { return status(err) == http.StatusNotFound }

// terse drops a body that is not Google's own, as a proxy's error page may quote the request's headers.
func terse(err error) error {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok && refusal.Message == "" {
		return &googleapi.Error{Code: refusal.Code, Message: http.StatusText(refusal.Code), Errors: refusal.Errors}
	}
	return err
}

// reason describes an error in words that stay the same while its cause lasts.
func reason(err error) string {
	switch code := status(err); {
	case errors.Is(err, errEmptyReply):
		return errEmptyReply.Error()
	case transient(err):
		return "Google's API throttles or does not answer"
	case code != 0:
		return fmt.Sprintf("Google's API answers %d %s", code, http.StatusText(code))
	}
	return "the credentials are missing or refused"
}

// failedRead words the error of a read that the whole listing needs.
func failedRead(what, permission string, err error) error {
	setup := &manager.SetupError{Cause: what + " cannot be read: " + reason(err), Err: err}
	switch code := status(err); {
	case transient(err):
		return fmt.Errorf("reading %s: %w", what, err)
	case code == 0, code == http.StatusUnauthorized:
		setup.Remedy = "set up Workload Identity, name a key in GOOGLE_APPLICATION_CREDENTIALS, or give --gke-token-file a fresh token"
	case code == http.StatusForbidden:
		setup.Remedy = "enable the API in the project, and grant " + permission
	default:
		setup.Remedy = "check the project, location and name in --gke-cluster"
	}
	return setup
}
