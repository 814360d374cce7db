package schema

import (
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "0d": 0, "-5s": -5 * time.Second, "1.5µs": 1500, "2h30m": 150 * time.Minute,
		"7d": 7 * day, "010d": 10 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "-1d12h": -36 * time.Hour, "100000d": 100_000 * day,
	} {
		if got, err := ParseAge(text); got != want || err != nil {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "d", ".d", "1w", "1day", "1d12", "1d-1h", "1d1d", "1h1d", "1.2.3d", "213504d", "106751d24h"} {
		if got, err := ParseAge(text); err == nil || !strings.Contains(err.Error(), `"`+text+`" is not a length of time`) {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestEveryLengthOfTimeMayBeInDays(t *testing.T) {
	const text = head + `columns: {a: int}
bucket: {max_age: 2d}
dedupe: {key: [a], within: 2d}
deliver:
  f: {kind: fact, partition: day, keep: 2d, complete_after: 2d, backup: {every: 2d}}
  h: {kind: fact, columns: [a], partition: {hash: a, count: 2, grow_above: 2d}}
  r: {kind: realtime, stages: {hour: 1s, history: 2d}}
metrics:
  m: {every: 2d, timeout: 2d, keep: 2d, sql: select 1, alerts: {a: {when: value > 1, for: 2d}}}`
	f := mustParse(t, text)
	fact, metric := f.Deliverers[0].Fact, f.Task(Metric, "m")
	for i, got := range []time.Duration{
		f.Bucket.MaxAge, f.Dedupe.Within, fact.Keep, fact.CompleteAfter, fact.Backup.Every, f.Deliverers[1].Fact.Hash.GrowAbove,
		f.Deliverers[2].Realtime.Stages[1].Every, metric.Schedule.Every, metric.Timeout, metric.Keep, metric.Alerts[0].For,
	} {
		if got != 2*day {
			t.Errorf("length %d is %s", i+1, got)
		}
	}
	if err := editorSchema(t).Validate(asEditor(t, text)); err != nil {
		t.Error(err)
	}
}
