package awsprice

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// replay remembers the emulator's replies, so that later readings cost only what the client does.
type replay struct {
	cloud   *awsemu.Emulator
	mu      sync.Mutex
	replies map[string][]byte
	calls   int
}

var startTime = regexp.MustCompile(`StartTime=[^&]*`)

func (p *replay) Do(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	key := request.URL.Path + startTime.ReplaceAllString(string(body), "")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	if p.replies[key] == nil {
		request.Body = io.NopCloser(bytes.NewReader(body))
		response, err := p.cloud.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if p.replies[key], err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(p.replies[key]))}, nil
}

// fullRegion lists every built-in type of us-east-1, on demand and as spot in six zones.
func fullRegion(t testing.TB) (*replay, func() *Source) {
	options, err := builtIn("us-east-1")
	if err != nil {
		t.Fatal(err)
	}
	p := &replay{cloud: awsemu.New(awsemu.Options{}), replies: map[string][]byte{}}
	for key, price := range options.OnDemand {
		p.cloud.SetPrice(onDemand(key.Type), price.PerHour*1.01)
		p.cloud.SetPrice(spot(key.Type, ""), price.PerHour*0.3)
	}
	config := p.cloud.Config()
	config.HTTPClient = p
	return p, func() *Source {
		clients, err := awsclient.New(t.Context(), awsclient.Options{Base: &config})
		if err != nil {
			t.Fatal(err)
		}
		source, err := New(Options{Clients: clients, Shapes: shapes()})
		if err != nil {
			t.Fatal(err)
		}
		return source
	}
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the SDK's buffer pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func TestAFullRegionIsSmallAndQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, create := fullRegion(t)
		create().Read(t.Context())
		before, full := heapMiB(), cloud.calls
		source := create()
		go source.Run(t.Context())
		synctest.Wait()
		kept := heapMiB() - before
		wantPrice(t, source.price("z1d.large", zoneA, pricing.OnDemand), 0.186*1.01, pricing.Live)
		wantPrice(t, source.price("z1d.large", zoneB, pricing.Spot), 0.186*0.3, pricing.Live)
		wantFindings(t, source)

		pass(time.Hour)
		perMinute := float64(cloud.calls-2*full) / 60
		t.Logf("%d calls to read everything, %.2f a minute at rest, %.1f MiB kept", full, perMinute, kept)
		if kept > 20 || perMinute > 2 {
			t.Error("above 20 MiB, or above 2 calls a minute")
		}
	})
}

// BenchmarkFullRegion covers the SDK's decoding, the documents and the Book. With -cpu 1 its time is CPU time.
func BenchmarkFullRegion(b *testing.B) {
	cloud, create := fullRegion(b)
	create().Read(b.Context())
	for b.Loop() {
		create().Read(b.Context())
	}
	size := 0
	for _, reply := range cloud.replies {
		size += len(reply)
	}
	b.ReportMetric(float64(size)/(1<<20), "MiB-read")
}
