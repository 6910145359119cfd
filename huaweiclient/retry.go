package huaweiclient

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	attempts       = 5
	attemptTimeout = 20 * time.Second
	firstPause     = 200 * time.Millisecond
)

// retrier repeats a read that fails, and a write only if it was throttled. The SDK itself repeats nothing.
type retrier struct {
	ctx  context.Context
	next http.RoundTripper
	// readOnly is true for an API whose POST is a query.
	readOnly bool
}

func (r retrier) RoundTrip(request *http.Request) (*http.Response, error) {
	read := r.readOnly || request.Method == http.MethodGet
	for attempt := 0; ; attempt++ {
		response, err := r.try(request)
		again := read
		if err == nil {
			again = response.StatusCode == http.StatusTooManyRequests || read && response.StatusCode >= http.StatusInternalServerError
		}
		if !again || attempt == attempts-1 {
			return response, err
		}
		select {
		case <-time.After(wait.Jitter(firstPause<<attempt, 1)):
		case <-r.ctx.Done():
			return response, err
		}
	}
}

// try reads the whole reply, so that one which breaks off is a failure of the transport.
func (r retrier) try(request *http.Request) (response *http.Response, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, attemptTimeout)
	defer cancel()
	request = request.Clone(ctx)
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	if response, err = r.next.RoundTrip(request); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("null")) {
		// The SDK panics on this.
		body = nil
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
