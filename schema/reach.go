package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// selector is what JSONPath, jq and XPath write to pick from an array.
	selector = regexp.MustCompile(`(^|\S)\[|^\*$`)
	xmlName  = regexp.MustCompile(`^@?([\pL_][\pL\pM\pN_.·-]*:)?[\pL_][\pL\pM\pN_.·-]*$`)
)

// Dotted reports whether a feed file can write the path as names joined by dots. Otherwise it takes a list.
func (p Path) Dotted() bool {
	odd := func(level string) bool { return strings.Contains(level, ".") || selector.MatchString(level) }
	return len(p) > 0 && !strings.HasPrefix(p[0], "$") && !strings.HasPrefix(p[0], "/") && !slices.ContainsFunc(p, odd)
}

// checkReach refuses what could never match a message, and so would load NULL or nothing without a word.
// It is for files alone: a stored definition must go on meaning what it meant.
func (p *parser) checkReach(root *node) {
	if len(p.problems) > 0 { // a column may be half read
		return
	}
	f := p.feed
	p.checkRows(root.get("rows"))
	p.checkMirrorIsWhole(root.get("shed"))
	p.checkNamespaces(root.get("format", string(XML), "namespaces"))
	p.checkColumns(f, root.get("columns").children, nil)
	for _, r := range f.Records {
		if own := root.get("records", r.Name, "columns"); own != nil {
			p.checkColumns(r.Layout, own.children, root.get("columns").children)
		}
		p.checkFilterKeeps(root.get("filter"), r)
	}
}

func (p *parser) checkRows(n *node) {
	switch rows := p.feed.Rows; {
	case n == nil:
	case n.shape == shapeList && rows.Dotted():
		p.report(n.line, fmt.Sprintf("rows as a list is the one path %q, and a feed has one repeated part", rows),
			"write its path with dots, such as rows: "+rows[0])
	case p.feed.Format == XML:
		p.checkXMLNames(n.line, rows)
	case n.shape == shapeScalar:
		p.checkDotted(n, rows)
	}
}

// checkColumns checks the entries of a layout, whose common ones have been checked.
func (p *parser) checkColumns(layout *Feed, entries, common []*node) {
	column := func(entry *node) *Column { return &layout.Columns[layout.ColumnIndex(entry.key)] }
	for i, entry := range entries {
		c, from := column(entry), entry.get("from")
		if c.Meta != "" {
			p.checkSourceHas(from, c.Meta)
		}
		if !c.InBody() {
			continue
		}
		written := from != nil && from.shape == shapeScalar
		switch {
		case written && c.From[0] != "$" && strings.HasPrefix(from.text, "$"):
			p.reportUnknownMeta(from)
		case layout.Format == XML:
			p.checkXMLNames(entry.line, c.From)
			p.checkPrefixes(entry.line, c.From)
		case layout.Format == JSON && written:
			p.checkDotted(from, c.From)
		}
		p.checkIsLeaf(entry.line, c, layout.Rows, "rows")
		for _, earlier := range slices.Concat(common, entries[:i]) {
			if other := column(earlier); other.InBody() {
				p.checkIsLeaf(entry.line, c, other.From, fmt.Sprintf("%q", other.Name))
				p.checkIsLeaf(entry.line, other, c.From, fmt.Sprintf("%q", c.Name))
			}
		}
	}
}

func (p *parser) checkSourceHas(from *node, meta Meta) {
	switch source := p.feed.Source; {
	case meta == MetaHeader && source.NATS == nil:
		p.report(from.line, "only NATS messages have headers, so "+from.text+" would always be NULL", "remove the column")
	case (meta == MetaOperation || meta == MetaChangeNo) && source.Table == nil:
		p.report(from.line, fmt.Sprintf("only a captured table's changes have %s, so it would always be NULL", meta), "remove the column")
	}
}

