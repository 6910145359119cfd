package awsclient

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// callTimeout bounds one call, the SDK's retries included.
const callTimeout = 30 * time.Second

// requestDuration has upstream's name, labels and buckets, so that dashboards carry over.
var requestDuration = sync.OnceValue(func() *metrics.HistogramVec {
	histogram := metrics.NewHistogramVec(&metrics.HistogramOpts{
		Namespace: "cluster_autoscaler",
		Name:      "aws_request_duration_seconds",
		Help:      "Duration of AWS API calls in seconds, retries included, by operation and outcome.",
		Buckets:   []float64{0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 2, 5, 10, 20, 30, 60},
	}, []string{"endpoint", "status"})
	legacyregistry.MustRegister(histogram)
	return histogram
})

func addSupervision(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("PlimsollSupervision", supervise), middleware.Before)
}

// supervise is the outermost step of every call.
func supervise(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
	middleware.InitializeOutput, middleware.Metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	start := time.Now()
	out, metadata, err := next.HandleInitialize(ctx, in)
	status := "success"
	if err != nil {
		status = cmp.Or(anyCode(err), "error")
		err = withoutCredentials(err)
		attempts, _ := retry.GetAttemptResults(metadata)
		if slices.ContainsFunc(attempts.Results, func(a retry.AttemptResult) bool { return !Refused(a.Err) }) {
			err = unclearError{err}
		}
	}

	endpoint := middleware.GetOperationName(ctx)
	if endpoint == "DescribeAutoScalingGroups" {
		endpoint += "Pages" // as upstream spells it
	}
	requestDuration().WithLabelValues(endpoint, status).Observe(time.Since(start).Seconds())
	return out, metadata, err
}
