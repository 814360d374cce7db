package feedfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

func TestMistakesInDimensions(t *testing.T) {
	const (
		columns = head + "columns: {k: int, town: text(9), valid_to: date, deleted_at: date}\ndeliver:\n"
		master  = " d: {kind: dimension, key: k, attributes: town}\n"
		fact    = " f: {kind: fact, dimensions: {d: {key: k, %s}}}\n"
	)
	captured := strings.Replace(columns, "{k:", "{op: {type: text(6), from: $operation}, k:", 1)
	for text, want := range map[string]string{
		columns + " d: {kind: dimension}":                                                              ":5: d has no key",
		columns + " d: {kind: dimension, key: k, copy: town}":                                          `:5: unknown key "copy"`,
		columns + " d: {kind: dimension, key: k, history: true}":                                       `:5: "d" has no attributes to keep a history of`,
		columns + " d: {kind: dimension, key: k, attributes: valid_to, history: true}":                 `collides with "valid_to", the end of a version`,
		captured + " d: {kind: dimension, key: k, attributes: deleted_at}":                             `collides with "deleted_at"`,
		captured + master + fmt.Sprintf(fact, "attributes: town"):                                      `:6: "d" follows a captured table at f.yaml:5`,
		columns + master + fmt.Sprintf(fact, "copy: towns"):                                            `:6: copy names "towns", which is not an attribute of "d"; did you mean "town"?`,
		columns + master + fmt.Sprintf(fact, "copy: k"):                                                `:6: copy names "k", which is in the key`,
		columns + master + fmt.Sprintf(fact, "copy: {town: int}"):                                      `:6: "town" is int here, but text(9) at f.yaml:5`,
		columns + master + fmt.Sprintf(fact, "history: true"):                                          `:6: "d" keeps history at f.yaml:6, but not at f.yaml:5`,
		columns + fmt.Sprintf(fact, "copy: town"):                                                      `:5: copy needs the type of "town"`,
		columns + master + " f: {kind: fact, columns: town, dimensions: {d: {key: k, copy: town}}}":    `"town", a copy from d, collides`,
		columns + " d: {kind: dimension, key: k, priority: 2}\n" + fmt.Sprintf(fact, "history: false"): `:5: "d" would be filled after "f", which joins it`,
	} {
		_, err := parser.Parse("f.yaml", []byte(text))
		wantProblems(t, err, want)
	}
}

func TestADefinitionHasWhatAnotherFeedSaysOfADimension(t *testing.T) {
	folder := t.TempDir()
	for name, deliver := range map[string]string{
		"a": "f: {kind: fact, dimensions: {dim_shop: {key: k, copy: [town]}}}",
		"b": "dim_shop: {kind: dimension, key: k, attributes: town, history: true}",
		"c": "dim_shop: {kind: dimension, key: k, attributes: town, history: true}",
	} {
		text := fmt.Sprintf("name: %s\nsource: {mq: {queue: %[1]s}}\ncolumns: {k: int, town: text(9)}\ndeliver: {%s}", name, deliver)
		if err := os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	feeds, err := parser.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := parser.ParseDefinition(feeds[0].Definition)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range []*schema.Feed{feeds[0], stored} {
		if dim := f.Deliverers[0].Joined[0]; !dim.History || dim.Copy[0].Type.String() != "text(9)" {
			t.Errorf("%s has %+v", f.File, dim)
		}
	}
	if stored.Definition != feeds[0].Definition {
		t.Errorf("the definition %s became %s", feeds[0].Definition, stored.Definition)
	}
}

func TestOnlyADimensionGetsTheOrderOfChanges(t *testing.T) {
	const captured = "name: f\nsource: {table: {url: u, name: t}}\ncolumns: {op: {type: text(6), from: $operation}, k: int, town: text(9)}\ndeliver:\n"
	facts := mustParse(t, captured+" f: {kind: fact, dimensions: {d: {key: k, attributes: town}}}")
	if facts.ColumnIndex(schema.ChangeNoColumn) >= 0 || facts.Deliverers[0].Joined[0].Operation != "" {
		t.Errorf("deleting a fact's row would delete a member: %+v", facts)
	}
	masters := mustParse(t, captured+" d: {kind: dimension, key: k}")
	if masters.ColumnIndex(schema.ChangeNoColumn) < 0 || masters.Deliverers[0].Master.Operation != "op" {
		t.Errorf("a delete would not reach the dimension: %+v", masters)
	}
}

func TestDimensionsExample(t *testing.T) {
	f := firstExample(t, "../../docs/feeds/dimensions.md")
	if fact := &f.Deliverers[1]; !fact.Follows(&f.Deliverers[0]) || !fact.Joined[0].History {
		t.Errorf("%+v", fact)
	}
}
