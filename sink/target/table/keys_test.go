package table_test

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

func TestMistakesInTheKeys(t *testing.T) {
	const feed = "name: f\nsource: {mq: {queue: Q}}\ncolumns: {a: text(4), n: int}\ndeliver:\n  x: {kind: table, "
	const lookup = "table: t, lookups: {id: {table: d, where: [a], take: id"
	for keys, want := range map[string]string{
		"columns: [a]":                             "x has no table",
		"table: a.b.c":                             "not the name of a table",
		"table: t, columns: {its: b}":              `"b", which is not a column`,
		"table: t, columns: {a: a, A: n}":          "collides",
		"table: t, bucket_column: n":               "collides",
		"table: t, version: n":                     "version needs a key",
		"table: t, columns: {its: a}, key: a":      "not among the table's columns",
		"table: t, key: n, version: a":             `the version "a" is a text(4)`,
		"table: t, key: a, keep_when_null: a":      "collides",
		"table: t, key: a, delete_when: b":         "delete_when",
		"table: t, lookups: {id: {table: d}}":      "id has no where",
		lookup + ", missing: 0}}, key: id":         "unknown values would share one row",
		lookup + ", otherwise: 0}}":                `unknown key "otherwise"`,
		"table: t, lookups: {id: d}, key: [id, a]": "must be a mapping",
	} {
		_, err := rig.Parser.Parse("f.yaml", []byte(feed+keys+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.yaml:5") {
			t.Errorf("%s gives %v, want %s", keys, err, want)
		}
	}
}
