package feedfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/schema/value"
)

var xmlName = regexp.MustCompile(`^@?([\pL_][\pL\pM\pN_.·-]*:)?[\pL_][\pL\pM\pN_.·-]*$`)

func checkMirrorIsWhole(f *schema.Feed, shed *document.Node) {
	for _, d := range f.Deliverers {
		if shed != nil && d.Mirrors() {
			shed.Report(fmt.Sprintf("%s mirrors the table, and a change that is shed would leave it wrong for good", d.Name),
				"remove shed, or fill the dimension from a feed of its own")
		}
	}
}

// lint refuses what could never match a message, and so would load NULL or nothing silently.
// It is only for files: a stored definition must keep its meaning.
func lint(f *schema.Feed, root *document.Node) {
	if len(root.Problems()) > 0 { // a column may be half read
		return
	}
	checkRows(f, root.Get("rows"))
	checkMirrorIsWhole(f, root.Get("shed"))
	checkNamespaces(root.Get("format", string(schema.XML), "namespaces"))
	checkColumns(f, f, root.Get("columns").Children, nil)
	for _, r := range f.Records {
		if own := root.Get("records", r.Name, "columns"); own != nil {
			checkColumns(f, r.Layout, own.Children, root.Get("columns").Children)
		}
		checkFilterKeeps(f, root.Get("filter"), r)
	}
}

func checkRows(f *schema.Feed, n *document.Node) {
	switch rows := f.Rows; {
	case n == nil:
	case n.Shape == document.List && rows.Dotted():
		n.Report(fmt.Sprintf("rows as a list is the one path %q, and a feed has one repeated part", rows),
			"write its path with dots, such as rows: "+rows[0])
	case f.Format == schema.XML:
		checkXMLNames(n, rows)
	case n.Shape == document.Scalar:
		checkDotted(n, rows)
	}
}

// checkColumns checks the entries of a layout, whose common ones have been checked.
func checkColumns(f *schema.Feed, layout *schema.Feed, entries, common []*document.Node) {
	column := func(entry *document.Node) *schema.Column { return &layout.Columns[layout.ColumnIndex(entry.Key)] }
	for i, entry := range entries {
		c, from := column(entry), entry.Get("from")
		if c.Meta != "" {
			checkSourceHas(f, from, c.Meta)
		}
		if !c.InBody() {
			continue
		}
		written := from != nil && from.Shape == document.Scalar
		switch {
		case written && c.From[0] != "$" && strings.HasPrefix(from.Raw, "$"):
			reportUnknownMeta(f, from)
		case layout.Format == schema.XML:
			checkXMLNames(entry, c.From)
			checkPrefixes(f, entry, c.From)
		case layout.Format == schema.JSON && written:
			checkDotted(from, c.From)
		}
		checkIsLeaf(f, entry, c, layout.Rows, "rows")
		for _, earlier := range slices.Concat(common, entries[:i]) {
			if other := column(earlier); other.InBody() {
				checkIsLeaf(f, entry, c, other.From, fmt.Sprintf("%q", other.Name))
				checkIsLeaf(f, entry, other, c.From, fmt.Sprintf("%q", c.Name))
			}
		}
	}
}

func checkSourceHas(f *schema.Feed, from *document.Node, meta schema.Meta) {
	switch source := f.Source; {
	case meta == schema.MetaHeader && source.NATS == nil:
		from.Report("only NATS messages have headers, so "+from.Raw+" would always be NULL", "remove the column")
	case (meta == schema.MetaOperation || meta == schema.MetaChangeNo) && source.Table == nil:
		from.Report(fmt.Sprintf("only a captured table's changes have %s, so it would always be NULL", meta), "remove the column")
	}
}

