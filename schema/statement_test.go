package schema

import (
	"slices"
	"strings"
	"testing"
)

func TestSQLIsCutOnlyBetweenStatements(t *testing.T) {
	for _, want := range [][]string{
		{"delete from a", "insert into a values (1)"},
		{`select ';', "a;b", 'it''s;', E'\';'`, "select 2"},
		{"select 1 -- one; it's\n+ 1", "/* two; */ select 2"},
		{"do $$ begin perform 1; end $$", "select $x$ $$; $x$, a$b$, $1", "select 3"},
		{"drop trigger t", "create trigger t after insert on a begin delete from b; delete from c; end"},
		{"begin atomic delete from b; delete from c; end"},
		{"create table shifts (begin_at int)", "select 'ä;ö'"},
	} {
		for _, end := range []string{"", ";", " ;;\n", "; -- done", " -- done"} {
			if got := splitStatements(strings.Join(want, ";\n") + end); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestTheBucketGetsAnAliasUnlessItHasOne(t *testing.T) {
	for text, want := range map[string]string{
		"from {{bucket}}":                          "from T bucket",
		"from {{ bucket }} /* b */ WHERE a":        "from T bucket /* b */ WHERE a",
		"(select 1 from {{bucket}}), {{bucket}} b": "(select 1 from T bucket), T b",
		`from {{bucket}} "b" join {{bucket}} on x`: `from T "b" join T bucket on x`,
		"from {{bucket}} orders":                   "from T orders",
		"'{{bucket}} {{bucket_id}} {{a}}'":         "'{{bucket}} 7 {{a}}'",
	} {
		if got := (Statement{Text: text}).ForBucket("T", 7).Text; got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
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
		_, err := Parse("f.yaml", []byte(head+"columns: {a: int}\ndeliver: {t: {kind: sql, "+keys+"}}"))
		if err == nil || !strings.Contains(err.Error(), "f.yaml:4: "+want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
