package builtin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const tableHead = "name: f\nsource: {table: {url: \"postgres://app:s3cr3t@db/shop\", name: shop.orders}}\n"

func TestATableSourceHidesItsURL(t *testing.T) {
	feed, err := Parser.Parse("f.yaml", []byte(tableHead+"columns: {a: int}"))
	if err != nil {
		t.Fatal(err)
	}
	table := feed.Source.Table
	encoded, err := json.Marshal(table)
	if shown := fmt.Sprintf("%v %+v %s %s", table.URL, table, encoded, feed.Definition); err != nil || strings.Contains(shown, "s3cr3t") {
		t.Errorf("shown as %s, error %v", shown, err)
	}
	if table.Schema != "shop" || table.Name != "orders" || !strings.Contains(string(table.URL), "s3cr3t") {
		t.Errorf("read as %#v", table)
	}
}

func TestMistakesInATableFeedAreNamed(t *testing.T) {
	for rest, want := range map[string]string{
		"columns: {a: {type: text(5), from: $operation}}": "f.yaml:3: $operation does not fit text(5)",
		"columns: {a: {type: int, from: $change_no}}":     "f.yaml:3: $change_no does not fit int",
		"columns: {a: int}\nformat: csv":                  "f.yaml:4: a table's changes need no format",
	} {
		if _, err := Parser.Parse("f.yaml", []byte(tableHead+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", rest, err, want)
		}
	}
}

func TestSourceReadsTheEnvironment(t *testing.T) {
	const text = "name: f\nsource: {mq: {queue: \"DEV.${QUEUE}\"}}\ncolumns: {a: int}"
	t.Setenv("QUEUE", "")
	_, err := Parser.Parse("f.yaml", []byte(text))
	wantProblems(t, err, `"QUEUE" is not set`)
	t.Setenv("QUEUE", "Q1")
	if got := mustParse(t, text).Source.Queue.MQ.Queue; got != "DEV.Q1" {
		t.Errorf("the queue is %q", got)
	}
}

func TestMistakesInAFilesFeedAreNamed(t *testing.T) {
	const feed = "name: f\nformat: csv\ncolumns: {a: int}\nsource: {files: {path: %s}}\n%s"
	for _, c := range [][3]string{
		{"a", "shed: {capacity: 9, keep: 5%}", ":5: files have no backlog"},
		{"./in/*.csv", "deliver: {t: {kind: export, path: in/}}", "the feed's own source"},
		{"in/", "", "name files, not their folder"},
		{`"in/[a"`, "", "is not a valid pattern"},
		{"in/**/a", "", "** does not reach"},
	} {
		_, err := Parser.Parse("f.yaml", fmt.Appendf(nil, feed, c[0], c[1]))
		wantProblems(t, err, c[2])
	}
}
