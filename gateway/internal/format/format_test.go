package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/charset"
)

const (
	sales = `
event_time: ts
columns: {txn_id: {type: bigint, required: true}, terminal: text(16), store: int, ts: timestamp,
  product: text(16), qty: int, price: "decimal(12,2)", customer: text(16)}`
	sale     = `{"txn_id":123456,"terminal":"T0042","store":17,"ts":"2026-03-01T12:34:56Z","product":"P01234","qty":2,"price":12.95,"customer":"C000123"}`
	invoices = `
rows: lines
columns:
  shop: {type: text(4), required: true}
  city: {type: text(9), from: address.city}
  qty: {type: int, from: lines.qty, required: true}
  price: {type: "decimal(6,2)", from: lines.price}
  amount: {type: "decimal(6,2)", expr: qty * price}`
	invoice = `{"shop":"A","lines":[{"qty":2,"price":1.85},{"qty":3}]}`
	orders  = `
rows: orders.lines
columns: {id: {type: int, from: orders.id}, sku: {type: text(4), from: orders.lines}, till: int}`
)

func newDecoder(tb testing.TB, text string) (*schema.Feed, Decoder) {
	tb.Helper()
	feed, err := builtin.Parser.ParseDefinition("name: f" + text)
	if err != nil {
		tb.Fatal(err)
	}
	return feed, New(feed)
}

// show decodes a message into "a,b;c,d" without loaded_at, or into its reason.
func show(feed *schema.Feed, d Decoder, body string) string {
	rows, err := showMessage(feed, d, &source.Message{Body: []byte(body)})
	if err != nil {
		return err.Error()
	}
	return rows
}

func showMessage(feed *schema.Feed, d Decoder, m *source.Message) (string, error) {
	if m.Flaw != nil {
		return "", m.Flaw
	}
	decoded, err := d.Decode(m)
	if err != nil {
		return "", err
	}
	var rows []string
	for _, row := range decoded.Rows {
		var values []string
		for i, c := range feed.Columns {
			if !c.IsLoadTime() && !c.IsElement() {
				values = append(values, string(c.Type.AppendText(nil, row[i])))
			}
		}
		rows = append(rows, strings.Join(values, ","))
	}
	if decoded.NoLines {
		rows = append(rows, "no lines")
	}
	return strings.Join(rows, ";"), nil
}

func TestDecode(t *testing.T) {
	for text, cases := range map[string][][2]string{
		sales: {
			{sale, "123456,T0042,17,2026-03-01T12:34:56Z,P01234,2,12.95,C000123"},
			{"\ufeff" + `{"ts":"2026-03-01", "txn_id":"9007199254740993", "terminal":42}`, "9007199254740993,42,,2026-03-01T00:00:00Z,,,,"},
			{`{"txn_id":1}`, `column "ts": a value is required, but "ts" is missing or null`},
			{`{"ts":20260301}`, `column "ts": "20260301" is a number with no declared unit; set the column's format to epoch_s, epoch_ms, epoch_us or epoch_ns`},
			{`{"amt":`, `broken JSON at offset 7: expected a value, found the end of the message`},
			{sale + "x", fmt.Sprintf(`broken JSON at offset %d: expected the end of the message, found "x"`, len(sale))},
			{` `, `the message is empty`},
			{`[1]`, `the message must be a JSON object, not "[1]"`},
		},
		invoices: {
			{invoice, "A,,2,1.85,3.70;A,,3,,"},
			{`{"lines":{"qty":1},"x":1,"x":[{}],"sh\u006fp":"\u00fc\ud83d\ude00","address":{"city":"a\/b"}}`, "ü😀,a/b,1,,"},
			{`{"shop":"A"}`, "A,,,,;no lines"},
			{`{"shop":"A","lines":null}`, "A,,,,;no lines"},
			{`{"shop":"A","lines":[]}`, "A,,,,;no lines"},
			{`{"shop":"A","lines":[{"qty":1},{}]}`, `column "qty", line 2: a value is required, but "lines.qty" is missing or null`},
			{`{"lines":[{"qty":"two"}]}`, `column "qty", line 1: "two" is not a number`},
			{`{"lines":[{"qty":3e9}]}`, `column "qty", line 1: "3e9" is out of range for int`},
			{`{"shop":"A","lines":[{"qty":1},{"qty":9999,"price":2}]}`, `column "amount", line 2: "qty * price": the result 19998 is out of range for decimal(6,2)`},
			{`{"lines":[7]}`, `"lines" must be an object, not "7"`},
			{`{"address":"x"}`, `column "city": "address" must be an object, not "\"x\""`},
			{`{"shop":true}`, `column "shop": "true" is a bool, not text(4)`},
			{`{"shop":[1]}`, `column "shop": "[1]" is an array, not text(4)`},
			{`{"shop":null,"shop":"B"}`, `column "shop": the key "shop" is given twice`},
			{`{"shop":"north"}`, `column "shop": "north" has 5 characters, too long for text(4)`},
			{`{"shop":"A\u0000B"}`, `column "shop": "A\x00B" holds a NUL at offset 1`},
			{"{\"shop\":\"M\xfcll\"}", `column "shop": "M\xfcll" is not valid UTF-8 at offset 1; send UTF-8, or set the format's encoding`},
			{"{\"M\xfcll\":1}", `the message is not valid UTF-8 at offset 3: "\xfcll\":1}"; send UTF-8, or set the format's encoding`},
			{`{"shop":"a\ud83d"}`, `column "shop": "a\\ud83d" holds a lone surrogate at offset 1`},
			{invoice, "A,,2,1.85,3.70;A,,3,,"},
		},
		orders: {
			{`{"orders":[{"lines":["a","b"],"id":1},{"id":2},{"lines":"c"}],"till":9}`, "1,a,9;1,b,9;,c,9"},
			{`{"orders":[{"id":2}],"till":9}`, ",,9;no lines"},
		},
		orders + "\ndedupe: {key: id, within: 1h}": {
			{`{"orders":{"id":2}}`, "2,,;no lines"},
			{`{"orders":[{"lines":["a"],"id":2}]}`, "2,a,"},
			{`{"orders":[{"id":1},{"id":2}]}`, `"orders" repeats, but holds a column that must have one value for each message`},
		},
	} {
		feed, d := newDecoder(t, text)
		for _, c := range cases {
			if got := show(feed, d, c[0]); got != c[1] {
				t.Errorf("%q\n got %s\nwant %s", c[0], got, c[1])
			}
		}
	}
}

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
		{narrow, message(0, maxRows), message(0, maxRows+1), "limit of 100000 lines"},
		{wide, message(0, 10_000), message(0, 10_001), "limit of 10000 lines"},
		{narrow, message(1<<20, 64), message(1<<20, 65), "limit of 64MiB"},
		{narrow, nested(maxDepth), nested(maxDepth + 1), "limit of 100 levels"},
		{narrow, "{}", strings.Repeat(" ", int(maxMessageBytes)) + "{}", "limit of 16MiB"},
	} {
		_, d := newDecoder(t, c.feed)
		if _, err := d.Decode(&source.Message{Body: []byte(c.beyond)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("beyond the %s: %v", c.want, err)
		}
		if _, err := d.Decode(&source.Message{Body: []byte(c.within)}); err != nil {
			t.Errorf("within the %s: %v", c.want, err)
		}
	}
}