func (p *parser) reportUnknownMeta(from *node) {
	known := []string{string(MetaSubject), string(MetaArrivedAt), string(MetaOperation), string(MetaChangeNo), string(MetaHeader)}
	first, rest, _ := strings.Cut(from.text, ".")
	levels := Path{from.text}
	if p.feed.Format == JSON {
		levels = strings.Split(from.text, ".")
	}
	remedy := "for a field of that name, write " + levels.list()
	if nearest, ok := Nearest(first, known); ok {
		if nearest == string(MetaHeader) {
			nearest += "." + cmp.Or(rest, "NAME")
		}
		remedy = fmt.Sprintf("did you mean %q? Or, %s", nearest, remedy)
	}
	p.report(from.line, fmt.Sprintf("%q is nothing that comes with a message", from.text), remedy)
}

// checkDotted finds the syntax of other tools in a path into JSON.
func (p *parser) checkDotted(n *node, path Path) {
	literally := "if the message has that very name, write " + path.list()
	if i := slices.IndexFunc(path, selector.MatchString); i >= 0 {
		p.report(n.line, fmt.Sprintf("%q picks by index or wildcard, which a path cannot", path[i]),
			"name the array in rows, to get a row for each element; "+literally)
	} else if path[0] == "$" || strings.HasPrefix(path[0], "/") {
		plain := strings.ReplaceAll(strings.TrimLeft(n.text, "$./"), "/", ".")
		p.report(n.line, fmt.Sprintf("%q is not a path of names joined by dots", n.text), "write "+cmp.Or(plain, "a.b")+"; "+literally)
	}
}

func (p Path) list() string {
	quoted := make([]string, len(p))
	for i, level := range p {
		quoted[i] = strconv.Quote(level)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (p *parser) checkXMLNames(line int, path Path) {
	for _, level := range path {
		switch {
		case !xmlName.MatchString(level):
			p.report(line, fmt.Sprintf("%q cannot be a name in XML", level), "write a path of names joined by dots, such as Line.Amount or Line.@id")
		case level == "@xmlns":
			p.report(line, "@xmlns declares a namespace, and has no value to read", "remove the column")
		}
	}
}

// checkPrefixes finds a path that leaves the rows path by a prefix alone. An element can follow only one of the two.
func (p *parser) checkPrefixes(line int, path Path) {
	rows := p.feed.Rows
	level := path.Shared(rows)
	if level == len(rows) || level == len(path) {
		return
	}
	if own, theirs := path[level], rows[level]; strings.HasSuffix(own, ":"+theirs) || strings.HasSuffix(theirs, ":"+own) {
		p.report(line, fmt.Sprintf("%q spells %q otherwise than rows", path, own), fmt.Sprintf("write %q in both", theirs))
	}
}

func (p *parser) checkNamespaces(n *node) {
	if n == nil {
		return
	}
	prefixes := map[string]string{}
	for _, entry := range n.children {
		if earlier, taken := prefixes[entry.text]; taken {
			p.report(entry.line, fmt.Sprintf("%q and %q stand for one namespace, and only one would match", earlier, entry.key), "keep one of the two")
		}
		prefixes[entry.text] = entry.key
	}
}

// checkIsLeaf finds a path that goes on below a column's value. In XML, a value may have attributes.
func (p *parser) checkIsLeaf(line int, c *Column, path Path, whose string) {
	depth := len(c.From)
	if len(path) <= depth || c.From.Shared(path) < depth || p.feed.Format == XML && strings.HasPrefix(path[depth], "@") {
		return
	}
	p.report(line, fmt.Sprintf("%q takes %q as a value, but %s goes on into it", c.Name, c.From, whose), "no message can suit both, so correct one")
}

// checkFilterKeeps finds a filter that reads only other records' columns, which are NULL in this one.
func (p *parser) checkFilterKeeps(n *node, r Record) {
	f := p.feed
	hasValue := func(column int) bool { return r.Layout.Columns[column].hasSource() }
	named := func(d Deliverer) bool { return d.Record == r.Name }
	if f.Filter == nil || slices.ContainsFunc(f.Filter.inputs, hasValue) || !slices.ContainsFunc(f.Deliverers, named) {
		return
	}
	if keeps, _ := f.Filter.IsTrue(make(Row, len(f.Columns))); !keeps { // a failure makes a reject of each
		p.report(n.line, fmt.Sprintf("the filter drops every message of the record %q, which lacks its columns", r.Name),
			fmt.Sprintf("start it with %s == %q ||", f.Columns[f.RecordType].Name, r.Name))
	}
}
