package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Patience bounds every wait. It is long because a loaded machine is slow, not broken.
const Patience = 6 * time.Minute

const pollInterval = 100 * time.Millisecond

// Await polls until check returns nil. It gives up at once if one of the needed processes ends.
func Await(ctx context.Context, check func(context.Context) error, needed ...*Process) error {
	deadline := time.Now().Add(Patience)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(10*time.Second)) // Lets the last check finish.
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		for _, p := range needed {
			if ended := p.Err(); ended != nil {
				return fmt.Errorf("%w, while %w", ended, err)
			}
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting: %w", err)
		}
		time.Sleep(pollInterval)
	}
}

// Get returns the body of a reply with status 200.
func Get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", fmt.Errorf("getting %s: %w", url, err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err // It names the method and the URL.
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", url, err)
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("getting %s: %s: %s", url, response.Status, body)
	}
	return string(body), nil
}
