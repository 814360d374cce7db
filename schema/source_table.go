package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// What a captured change has beside its row.
const (
	MetaOperation Meta = "$operation" // insert, update or delete
	MetaChangeNo  Meta = "$change_no" // rises with each change of one row
)

// TableSource is an application's table, whose changes triggers capture.
type TableSource struct {
	URL    SecretURL
	Schema string // empty for the connection's own
	Name   string
	Key    []string // the columns that identify a row; empty for the primary key
}

func (t TableSource) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// SecretURL may hold a password, so no printing or encoding shows it.
type SecretURL string

func (SecretURL) String() string { return "***" }

// MarshalText gives what String does.
func (u SecretURL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

var (
	anyText   = regexp.MustCompile(``) // a problem would quote the URL, so its form is left to the database
	tableName = regexp.MustCompile(`^[^\pC.]+(\.[^\pC.]+)?$`)
)

func (p *parser) tableSource(n *node) {
	if !p.mapping(n, "url", "name", "key") {
		return
	}
	table := &TableSource{
		URL:  SecretURL(p.setting(p.need(n, "url", `"${ORDERS_DATABASE_URL}"`), anyText, "")),
		Name: p.setting(p.need(n, "name", "orders"), tableName, "write the table's name, or schema.table"),
		Key:  p.texts(n.get("key")),
	}
	if owner, name, qualified := strings.Cut(table.Name, "."); qualified {
		table.Schema, table.Name = owner, name
	}
	if f := p.feed; f.Format != JSON && f.Format != "" || f.Options.Encoding != nil {
		p.report(f.document.get("format").line, "a table's changes need no format", "remove it")
	}
	p.feed.Source.Table = table
}

// checkChangeColumn holds a column from $operation or $change_no to a type that takes every value.
func (p *parser) checkChangeColumn(from *node, c *Column) {
	want := Type{Kind: BigInt}
	if c.Meta == MetaOperation {
		want = Type{Kind: Text, Length: len("insert")}
	}
	if c.Type.known() && (c.Type.Kind != want.Kind || c.Type.Length < want.Length) {
		p.report(from.line, fmt.Sprintf("%s does not fit %s", c.Meta, c.Type), "give the column the type "+want.String())
	}
}

// Fields lists the top-level fields of a message that the feed reads: of a table, its columns.
func (f *Feed) Fields() (names []string) {
	for _, c := range f.Columns {
		if c.InBody() && !slices.Contains(names, c.From[0]) {
			names = append(names, c.From[0])
		}
	}
	return names
}
