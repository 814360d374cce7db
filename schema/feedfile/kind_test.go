package feedfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/feedfile"
)

type listed []schema.Column

func (l listed) Reads() []schema.Column { return l }

// withListKind returns a parser that also has a kind of deliverer from outside package feedfile.
func withListKind(columnsSchema string) *feedfile.Parser {
	p := *parser
	p.Deliverers = append(slices.Clone(p.Deliverers), feedfile.DelivererKind{
		Name: "list",
		Keys: []feedfile.Key{{Name: "columns", Help: "What to list.", Value: columnsSchema}},
		Read: func(scope *feedfile.Scope, n *document.Node, d *schema.Deliverer) {
			d.Spec = listed(scope.ColumnsOrAll(n.Get("columns")))
		},
	})
	return &p
}

func TestAKindOfDelivererBringsItsKeys(t *testing.T) {
	const feed = head + "columns: {a: int, b: int}\ndeliver: {x: {kind: list, %s}}"
	p := withListKind(feedfile.Texts)
	f, err := p.Parse("f.yaml", fmt.Appendf(nil, feed, "columns: [a]"))
	if err != nil {
		t.Fatal(err)
	}
	if notes := f.Undelivered(); len(notes) != 1 || !strings.Contains(notes[0], `the column "b"`) {
		t.Errorf("the notes are %q", notes)
	}
	_, err = p.Parse("f.yaml", fmt.Appendf(nil, feed, "colums: [a], columns: [c]"))
	wantProblems(t, err, `:4: unknown key "colums"`, `:4: columns names "c"`)
	_, err = parser.ParseDefinition(f.Definition)
	wantProblems(t, err, `kind cannot be "list"`)
}

func TestAKeyWithABrokenSchemaIsNamed(t *testing.T) {
	if _, err := withListKind("{").JSONSchema(); err == nil || !strings.Contains(err.Error(), "list.columns") {
		t.Errorf("got %v", err)
	}
}