func TestLoadTimeRises(t *testing.T) {
	feed, d := newDecoder(t, invoices)
	last := time.Now().UnixMicro() - 1
	for range 1000 {
		decoded, err := d.Decode(&source.Message{Body: []byte(invoice)})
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

func TestAnyKeyOrderGivesTheSameRow(t *testing.T) {
	feed, d := newDecoder(t, "\ncolumns: {a: text(100), ab: bigint}")
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.StringMatching(`[^\x00]{0,50}`).Draw(t, "text"), rapid.Int64().Draw(t, "n")
		quoted, _ := json.Marshal(text)
		members := rapid.Permutation([]string{`"a":` + string(quoted), fmt.Sprint(`"ab" : `, n), `"b":{"a":1}`}).Draw(t, "members")
		if diff := cmp.Diff(fmt.Sprint(text, ",", n), show(feed, d, "{"+strings.Join(members, ",")+"}")); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{invoice, sale, `{"shop":"\ud83d\ude00\n"}`, `[-0.1e+2,true,null]`, `{"a":01}`, `{"a":1,}`, `{"shop":"` + strings.Repeat("\xff", 600) + `"}`} {
		f.Add([]byte(seed))
	}
	_, strict := newDecoder(f, invoices)
	_, lenient := newDecoder(f, "\ncolumns: {one: {type: int, expr: 1}}")
	f.Fuzz(func(t *testing.T, body []byte) {
		if marked, _ := charset.Marked(body); marked.IsUTF16() || bytes.HasPrefix(body, []byte(gzipMark)) {
			t.Skip()
		}
		text := bytes.TrimPrefix(body, []byte("\ufeff"))
		valid := json.Valid(text) && utf8.Valid(text)
		object := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
		if _, err := lenient.Decode(&source.Message{Body: body}); (err == nil) != (valid && object) && fmt.Sprint(err) != errTooDeep.Error() {
			t.Fatalf("valid is %v, but the error is %v", valid, err)
		}
		decoded, err := strict.Decode(&source.Message{Body: body})
		if err != nil {
			reason := err.Error()
			if len(reason) > maxReasonBytes || !utf8.ValidString(reason) || strings.ContainsRune(reason, 0) {
				t.Fatalf("unsafe reason %q", reason)
			}
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(text, &members); err != nil {
			t.Fatalf("accepted, but: %v", err)
		}
		want := string(members["shop"])
		_ = json.Unmarshal(members["shop"], &want) // a number stays as written
		if got := string(decoded.Rows[0][0].Text()); got != want {
			t.Fatalf("shop is %q, want %q", got, want)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for name, c := range map[string][2]string{"sale": {sales, sale}, "invoice": {invoices, invoice}} {
		b.Run(name, func(b *testing.B) {
			_, d := newDecoder(b, c[0])
			m := &source.Message{Body: []byte(c[1])}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := d.Decode(m); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
