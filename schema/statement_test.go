package schema

import "testing"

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
