package feedfile_test

import (
	"strings"
	"testing"
)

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
		_, err := parser.Parse("f.yaml", []byte(head+"columns: {a: int}\ndeliver: {t: {kind: sql, "+keys+"}}"))
		if err == nil || !strings.Contains(err.Error(), "f.yaml:4: "+want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
