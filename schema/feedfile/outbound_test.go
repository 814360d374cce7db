package feedfile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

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
		if _, err := parser.Parse("f.yaml", []byte(feed+deliverers)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.yaml:") {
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
	if got := schema.ColumnNames(f.Deliverers[0].Export.Columns); !slices.Equal(got, []string{"k", "qty", "why", "loaded_at"}) {
		t.Errorf("all records have %q", got)
	}
	if got := schema.ColumnNames(f.Deliverers[1].Realtime.Columns); !slices.Equal(got, []string{"k", "why"}) {
		t.Errorf("beside its event time, one record has %q", got)
	}
}
