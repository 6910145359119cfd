package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows one line about the work in hand, on a terminal only. One goroutine calls step and done, and any
// may call add between them.
type progress struct {
	terminal io.Writer
	bar      *progressbar.ProgressBar
}

func newProgress(stderr io.Writer) *progress {
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: file}
	}
	return &progress{}
}

// step starts a piece of work of the given size, or with a spinner if the size is not positive.
func (p *progress) step(name string, size int64) {
	p.done()
	if p.terminal == nil {
		return
	}
	if size <= 0 {
		size = -1
	}
	p.bar = progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(printable(name)),
		progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish())
}

func (p *progress) add(n int64) {
	if p.bar != nil {
		_ = p.bar.Add64(n) // The work goes on without a display.
	}
}

// done clears the line.
func (p *progress) done() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
