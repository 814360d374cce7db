package format_test

import (
	"strconv"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

func TestAFilterKeepsTheRowsOfWhichItIsTrue(t *testing.T) {
	const noLines = `{"shop":"A"}`
	for _, c := range []struct{ filter, message, want string }{
		{`shop == "A"`, formattest.Invoice, "A,,2,1.85,3.70;A,,3,,"},
		{`shop == "B"`, formattest.Invoice, ""},
		{`qty > 2`, formattest.Invoice, "A,,3,,"},
		{`amount != 5`, formattest.Invoice, "A,,2,1.85,3.70"},
		{`!(amount == 3.7)`, formattest.Invoice, ""},
		{`price == nil`, formattest.Invoice, "A,,3,,"},
		{`shop == "A"`, noLines, "A,,,,;no lines"},
		{`qty > 0`, noLines, "no lines"},
		{`6 / (qty - 3) < 0`, formattest.Invoice, `filter, line 2: "6 / (qty - 3) < 0": division by zero`},
		{`shop == "B"`, `{"shop":"A","lines":[{}]}`, `column "qty", line 1: a value is required, but "lines.qty" is missing or null`},
	} {
		feed, d := formattest.NewDecoder(t, formattest.Invoices+"\nfilter: "+strconv.Quote(c.filter))
		if got := formattest.Show(feed, d, c.message); got != c.want {
			t.Errorf("%s of %s\n got %s\nwant %s", c.filter, c.message, got, c.want)
		}
	}
}

func TestAFilterAllocatesNothing(t *testing.T) {
	_, d := formattest.NewDecoder(t, formattest.Sales+"\nfilter: store == 17 && !(product endsWith '4')")
	m := &source.Message{Body: []byte(formattest.Sale)}
	allocations := testing.AllocsPerRun(100, func() {
		if decoded, err := d.Decode(m); err != nil || !decoded.Filtered() {
			t.Fatalf("got %v and %v, want the message filtered", decoded, err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each message", allocations)
	}
}
