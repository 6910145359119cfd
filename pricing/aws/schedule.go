package awsprice

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// CodeRefreshFailing is the finding for a call that keeps failing for a reason other than permissions.
const CodeRefreshFailing finding.Code = "price-refresh-failing"

const (
	// tick is how often jobs are looked at, and the first wait after a failure.
	tick = time.Minute
	// longestRetry is the longest wait after a failure.
	longestRetry = 30 * time.Minute
	// perCall stretches the interval of a job with many pages, which bounds its rate of calls in any account.
	perCall = 2 * time.Minute
	// maxPages ends a listing whose tokens never do.
	maxPages = 500
)

// job is one thing that is read again and again.
type job struct {
	name  string
	every time.Duration
	run   func(context.Context, *reading)
}

// reading is one run of a job.
type reading struct {
	optional *awsclient.Optional
	calls    int
	// changed counts the figures that the run changed in the Book.
	changed     int
	failures    []finding.Finding
	unavailable bool
}

// try makes an optional call and records how it went.
func (r *reading) try(action awsclient.Action, call func() error) error {
	err := r.optional.Try(action, call)
	switch {
	case errors.Is(err, awsclient.ErrUnavailable):
		r.unavailable = true
	case err != nil:
		remedy := "check that the autoscaler can reach this API"
		if action == getProducts || action == describePlans {
			remedy += "; where it cannot, use the isolated VPC setting"
		}
		r.failures = append(r.failures, finding.Finding{
			Code: CodeRefreshFailing, Severity: finding.Warning, Remedy: remedy,
			Cause: fmt.Sprintf("%s fails (%s), so Plimsoll cannot refresh %s", action.Name, awsclient.Reason(err), action.Buys),
		})
	}
	return err
}

// pages calls page with each token in turn, past empty pages too.
func (r *reading) pages(page func(token *string) (next *string, err error)) error {
	var token *string
	for range maxPages {
		r.calls++
		next, err := page(token)
		if err != nil || aws.ToString(next) == "" {
			return err
		}
		if aws.ToString(next) == aws.ToString(token) {
			break
		}
		token = next
	}
	return errors.New("the list of pages does not end")
}

// schedule runs jobs as they fall due. It asks for them at every tick, since they follow the cluster's needs.
func (s *Source) schedule(ctx context.Context, jobs func() []job) {
	type state struct {
		due      time.Time
		failures int
	}
	states := map[string]state{}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		wanted := map[string]state{}
		for _, j := range jobs() {
			st, start := states[j.name], time.Now()
			if !start.Before(st.due) {
				r := s.run(ctx, j)
				if ctx.Err() != nil {
					return
				}
				if st.failures++; len(r.failures) == 0 {
					st.failures = 0
				}
				// Half a tick early, so that the tick's own jitter does not cost a whole one.
				st.due = start.Add(j.wait(r, st.failures) - tick/2)
				// One failure is not worth the operator's attention; two in a row are.
				if st.failures != 1 {
					s.book.Report(j.topic(), r.failures...)
				}
			}
			wanted[j.name] = st
		}
		for name := range states {
			if _, ok := wanted[name]; !ok {
				s.book.Report(name)
				s.book.Report(job{name: name}.topic())
			}
		}
		states = wanted
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (j job) wait(r *reading, failures int) time.Duration {
	wait := j.every
	switch {
	case failures > 0:
		wait = min(tick<<min(failures-1, 10), longestRetry, wait)
	case r.unavailable:
		// Optional decides when a denied action is really called again.
		wait = min(5*tick, wait)
	}
	return max(wait, time.Duration(r.calls-1)*perCall)
}

func (s *Source) run(ctx context.Context, j job) *reading {
	r := &reading{optional: s.options.Clients.Optional}
	if j.run(ctx, r); r.changed > 0 {
		klog.FromContext(ctx).V(2).Info("Prices changed", "table", j.name, "changed", r.changed)
	}
	return r
}

// topic is where the Book keeps a job's failures. The prices that the job refuses are under its name.
func (j job) topic() string { return "reading " + j.name }

// newSheet starts a sheet in the Book's currency.
func newSheet(topic string, market pricing.Market, currency pricing.Currency) *pricing.Sheet {
	return &pricing.Sheet{Topic: topic, Market: market, Currency: currency, Prices: map[pricing.Key]float64{}}
}

// update gives the Book what a reading got, even if it broke off.
func (s *Source) update(r *reading, sheet *pricing.Sheet, err error) {
	if sheet.Partial = err != nil; !sheet.Partial || len(sheet.Prices) > 0 {
		r.changed += s.book.Update(*sheet)
	}
}

func systemName(windows bool) string {
	if windows {
		return "Windows"
	}
	return "Linux"
}

// systems lists the values of Key.Windows that the cluster needs prices for.
func systems(needs pricing.Needs) []bool {
	if needs.Windows {
		return []bool{false, true}
	}
	return []bool{false}
}
