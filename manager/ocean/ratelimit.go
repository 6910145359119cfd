package ocean

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// longestBlock bounds what a header or the back-off can ask for. Spot counts calls over one minute.
const longestBlock = 5 * time.Minute

// rateLimits follows Spot's rate-limit headers. Spot counts by method and route, and a call made while blocked
// extends the block, so none is made.
type rateLimits struct {
	mu     sync.Mutex
	blocks map[route]block
}

type route struct{ method, pattern string }

type block struct {
	until time.Time
	// refusals counts the 429s in a row.
	refusals int
}

// await returns when the request may be sent, or at once if that is too late for the caller.
func (l *rateLimits) await(ctx context.Context, r request) error {
	l.mu.Lock()
	until := l.blocks[route{r.method, r.route}].until
	l.mu.Unlock()
	if deadline, ok := ctx.Deadline(); ok && until.After(time.Now()) && until.Add(callTimeout).After(deadline) {
		return fmt.Errorf("the rate limit of Spot's API is used up for another %s", time.Until(until).Round(time.Second))
	}
	return sleep(ctx, time.Until(until))
}

func (l *rateLimits) note(r request, response *http.Response) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, refused := route{r.method, r.route}, response.StatusCode == http.StatusTooManyRequests
	b := l.blocks[key]
	var pause time.Duration
	if seconds, err := strconv.ParseFloat(response.Header.Get("X-RateLimit-Reset"), 64); err == nil && seconds > 0 &&
		(refused || response.Header.Get("X-RateLimit-Remaining") == "0") {
		pause = time.Duration(min(seconds, longestBlock.Seconds()) * float64(time.Second))
	}
	if refused {
		pause += time.Second << min(b.refusals, 6)
		b.refusals++
	} else {
		b.refusals = 0
	}
	if until := time.Now().Add(min(pause, longestBlock)); until.After(b.until) {
		b.until = until
	}
	if l.blocks == nil {
		l.blocks = map[route]block{}
	}
	l.blocks[key] = b
}
