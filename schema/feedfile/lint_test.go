package feedfile_test

import (
	"slices"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

const natsHead = "name: f\nsource: {nats: {stream: S, subject: s}}\n"

func TestAFactWithoutAListTakesEveryColumn(t *testing.T) {
	const feed = head + "rows: l\nevent_time: at\ncolumns: {at: timestamp, till: int, qty: {type: int, from: l.qty}}\n"
	for fact, want := range map[string][]string{
		"{kind: fact}":                                 {"till", "qty"},
		"{kind: fact, partition: day}":                 {"till", "qty"},
		"{kind: fact, grain: message}":                 {"till"},
		"{kind: fact, columns: []}":                    {},
		"{kind: fact, dimensions: {d: {key: [till]}}}": {},
	} {
		if got := schema.ColumnNames(mustParse(t, feed+"deliver: {x: "+fact+"}").Deliverers[0].Spec.Reads()); !slices.Equal(got, want) {
			t.Errorf("%s has %q, want %q", fact, got, want)
		}
	}
}

func TestUndelivered(t *testing.T) {
	const feed = natsHead + `record_type: k
filter: f > 0
dedupe: {key: [id], within: 1h}
columns: {k: text(9), f: int, id: int, net: int, gross: {type: int, expr: net * 2}, till: int, note: text(9)}
records: {sale: {columns: {qty: int}}, refund: {}}
`
	const sales = "x: {kind: fact, record: sale, columns: [gross], dimensions: {d: {key: [till]}}}"
	for deliver, want := range map[string][]string{
		"":                         nil,
		"deliver: {" + sales + "}": {`no deliverer takes the columns "note", "qty"`, `no deliverer takes the record "refund"`},
		"deliver: {" + sales + ", y: {kind: dimension, key: [note]}}": {`no deliverer takes the column "qty"`},
	} {
		got := mustParse(t, feed+deliver).Undelivered()
		if !slices.EqualFunc(got, want, func(line, start string) bool { return len(line) > len(start) && line[:len(start)+1] == start+"," }) {
			t.Errorf("%s: got %q, want %q", deliver, got, want)
		}
	}
}

func TestAMirrorCannotShed(t *testing.T) {
	_, err := parser.Parse("f.yaml", []byte(`name: f
source: {table: {url: u, name: t}}
shed: {capacity: 9, keep: 5%}
columns: {op: {type: text(6), from: $operation}, k: int}
deliver: {d: {kind: dimension, key: [k]}}`))
	wantProblems(t, err, "f.yaml:3: d mirrors the table")
}
