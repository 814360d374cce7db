package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

func TestLimits(t *testing.T) {
	const narrow = "\nrows: l\ncolumns:\n  note: text(2000000)\n"
	wide := narrow
	for i := range 98 {
		wide += fmt.Sprintf("  c%d: int\n", i)
	}
	message := func(noteBytes, lines int) string {
		return `{"note":"` + strings.Repeat("x", noteBytes) + `","l":[{}` + strings.Repeat(",{}", lines-1) + "]}"
	}
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for _, c := range []struct{ feed, within, beyond, want string }{
		{narrow, message(0, format.MaxRows), message(0, format.MaxRows+1), "limit of 100000 lines"},
		{wide, message(0, 10_000), message(0, 10_001), "limit of 10000 lines"},
		{narrow, message(1<<20, 64), message(1<<20, 65), "limit of 64MiB"},
		{narrow, nested(format.MaxDepth), nested(format.MaxDepth + 1), "limit of 100 levels"},
		{narrow, "{}", strings.Repeat(" ", int(format.MaxMessageBytes)) + "{}", "limit of 16MiB"},
	} {
		_, d := formattest.NewDecoder(t, c.feed)
		if _, err := d.Decode(&source.Message{Body: []byte(c.beyond)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("beyond the %s: %v", c.want, err)
		}
		if _, err := d.Decode(&source.Message{Body: []byte(c.within)}); err != nil {
			t.Errorf("within the %s: %v", c.want, err)
		}
	}
}

func TestLoadTimeRises(t *testing.T) {
	feed, d := formattest.NewDecoder(t, formattest.Invoices)
	last := time.Now().UnixMicro() - 1
	for range 1000 {
		decoded, err := d.Decode(&source.Message{Body: []byte(formattest.Invoice)})
		if err != nil {
			t.Fatal(err)
		}
		first, second := decoded.Rows[0][feed.EventTime].Int(), decoded.Rows[1][feed.EventTime].Int()
		if first <= last || second != first {
			t.Fatalf("loaded_at is %d and %d after %d", first, second, last)
		}
		last = first
	}
}
