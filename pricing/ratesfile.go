package pricing

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// RatesEvery is how often a source reads its rates file again.
const RatesEvery = 5 * time.Minute

// LoadRatesFile is LoadRates for a path.
func (b *Book) LoadRatesFile(path string) (changed int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, fmt.Errorf("reading the rates file: %w", err)
	}
	defer func() { _ = file.Close() }()
	if changed, err = b.LoadRates(file); err != nil {
		return 0, fmt.Errorf("reading the rates file %s: %w", path, err)
	}
	return changed, nil
}

// WatchRatesFile reads the file again every RatesEvery, until ctx ends.
func (b *Book) WatchRatesFile(ctx context.Context, path string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(RatesEvery):
			_, failures := b.ReloadRatesFile(path)
			b.Report("reading the rates file", failures...)
		}
	}
}

// ReloadRatesFile is LoadRatesFile for a Book in use, to which a file that has become unreadable is a finding.
func (b *Book) ReloadRatesFile(path string) (changed int, failures []finding.Finding) {
	changed, err := b.LoadRatesFile(path)
	if err != nil {
		failures = append(failures, finding.Finding{
			Code: CodeOverrideRefused, Severity: finding.Warning,
			Cause: err.Error(), Remedy: "correct the file; until then the rates last read stay",
		})
	}
	return changed, failures
}
