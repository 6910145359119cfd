//go:build browser

package report

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// view is what testdata/inspect.html finds in one frame.
type view struct {
	Faults         []string
	Title, Heading string
	// Active counts elements that run or fetch something.
	Active int
	// Level is the label beside the second series, which is flat.
	Level    string
	BarRatio int
}

func TestInChromium(t *testing.T) {
	name := markupName + strings.Repeat("w", 253)
	page := render(t, sample(name))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.ServeFile(w, r, "testdata/inspect.html")
		case "/report":
			_, _ = io.WriteString(w, page)
		case "/favicon.ico":
		default:
			t.Errorf("the report fetched %s", r.URL)
		}
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, filepath.Join("..", "..", "hack", "chromium.sh"), "--dump-dom", server.URL)
	var log strings.Builder
	browser.Stderr, browser.WaitDelay = &log, time.Minute
	dom, err := browser.Output()
	result := regexp.MustCompile(`<pre id="result">(.+)</pre>`).FindSubmatch(dom)
	if err != nil || result == nil {
		t.Fatalf("Chromium gave no result: %v\n%s", err, &log)
	}
	var got map[string]view
	if err := json.Unmarshal([]byte(html.UnescapeString(string(result[1]))), &got); err != nil {
		t.Fatal(err)
	}
	right := view{Title: name + " · Plimsoll", Heading: name, Level: "$2,000", BarRatio: 2}
	want := map[string]view{"wide, light": right, "wide, dark": right, "narrow, light": right, "narrow, dark": right}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}
