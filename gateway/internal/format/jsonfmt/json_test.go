package jsonfmt_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema/charset"
)

func TestATablesTextHoldsADocument(t *testing.T) {
	feed, d := formattest.NewDecoder(t, "\ncolumns: {doc: json}")
	for _, c := range []struct{ operation, value, want string }{
		{"insert", `"{\"a\": [1, \"x\"]}"`, `{"a":[1,"x"]}`},
		{"insert", `"12"`, `12`},
		{"insert", `{"a": 1}`, `{"a":1}`},
		{"insert", `"plain"`, `"plain"`},
		{"insert", `"{\"a\":"`, ""},
		{"", `"[1]"`, `"[1]"`},
	} {
		row := []byte(`{"doc":` + c.value + "}")
		m := &source.Message{Payload: row, Body: row, Operation: c.operation}
		m, err := source.FromEnvelope(m.Payload, m.Envelope())
		if err != nil {
			t.Fatal(err)
		}
		if got, err := formattest.ShowMessage(feed, d, m); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s gives %s, %v; want %s", c.value, got, err, c.want)
		}
	}
	formattest.WantFile(t, "\nformat: csv\ncolumns: {doc: json}", "doc\n"+`"{""a"": 1}"`, `{"a":1}`)
}

func TestDecode(t *testing.T) {
	for text, cases := range map[string][][2]string{
		formattest.Sales: {
			{formattest.Sale, "123456,T0042,17,2026-03-01T12:34:56Z,P01234,2,12.95,C000123"},
			{"\ufeff" + `{"ts":"2026-03-01", "txn_id":"9007199254740993", "terminal":42}`, "9007199254740993,42,,2026-03-01T00:00:00Z,,,,"},
			{`{"txn_id":1}`, `column "ts": a value is required, but "ts" is missing or null`},
			{`{"ts":20260301}`, `column "ts": "20260301" is a number with no declared unit; set the column's format to epoch_s, epoch_ms, epoch_us or epoch_ns`},
			{`{"amt":`, `broken JSON at offset 7: expected a value, found the end of the message`},
			{formattest.Sale + "x", fmt.Sprintf(`broken JSON at offset %d: expected the end of the message, found "x"`, len(formattest.Sale))},
			{` `, `the message is empty`},
			{`[1]`, `the message must be a JSON object, not "[1]"`},
		},
		formattest.Invoices: {
			{formattest.Invoice, "A,,2,1.85,3.70;A,,3,,"},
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
			{formattest.Invoice, "A,,2,1.85,3.70;A,,3,,"},
		},
		formattest.Orders: {
			{`{"orders":[{"lines":["a","b"],"id":1},{"id":2},{"lines":"c"}],"till":9}`, "1,a,9;1,b,9;,c,9"},
			{`{"orders":[{"id":2}],"till":9}`, ",,9;no lines"},
		},
		formattest.Orders + "\ndedupe: {key: id, within: 1h}": {
			{`{"orders":{"id":2}}`, "2,,;no lines"},
			{`{"orders":[{"lines":["a"],"id":2}]}`, "2,a,"},
			{`{"orders":[{"id":1},{"id":2}]}`, `"orders" repeats, but holds a column that must have one value for each message`},
		},
	} {
		feed, d := formattest.NewDecoder(t, text)
		for _, c := range cases {
			if got := formattest.Show(feed, d, c[0]); got != c[1] {
				t.Errorf("%q\n got %s\nwant %s", c[0], got, c[1])
			}
		}
	}
}

func TestAnyKeyOrderGivesTheSameRow(t *testing.T) {
	feed, d := formattest.NewDecoder(t, "\ncolumns: {a: text(100), ab: bigint}")
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.StringMatching(`[^\x00]{0,50}`).Draw(t, "text"), rapid.Int64().Draw(t, "n")
		quoted, _ := json.Marshal(text)
		members := rapid.Permutation([]string{`"a":` + string(quoted), fmt.Sprint(`"ab" : `, n), `"b":{"a":1}`}).Draw(t, "members")
		if diff := cmp.Diff(fmt.Sprint(text, ",", n), formattest.Show(feed, d, "{"+strings.Join(members, ",")+"}")); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{formattest.Invoice, formattest.Sale, `{"shop":"\ud83d\ude00\n"}`, `[-0.1e+2,true,null]`, `{"a":01}`, `{"a":1,}`, `{"shop":"` + strings.Repeat("\xff", 600) + `"}`} {
		f.Add([]byte(seed))
	}
	_, strict := formattest.NewDecoder(f, formattest.Invoices)
	_, lenient := formattest.NewDecoder(f, "\ncolumns: {one: {type: int, expr: 1}}")
	f.Fuzz(func(t *testing.T, body []byte) {
		if marked, _ := charset.Marked(body); marked.IsUTF16() || bytes.HasPrefix(body, []byte("\x1f\x8b\x08")) {
			t.Skip()
		}
		text := bytes.TrimPrefix(body, []byte("\ufeff"))
		valid := json.Valid(text) && utf8.Valid(text)
		object := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
		if _, err := lenient.Decode(&source.Message{Body: body}); (err == nil) != (valid && object) && fmt.Sprint(err) != format.ErrTooDeep.Error() {
			t.Fatalf("valid is %v, but the error is %v", valid, err)
		}
		decoded, err := strict.Decode(&source.Message{Body: body})
		if err != nil {
			formattest.WantSafeReason(t, err)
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
	for name, c := range map[string][2]string{"sale": {formattest.Sales, formattest.Sale}, "invoice": {formattest.Invoices, formattest.Invoice}} {
		b.Run(name, func(b *testing.B) {
			_, d := formattest.NewDecoder(b, c[0])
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

func TestJSONFiles(t *testing.T) {
	for file, want := range map[string][]string{
		`[{"till":1},{"till":2,"zone":"]},\""}]`:                        {"1,", `2,]},"`},
		"[\n  {\n    \"till\": 1\n  },\n  {\n    \"till\": 2\n  }\n]\n": {"1,", "2,"},
		"{\n \"till\":\n 1\n}\n{\"till\":2}{\"till\":3} {\"till\":4},":  {"1,", "2,", "3,", "4,"},
		"{\"till\":1}\n{\"till\":2,\"x\":[\n{\"till\":9}\n]}":           {"1,", "2,"},
		"[]":                                  nil,
		`[1,{"till":2},"a,b"]`:                {"!1: the message must be a JSON object", "2,", "!1: the message must be"},
		`[{"till":1},`:                        {"1,", "!1: the file ends before its array does"},
		"{\"till\":\n{\"till\":2}\nx\n[]":     {"!1: column \"till\": broken JSON", "2,", "!3: broken JSON", "!4: the message must be"},
		"{\"zone\":\"a\n{\"till\":2}":         {"!1: column \"zone\": broken JSON", "2,"},
		"{\"till\":1},\"x\":2}\n{\"till\":2}": {"!1: broken JSON", "2,"},
		"[\n {\n  \"till\": 1\n  \"x\": {\"till\": 9}\n },\n {\n  \"till\": 2\n }\n]": {"!2: broken JSON", "2,"},
	} {
		formattest.WantFile(t, formattest.TillColumns, file, want...)
	}
}

func FuzzJSONFile(f *testing.F) {
	formattest.FuzzFiles(f, []string{formattest.TillColumns, formattest.Shop}, "[\n {\n  \"till\": 1\n },\n {\"till\":\n]", `{"kind":"sale","quantity":1}`)
}
