package feedfile_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNameRules(t *testing.T) {
	const (
		feed      = "name: %s\ncolumns: {a: int}"
		column    = "name: f\ncolumns: {%s: int}"
		deliverer = "name: f\ncolumns: {a: int}\ndeliver: {%s: {kind: fact}}"
		dimension = "name: f\ncolumns: {a: int}\ndeliver: {x: {kind: fact, dimensions: {%s: {key: a}}}}"
	)
	long := func(n int) string { return strings.Repeat("n", n) }
	for _, c := range [][3]string{
		{feed, long(36), ""},
		{feed, long(37), "cannot be a feed's name"},
		{feed, "a.b", "cannot be a feed's name"},
		{column, long(63), ""},
		{column, long(64), "64 bytes long"},
		{column, long(62) + "ü", "64 bytes long"},
		{column, "select", ""},
		{column, `"a\"; drop"`, ""},
		{column, `" "`, "has no name"},
		{column, `"a\tb"`, "control character"},
		{column, "Bucket_ID", "reserved"},
		{column, "ctid", "reserved"},
		{column, "BG_x", "reserved"},
		{column, "Loaded_At", "loaded_at of its own"},
		{column, "fee$: int, \"fee#\"", ""},
		{column, "é: int, É", "collides"},
		{deliverer, long(48), ""},
		{deliverer, long(49), "49 bytes long"},
		{deliverer, "Stage_x", "reserved"},
		{deliverer, "sqlite_x", "reserved"},
		{dimension, "dim_bg_x", "reserved"},
		{dimension, "X", "is taken"},
	} {
		_, err := parser.ParseDefinition(fmt.Sprintf(c[0], c[1]))
		if (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}
