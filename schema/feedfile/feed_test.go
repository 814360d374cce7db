package feedfile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/schema/value"
)

func TestMistakesInExpressions(t *testing.T) {
	const exprColumns = "columns:\n n: int\n none: int\n s: text(9)\n x:\n  type: "
	for expr, want := range map[string]string{
		`flor(n)`: `did you mean "floor"?`, `min(n)`: "cannot take 1 arguments", `len(n)`: "where text is needed",
		`s * 2`: "where a number is needed", `n +`: "at character", `{a: 1}`: "not supported",
	} {
		_, err := parser.Parse("f.yaml", []byte(head+exprColumns+"int\n  expr: '"+expr+"'"))
		wantProblems(t, err, want)
	}
}

var parser = feedtest.Parser

const head = "name: f\nsource: {mq: {queue: Q}}\n"

func mustParse(tb testing.TB, text string) *schema.Feed {
	tb.Helper()
	feed, err := parser.Parse("f.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return feed
}

func firstExample(t *testing.T, pagePath string) *schema.Feed {
	t.Helper()
	page, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	return mustParse(t, strings.TrimPrefix(strings.Split(string(page), "```")[1], "yaml"))
}

// wantProblems checks that err has exactly one problem for each wanted text, in order.
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[problem.List](err)
	if !slices.EqualFunc(problems, want, func(p problem.Problem, text string) bool { return strings.Contains(p.String(), text) }) {
		t.Errorf("got:\n%v\nwant %q", err, want)
	}
}

func TestAllMistakesAreReported(t *testing.T) {
	for text, want := range map[string][]string{
		"colums: {a: int}":                    {`f.yaml:3: unknown key "colums"; did you mean "columns"?`},
		"columns:\n a: {type: decimal(12,2)}": {`:4: inside { } YAML ends "decimal(12" at the comma; put it in quotes`},
		"columns:\n a: int\n a: int\n A: int\n xmin: int\n bg_x: text": {
			":5: \"a\" is already given", ":6: \"A\", a column, collides", ":7: the column name", ":8: the column name", ":8: type",
		},
		"columns:\n a:\n  type: bool\n  expr: !(b)":                     {"put it in quotes"},
		"columns:\n a: {type: int, expr: b}\n b: {type: int, expr: a}":  {":4: expr goes in a circle"},
		"columns:\n a: text(3)\n b: {type: int, expr: a * qty}":         {`"qty" is not a column`, `:5: expr of "b": "a" is text`},
		"rows: l\nevent_time: t\ncolumns: {t: {type: date, from: l.t}}": {":4: event_time needs one value", ":4: the event time"},
		"timezone: Mars\nbucket: {size: 0}\ncolumns: {a: int}":          {":3: unknown time zone", ":4: size"},
		"columns: {a: text(1)}\ndeliver:\n ctrl_x: {kind: fact, columns: [a, a]}": {
			"starts with ctrl_", "collides",
		},
		"columns: {a: int, b: int}\ndeliver:\n x: {kind: fact, dimensions: {d: {key: a}}}\n y: {kind: fact, dimensions: {d: {key: b}}}": {
			`:6: "d" has the key ["b int"] here, but ["a int"] at f.yaml:5`,
		},
	} {
		_, err := parser.Parse("f.yaml", []byte(head+text))
		wantProblems(t, err, want...)
	}
}

func TestLoadChecksFeedsAgainstEachOther(t *testing.T) {
	folder := t.TempDir()
	for file, subject := range map[string]string{"a.yaml": "s.*", "b.yml": "s.north", "c.txt": "s.south"} {
		text := fmt.Sprintf("name: %s\nsource: {nats: {stream: S, subject: %q}}\ncolumns: {a: int}\ndeliver: {x: {kind: fact}}", file[:1], subject)
		if err := os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := parser.Load(folder)
	wantProblems(t, err, "reads the same messages", `b.yml:4: the table name "x" is taken`)
}

func TestDefinitionIgnoresLayoutAndLocalKeys(t *testing.T) {
	const want = `{"name": "f", "columns": {"010": "int", "null": {"type": "int", "required": "true"}}}`
	for _, text := range []string{
		"columns: {010: int, null: {type: int, required: true}}",
		"bucket: {size: auto} # local\r\ncolumns:\r\n  '010': int\r\n  \"null\":\r\n    type: 'int'\r\n    required: true\r\n",
	} {
		if got := mustParse(t, head+text).Definition; got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestDefinitionKeepsAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringN(1, 20, -1).Draw(t, "name")
		text := fmt.Sprintf(`{"name": "f", "columns": {"a": {"type": "int", "from": [%s]}}}`, value.AppendQuoted(nil, name))
		f, err := parser.ParseDefinition(text)
		if err != nil || f.Columns[0].From[0] != name || f.Definition != text {
			t.Fatalf("%s: %v", text, err)
		}
	})
}

func TestMistakesAboutParts(t *testing.T) {
	const feed = `rows: {line: lines, discount: lines.discounts, tender: payment.tenders}
columns:
 total: int
 net: {type: int, from: lines.net}
 off: {type: int, from: lines.discounts.off}
 paid: {type: int, from: payment.tenders.amount}
`
	for text, want := range map[string]string{
		" x: {type: int, expr: net + paid}":             `:9: expr reads "net" of each line and "paid" of each tender`,
		" x: {type: int, from: items.$position}":        `:9: "items" is not a list in rows`,
		" x: {type: int, from: {any_of: [a, lines.a]}}": `:9: "lines.a" lies at another level`,
		" x: {type: timestamp, from: $business_day}":    `:9: $business_day does not fit timestamp`,
		" x: {type: int, expr: sum(net)}":               `:9: expr of "x": sum cannot be used here`,
		"filter: net > 0":                               `:9: with several parts, the feed's filter keeps or drops whole`,
		"checks: {c: sum(total) > 0}":                   `:9: check c: sum needs a column of a part`,
		"checks: {c: sum(paid) > net}":                  `:9: check c is tested for each line, which has no tender within it`,
		"checks: {c: count(tenders) > 0}":               `did you mean "tender"?`,
		"timezone_from: total":                          `:9: the time zone "total" is int`,
		"day_starts: 4":                                 `:9: day_starts cannot be "4"`,
		"dedupe: {key: [off], within: 1h}":              `:9: key needs one value for each message, but "off" has one for each discount`,
	} {
		_, err := parser.Parse("f.yaml", []byte(head+feed+text))
		wantProblems(t, err, want)
	}
}