func reportUnknownMeta(f *schema.Feed, from *document.Node) {
	known := []string{string(schema.MetaSubject), string(schema.MetaArrivedAt), string(schema.MetaOperation), string(schema.MetaChangeNo), string(schema.MetaHeader)}
	first, rest, _ := strings.Cut(from.Raw, ".")
	levels := schema.Path{from.Raw}
	if f.Format == schema.JSON {
		levels = strings.Split(from.Raw, ".")
	}
	remedy := "for a field of that name, write " + levels.AsList()
	if nearest, ok := problem.Nearest(first, known); ok {
		if nearest == string(schema.MetaHeader) {
			nearest += "." + cmp.Or(rest, "NAME")
		}
		remedy = fmt.Sprintf("did you mean %q? Or, %s", nearest, remedy)
	}
	from.Report(fmt.Sprintf("%q is nothing that comes with a message", from.Raw), remedy)
}

// checkDotted finds the syntax of other tools in a path into JSON.
func checkDotted(n *document.Node, path schema.Path) {
	literally := "if the message has that very name, write " + path.AsList()
	if level, found := path.Selector(); found {
		n.Report(fmt.Sprintf("%q picks by index or wildcard, which a path cannot", level),
			"name the array in rows, to get a row for each element; "+literally)
	} else if path[0] == "$" || strings.HasPrefix(path[0], "/") {
		plain := strings.ReplaceAll(strings.TrimLeft(n.Raw, "$./"), "/", ".")
		n.Report(fmt.Sprintf("%q is not a path of names joined by dots", n.Raw), "write "+cmp.Or(plain, "a.b")+"; "+literally)
	}
}

func checkXMLNames(n *document.Node, path schema.Path) {
	for _, level := range path {
		switch {
		case !xmlName.MatchString(level):
			n.Report(fmt.Sprintf("%q cannot be a name in XML", level), "write a path of names joined by dots, such as Line.Amount or Line.@id")
		case level == "@xmlns":
			n.Report("@xmlns declares a namespace, and has no value to read", "remove the column")
		}
	}
}

// checkPrefixes finds a path that leaves the rows path by a prefix alone. An element can follow only one of the two.
func checkPrefixes(f *schema.Feed, n *document.Node, path schema.Path) {
	rows := f.Rows
	level := path.Shared(rows)
	if level == len(rows) || level == len(path) {
		return
	}
	if own, theirs := path[level], rows[level]; strings.HasSuffix(own, ":"+theirs) || strings.HasSuffix(theirs, ":"+own) {
		n.Report(fmt.Sprintf("%q spells %q otherwise than rows", path, own), fmt.Sprintf("write %q in both", theirs))
	}
}

func checkNamespaces(n *document.Node) {
	if n == nil {
		return
	}
	prefixes := map[string]string{}
	for _, entry := range n.Children {
		if earlier, taken := prefixes[entry.Raw]; taken {
			entry.Report(fmt.Sprintf("%q and %q stand for one namespace, and only one would match", earlier, entry.Key), "keep one of the two")
		}
		prefixes[entry.Raw] = entry.Key
	}
}

// checkIsLeaf finds a path that goes on below a column's value. In XML, a value may have attributes.
func checkIsLeaf(f *schema.Feed, n *document.Node, c *schema.Column, path schema.Path, whose string) {
	depth := len(c.From)
	if len(path) <= depth || c.From.Shared(path) < depth || f.Format == schema.XML && strings.HasPrefix(path[depth], "@") {
		return
	}
	n.Report(fmt.Sprintf("%q takes %q as a value, but %s goes on into it", c.Name, c.From, whose), "no message can suit both, so correct one")
}

// checkFilterKeeps finds a filter that reads only other records' columns, which are NULL in this one.
func checkFilterKeeps(f *schema.Feed, n *document.Node, r schema.Record) {
	hasValue := func(column int) bool { return r.Layout.Columns[column].HasSource() }
	named := func(d schema.Deliverer) bool { return d.Record == r.Name }
	if f.Filter == nil || slices.ContainsFunc(f.Filter.Inputs(), hasValue) || !slices.ContainsFunc(f.Deliverers, named) {
		return
	}
	if keeps, _ := f.Filter.IsTrue(make(value.Row, len(f.Columns))); !keeps { // a failure makes a reject of each
		n.Report(fmt.Sprintf("the filter drops every message of the record %q, which lacks its columns", r.Name),
			fmt.Sprintf("start it with %s == %q ||", f.Columns[f.RecordType].Name, r.Name))
	}
}
