package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/display"
)

// withJSON gives a command that reports its --json.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// report prints a result: as JSON if that was asked for, and otherwise through text.
func (a *app) report(result any, text func(*table)) error {
	if !a.json {
		t := newTable(a.Stdout)
		text(t)
		return t.Flush()
	}
	encoded, err := encodeJSON(result, "")
	if err == nil {
		_, err = fmt.Fprintln(a.Stdout, encoded)
	}
	return err
}

// encodeJSON indents a value, each line but the first behind prefix.
func encodeJSON(value any, prefix string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "  ")
	err := encoder.Encode(value)
	return escapeLines(strings.TrimSpace(text.String())), err
}

// notef tells the user something that is no result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.Stderr, display.Escape(fmt.Sprintf(format, args...)))
}

// table prints rows in aligned columns. Every cell is escaped, since it may hold what a message held.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) *table { return &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = display.Escape(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func (t *table) linef(format string, args ...any) { t.row(fmt.Sprintf(format, args...)) }

func escapeLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\n\t", "\n  "), "\n")
	for i, line := range lines {
		lines[i] = display.Escape(line)
	}
	return strings.Join(lines, "\n")
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// balance spells the ledger's equation, less the rarer terms where they are zero.
func balance(t bucketer.Tally) string {
	sign := "="
	if !t.Balances() {
		sign = "!="
	}
	text := fmt.Sprintf("%s %s %s loaded + %s rejected", display.Count(t.Messages, "message"), sign, display.Number(t.Loaded), display.Number(t.Rejected))
	for _, term := range []struct {
		n    int64
		name string
	}{{t.Filtered, "filtered"}, {t.Repeated, "repeated"}, {t.Shed, "shed"}} {
		if term.n != 0 {
			text += " + " + display.Number(term.n) + " " + term.name
		}
	}
	text += "; " + display.Count(t.Rows, "row")
	if t.Redelivered > 0 {
		text += "; " + display.Count(t.Redelivered, "resend") + " skipped"
	}
	return text
}
