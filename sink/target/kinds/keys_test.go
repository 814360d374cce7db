package kinds_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

const head = "name: f\nsource: {mq: {queue: Q}}\n"

func mustParse(t *testing.T, text string) *schema.Feed {
	t.Helper()
	feed, err := rig.Parser.Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return feed
}

func TestReferenceExample(t *testing.T) {
	page, err := os.ReadFile("../../../docs/feeds.md")
	if err != nil {
		t.Fatal(err)
	}
	f := mustParse(t, strings.TrimPrefix(strings.Split(string(page), "```")[1], "yaml"))
	if fact := f.Deliverers[0]; !f.Columns[f.EventTime].Required || fact.Joined[0].Surrogate != "shop_key" {
		t.Errorf("%+v\n%+v", f, fact)
	}
}

func TestMistakesInAnAggregate(t *testing.T) {
	const feed = head + "columns: {a: text(1), n: int}\ndeliver: {x: {kind: aggregate, every: day, "
	for keys, want := range map[string]string{
		"by: a, measures: {A: count}":                        "collides",
		"measures: {m: sum(a)}":                              "sum needs a number",
		"measures: {bg_m: count}":                            "starts with bg_",
		"measures: {period_start: count}":                    "collides",
		"measures: {" + strings.Repeat("m", 49) + ": count}": "49 bytes long",
	} {
		_, err := rig.Parser.Parse("f.yaml", []byte(feed+keys+"}}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestMistakesInAnAggregateOfAFact(t *testing.T) {
	const feed = head + `columns: {a: text(1), n: int, m: int}
deliver:
  f: {kind: fact, columns: [n], dimensions: {d: {key: a, copy: {town: text(9)}}}}
  x: {kind: aggregate, every: day, `
	for keys, want := range map[string]string{
		"fact: x, measures: {c: count}":                `"x" is not a fact of this feed`,
		"fact: f, measures: {c: sum(m)}":               `"m", which is not a column of f`,
		"fact: f, measures: {c: sum(n * town)}":        `sum needs a number, but "town" is text(9)`,
		"fact: f, measures: {c: max(n * n)}":           "max takes no product",
		"fact: f, priority: 1, measures: {c: count}":   "x must come after f",
		"fact: f, filter: n > 1, measures: {c: count}": "x takes other rows than f",
	} {
		_, err := rig.Parser.Parse("f.yaml", []byte(feed+keys+"}"))
		if err == nil || !strings.Contains(err.Error(), "f.yaml:6: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestAggregatesAndSQLUseUpColumns(t *testing.T) {
	for deliverer, notes := range map[string]int{
		"{kind: aggregate, every: day, by: a, measures: {m: count}}":  1,
		"{kind: aggregate, every: day, by: a, measures: {m: sum(b)}}": 0,
		"{kind: sql, sql: select 1}":                                  0,
	} {
		if got := mustParse(t, head+"columns: {a: int, b: int}\ndeliver: {x: "+deliverer+"}").Undelivered(); len(got) != notes {
			t.Errorf("%s gives the notes %q", deliverer, got)
		}
	}
}

func TestMistakesInRealtimeExportAndPublish(t *testing.T) {
	const feed = "name: f\nsource: {nats: {stream: S, subject: s.*}}\ncolumns: {a: int}\ndeliver:\n  "
	for deliverers, want := range map[string]string{
		"t: {kind: realtime}":                                                "t has no stages",
		"t: {kind: realtime, stages: {hour: 1s}}":                            "2 to 6 stages, not 1",
		"t: {kind: realtime, stages: {day: 5s, hour: 1s}}":                   "no less often than day",
		"t: {kind: realtime, stages: {a: 1, b: 1s}}":                         "not a length of time",
		"bg: {kind: realtime, stages: {a: 1s, b: 2s}}":                       `"bg_a" starts with bg_`,
		"{t_b: {kind: fact}, t: {kind: realtime, stages: {a: 1s, b: 2s}}}":   `"t_b" is taken`,
		"t: {kind: export}":                                                  "t has no path",
		`t: {kind: export, path: "${HOME}/out"}`:                             "cannot read the environment",
		"t: {kind: export, path: out, format: xlsx}":                         `format cannot be "xlsx"`,
		"t: {kind: export, path: out, columns: []}":                          "columns is empty",
		"t: {kind: fact}\nnotify: {nats: {stream: S, subject: s.alerts}}":    "the feed's own source",
		"t: {kind: publish}":                                                 "exactly one queue",
		"t: {kind: publish, mq: {queue: Q}, nats: {stream: O, subject: o}}":  "exactly one queue",
		"t: {kind: publish, nats: {stream: O, subject: o.*}}":                "wildcards",
		"t: {kind: publish, nats: {stream: S, subject: s.again}}":            "the feed's own source",
		"t: {kind: publish, nats: {stream: O, subject: o}, columns: [a, b]}": `"b", which is not a column`,
	} {
		if _, err := rig.Parser.Parse("f.yaml", []byte(feed+deliverers)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.yaml:") {
			t.Errorf("%s gives %v, want %s", deliverers, err, want)
		}
	}
}

func TestADelivererWithoutColumnsTakesAllThatItsRowsHave(t *testing.T) {
	f := mustParse(t, head+`record_type: k
columns: {k: text(4)}
records: {sale: {columns: {qty: int}}, void: {columns: {why: text(9)}}}
deliver:
  all: {kind: export, path: all}
  voids: {kind: realtime, record: void, stages: {a: 1s, b: 2s}}`)
	if got := schema.ColumnNames(f.Deliverers[0].Spec.Reads()); !slices.Equal(got, []string{"k", "qty", "why", "loaded_at"}) {
		t.Errorf("all records have %q", got)
	}
	if got := schema.ColumnNames(f.Deliverers[1].Spec.Reads()); !slices.Equal(got, []string{"k", "why"}) {
		t.Errorf("beside its event time, one record has %q", got)
	}
}

func TestMistakesInASQLDeliverer(t *testing.T) {
	for keys, want := range map[string]string{
		"setup: select 1":                               "t has no sql",
		"sql: [create table t (a int, b int)]":          "sql has a ( that is never closed",
		"sql: []":                                       "sql is empty",
		`sql: "-- later"`:                               "sql holds no statement",
		`sql: "delete from a; commit"`:                  "sql cannot hold COMMIT",
		`sql: [begin, delete from a]`:                   "sql cannot hold BEGIN",
		`sql: "begin transaction; select 1; end"`:       "sql cannot hold BEGIN",
		`sql: "select * from {{buckets}}"`:              "sql cannot use {{buckets}} here; use {{bucket}} or {{bucket_id}}",
		`sql: select 1, undo: "select * {{bucket}}"`:    "undo cannot use {{bucket}} here; use {{bucket_id}}",
		`sql: select 1, setup: "select {{bucket_id}} "`: "setup cannot use {{bucket_id}} here",
	} {
		_, err := rig.Parser.Parse("f.yaml", []byte(head+"columns: {a: int}\ndeliver: {t: {kind: sql, "+keys+"}}"))
		if err == nil || !strings.Contains(err.Error(), "f.yaml:4: "+want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
