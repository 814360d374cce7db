package feedfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const tableHead = "name: f\nsource: {table: {url: \"postgres://app:s3cr3t@db/shop\", name: shop.orders}}\n"

func TestATableSourceHidesItsURL(t *testing.T) {
	feed, err := parser.Parse("f.yaml", []byte(tableHead+"columns: {a: int}"))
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
		if _, err := parser.Parse("f.yaml", []byte(tableHead+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", rest, err, want)
		}
	}
}
