package format_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

func TestMasterDataWithoutAKeyIsRejectedIfNothingElseTakesIt(t *testing.T) {
	const (
		articles = "\nevent_time: ts\nrows: lines\ncolumns: {ts: timestamp, sku: {type: text(4), from: lines.sku}, ean: {type: int, from: lines.ean}}\n"
		bySKU    = "deliver:\n  dim_sku: {kind: dimension, key: [sku]}\n"
		records  = "\nrecord_type: kind\ncolumns: {kind: text(8), sku: text(4)}\nrecords: {price: {}, sale: {}}\n" +
			"deliver: {dim_sku: {kind: dimension, record: price, key: [sku]}, fact_sale: {kind: fact, record: sale, columns: [sku]}}"
		second  = `{"ts": "2026-03-01", "lines": [{"sku": "a"}, {"ean": 1}]}`
		keyless = `: the key of dim_sku is NULL, so the row would reach no table; send the key, or give the feed a filter that is false for such rows`
	)
	for _, c := range []struct{ feed, message, want string }{
		{articles + bySKU, second, `column "sku", line 2` + keyless},
		{articles + bySKU, `{"ts": "2026-03-01", "lines": []}`, ""},
		{articles + bySKU + "filter: sku != nil", second, ""},
		{articles + bySKU + "  dim_ean: {kind: dimension, key: [ean]}", second, ""},
		{articles + bySKU + "  fact_any: {kind: fact, columns: [ean]}", second, ""},
		{records, `{"kind": "price"}`, `column "sku"` + keyless},
		{records, `{"kind": "sale"}`, ""},
	} {
		_, d := formattest.NewDecoder(t, c.feed)
		var got string
		if _, err := d.Decode(&source.Message{Body: []byte(c.message)}); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s\n%s\n got %q\nwant %q", c.feed, c.message, got, c.want)
		}
	}
}
