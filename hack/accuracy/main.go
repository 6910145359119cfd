// Command accuracy prints how far templates are from real nodes, before any node has been seen.
//
//	go run ./hack/accuracy [-v] FILE...
//
// docs/templates.md describes the two forms of file. It exits with 1 if memory is ever estimated too high.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

func main() {
	verbose := flag.Bool("v", false, "print every comparison")
	flag.Parse()
	if err := run(os.Stdout, flag.Args(), *verbose); err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, paths []string, verbose bool) error {
	if len(paths) == 0 {
		return errors.New("name a JSON file of real nodes or of memory overheads")
	}
	var failures []error
	for _, path := range paths {
		result, err := measure(path)
		if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		_, err = io.WriteString(table, path+"\n"+result.text(verbose))
		if err = errors.Join(err, table.Flush()); err != nil {
			return fmt.Errorf("printing the result: %w", err)
		}
		if slices.ContainsFunc(result.comparisons, func(c comparison) bool { return strings.HasSuffix(c.figure, "memory") && c.ours > c.real }) {
			failures = append(failures, fmt.Errorf("memory is too high for a node in %s", path))
		}
	}
	return errors.Join(failures...)
}

// comparison is one figure of one node, in thousandths.
type comparison struct {
	machine, figure string
	ours, real      int64
}

func (c comparison) percent() float64 { return 100 * float64(c.ours-c.real) / float64(c.real) }

type result struct {
	comparisons []comparison
	// notes say what was left out, and why.
	notes []string
}

func (r *result) text(verbose bool) string {
	var text, details strings.Builder
	byFigure := map[string][]float64{}
	for _, c := range r.comparisons {
		byFigure[c.figure] = append(byFigure[c.figure], c.percent())
		if verbose || c.ours > c.real {
			fmt.Fprintf(&details, "%s\t%s\t%+.2f%%\n", c.machine, c.figure, c.percent())
		}
	}
	text.WriteString("figure\tnodes\texact\ttoo high\tlowest\tmedian\thighest\n")
	for _, figure := range slices.Sorted(maps.Keys(byFigure)) {
		percents := slices.Sorted(slices.Values(byFigure[figure]))
		n := len(percents)
		low, _ := slices.BinarySearch(percents, 0)
		notHigh, _ := slices.BinarySearch(percents, math.SmallestNonzeroFloat64)
		fmt.Fprintf(&text, "%s\t%d\t%d\t%d\t%+.2f%%\t%+.2f%%\t%+.2f%%\n", figure, n, notHigh-low, n-notHigh,
			percents[0], (percents[(n-1)/2]+percents[n/2])/2, percents[n-1])
	}
	return strings.Join(slices.Concat([]string{text.String(), details.String()}, r.notes), "\n") + "\n"
}
