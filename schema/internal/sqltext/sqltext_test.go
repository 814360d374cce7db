package sqltext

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
			if got := Split(strings.Join(want, ";\n") + end); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}
