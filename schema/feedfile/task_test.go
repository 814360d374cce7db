package feedfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const taskHead = head + "columns: {a: int}\ndeliver: {facts: {kind: fact}}\n"

func TestMistakesInJobsAndMetrics(t *testing.T) {
	job := func(keys string) string { return "jobs: {j: {sql: x, " + keys + "}}" }
	alert := func(text string) string { return "metrics: {m: {every: 1s, sql: select 1, alerts: {a: " + text + "}}}" }
	for text, want := range map[string]string{
		job(`cron: "0 3 * *"`):                     `cron "0 3 * *": expected exactly 5 fields`,
		job(`cron: "61 3 * * *"`):                  `cron "61 3 * * *": end of range (61)`,
		job(`cron: "0 3 30 2 *"`):                  `cron "0 3 30 2 *" never comes`,
		job(`cron: "TZ=UTC 0 3 * * *"`):            "names a time zone",
		job(`cron: "@every 1h"`):                   "is an interval",
		job(`cron: "@daily", every: 1h`):           "both every and cron",
		job("every: 1h, after: facts"):             "both after and a schedule",
		job("every: 0s"):                           "not a length of time",
		job("timeout: 1s"):                         `the job "j" would never run`,
		job("after: fact"):                         `"fact" is no deliverer or job of this feed; did you mean "facts"?`,
		job("after: j"):                            `the job "j" follows itself`,
		job("after: k}, k: {sql: x, after: j"):     `the job "k" follows itself, through "j"`,
		job("every: 1s, alerts: {a: b}"):           `unknown key "alerts"`,
		"jobs: {j: 5}":                             "j must be a mapping",
		"jobs: {facts: {every: 1s, sql: x}}":       "names both a job and a deliverer",
		"metrics: {m: {every: 1s, sql: delete x}}": "is not one query",
		"metrics: {m: {sql: select 1}}":            `the metric "m" would never run`,
		alert("value >"):                           `alert "a": unexpected token EOF`,
		alert("valeu > 1"):                         `alert "a": "valeu" is not`,
		alert("value + 1"):                         "where a bool is needed",
		alert("label > 1"):                         "where text is needed",
		alert("{for: 1m}"):                         "a has no when",
		alert("{when: value > 1, run: facts}"):     `"facts" is no job of this feed`,
		"notify: {nats: {subject: alerts}}":        "nats has no stream",
	} {
		_, err := parser.Parse("f.yaml", []byte(taskHead+text))
		if !slices.ContainsFunc(strings.Split(fmt.Sprint(err), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "f.yaml:5: ") && strings.Contains(line, want)
		}) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestACronLineBesideAnUnknownZoneIsNoCrash(t *testing.T) {
	_, err := parser.Parse("f.yaml", []byte(taskHead+"timezone: Atlantis\njobs: {j: {sql: x, cron: 0 3 * * *}}"))
	if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:5: unknown time zone") {
		t.Fatal(err)
	}
}

func TestCronTurnsFollowTheFeedsClocks(t *testing.T) {
	const layout = "2006-01-02 15:04 MST"
	for _, c := range []struct {
		what, line, from string
		turns            []string
	}{
		{"a time that is skipped", "30 2 * * *", "2026-03-28 12:00 CET", []string{"2026-03-29 03:30 CEST", "2026-03-30 02:30 CEST"}},
		{"a time that comes twice", "30 2 * * *", "2026-10-24 12:00 CEST", []string{"2026-10-25 02:30 CEST", "2026-10-26 02:30 CET"}},
		{"around the clock", "30 * * * *", "2026-10-25 01:45 CEST", []string{"2026-10-25 02:30 CEST", "2026-10-25 02:30 CET", "2026-10-25 03:30 CET"}},
		{"a day or a weekday", "0 0 1 * MON", "2026-03-29 12:00 CEST", []string{"2026-03-30 00:00 CEST", "2026-04-01 00:00 CEST"}},
		{"a word", "@monthly", "2026-01-15 12:00 CET", []string{"2026-02-01 00:00 CET"}},
		{"a leap day", "0 0 29 2 *", "2096-03-01 00:00 CET", []string{"2104-02-29 00:00 CET"}},
	} {
		feed := mustParse(t, taskHead+"timezone: Europe/Berlin\njobs: {j: {sql: x, cron: '"+c.line+"'}}")
		at, err := time.ParseInLocation(layout, c.from, feed.Zone)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range c.turns {
			if at = feed.Tasks[0].Schedule.Next(at); at.In(feed.Zone).Format(layout) != want {
				t.Errorf("%s: got %s, want %s", c.what, at.In(feed.Zone), want)
			}
		}
	}
}

func TestTasksSurviveTheStoredDefinition(t *testing.T) {
	const sql = "delete from t -- why?\nwhere a = '\\n\t\"'"
	file := mustParse(t, taskHead+"jobs:\n  j:\n    every: 1s\n    sql: |\n      "+strings.ReplaceAll(sql, "\n", "\n      "))
	stored, err := parser.ParseDefinition(file.Definition)
	if err != nil {
		t.Fatal(err)
	}
	if got := stored.Tasks[0].Script.SQL[0].Text; got != sql {
		t.Errorf("got %q, want %q", got, sql)
	}
}
