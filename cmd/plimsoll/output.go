package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// answer is what a command found. Its exported fields are the JSON format, which scripts rely on.
type answer interface {
	describe(*page)
}

// format is the value of --output.
type format string

const (
	asTable format = "table"
	asJSON  format = "json"
)

func addOutputFlag(cmd *cobra.Command) *format {
	f := asTable
	cmd.Flags().VarP(&f, "output", "o", "Format: table or json.")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{string(asTable), string(asJSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &f
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	// It fails only for a flag that is not defined, which the completion test would show.
	_ = cmd.RegisterFlagCompletionFunc(name, complete)
}

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "string" }

func (f *format) Set(value string) error {
	switch chosen := format(strings.ToLower(value)); chosen {
	case asTable, asJSON:
		*f = chosen
		return nil
	}
	return errors.New("use table or json")
}

func (f format) print(out io.Writer, a answer) error {
	if f == asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(a)
	}
	var p page
	a.describe(&p)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, p.text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// page is text for a terminal. Nothing that it is given can move the cursor, break a line or start a column.
type page struct {
	text strings.Builder
}

// row adds a row to a table. Rows that follow one another are aligned, and an empty cell shows as a dash.
func (p *page) row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			p.text.WriteByte('\t')
		}
		if cell == "" {
			cell = "-"
		}
		p.text.WriteString(printable(cell))
	}
	p.text.WriteByte('\n')
}

func (p *page) linef(format string, args ...any) {
	p.text.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// gap ends a table or a paragraph.
func (p *page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

// printable spells out the characters that a terminal would act on, as Go does.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
