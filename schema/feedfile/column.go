package feedfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/expr"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/schema/value"
)

// elementColumn names the column that numbers the elements of one level of Feed.Rows within their message, from 1.
// With rows: orders.lines, it tells the lines of two orders apart, so that an aggregate counts each order's total once.
func elementColumn(level int) string { return "bg_element_" + strconv.Itoa(level) }

// addElementColumns numbers each level between the message and its lines that has a number to sum. That does not depend
// on the deliverers, so that an aggregate added later finds the column in buckets already staged.
func addElementColumns(f *schema.Feed) {
	for level := 1; level < len(f.Rows); level++ {
		summable := func(c schema.Column) bool {
			return f.Level(c) == level && (c.Type.IsExact() || c.Type.Kind == value.Float)
		}
		if !slices.ContainsFunc(f.Columns, summable) {
			continue
		}
		c := schema.Column{Name: elementColumn(level), Type: value.Type{Kind: value.Int}, From: f.Rows[:level], Meta: schema.MetaElement, PerLine: true}
		f.Columns = append(f.Columns, c)
		for _, r := range f.Records {
			r.Layout.Columns = append(r.Layout.Columns, c)
		}
	}
}

var typeSyntax = regexp.MustCompile(`^(\w+)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?$`)

func (r *reader) columns(n *document.Node) {
	entries := n.Entries("id: bigint")
	if len(entries) > schema.MaxColumns {
		n.Report(fmt.Sprintf("%d columns are more than the limit of %d", len(entries), schema.MaxColumns),
			"leave some out")
	}
	names := Names{}
	for _, entry := range entries {
		checkColumnName(entry, "column", maxColumnNameBytes)
		names.Claim(entry, entry.Key, "a column")
		r.feed.Columns = append(r.feed.Columns, r.column(entry))
	}
	for i, entry := range entries {
		readExpression(r.feed, entry.Get("expr"), &r.feed.Columns[i])
	}
	orderComputed(r.feed, func(column int) *document.Node { return entries[column] })
}

func (r *reader) column(n *document.Node) schema.Column {
	c := schema.Column{Name: n.Key}
	if n.Shape != document.Mapping {
		c.Type = readType(n)
		r.from(n, &c)
		return c
	}
	n.HasOnly("type", "from", "required", "expr", "round", "format")
	c.Type = readType(n.Need("type", "text(40)"))
	c.Required = n.Get("required").Flag()
	c.Round = document.Choice(n.Get("round"), value.HalfUp, value.HalfEven, value.Down)
	refuse := func(key, reason string) {
		if child := n.Get(key); child != nil && c.Type.IsKnown() {
			child.Report(fmt.Sprintf("%s does not apply to %q, which is %s", key, c.Name, reason), "remove it")
		}
	}
	if !c.Type.IsExact() {
		refuse("round", c.Type.String())
	}
	if n.Get("expr") != nil {
		refuse("from", "computed by expr")
		refuse("format", "computed by expr")
		return c
	}
	c.Format = readValueFormat(r.feed, n.Get("format"), c.Type)
	r.from(n, &c)
	return c
}

func readType(n *document.Node) value.Type {
	text, ok := n.Text()
	if !ok {
		return value.Type{}
	}
	kinds, parts := value.KindNames(), typeSyntax.FindStringSubmatch(text)
	if parts == nil || !slices.Contains(kinds, parts[1]) {
		name, _, _ := strings.Cut(text, "(")
		remedy := "use one of: text(n), int, bigint, decimal(p,s), float, bool, date, timestamp"
		if nearest, ok := problem.Nearest(name, kinds); ok && nearest != name {
			remedy = fmt.Sprintf("did you mean %q?", nearest)
		}
		n.Report(fmt.Sprintf("unknown type %q", text), remedy)
		return value.Type{}
	}
	t := value.Type{Kind: value.Text + value.Kind(slices.Index(kinds, parts[1]))}
	first, _ := strconv.Atoi(parts[2]) // absent is 0 and overlong is huge: both are refused below
	second, _ := strconv.Atoi(parts[3])
	remedy := "write " + parts[1] + " alone"
	switch t.Kind {
	case value.Text:
		t.Length = first
		ok = first >= 1 && first <= value.MaxTextLength && parts[3] == ""
		remedy = fmt.Sprintf("write text(n), with n from 1 to %d characters", value.MaxTextLength)
	case value.Decimal:
		t.Precision, t.Scale = first, second
		ok = first >= 1 && first <= value.MaxPrecision && parts[3] != "" && second <= first
		remedy = fmt.Sprintf("write decimal(p,s), with p from 1 to %d digits, s of them after the point", value.MaxPrecision)
	default:
		ok = parts[2] == ""
	}
	if !ok {
		n.Report(fmt.Sprintf("type %q has the wrong sizes", text), remedy)
		return value.Type{}
	}
	return t
}

func readExpression(f *schema.Feed, n *document.Node, c *schema.Column) {
	text, ok := n.Text()
	if !ok {
		return
	}
	compiled, mistakes := expr.Compile(text, exprFields(f), c.Type)
	for _, m := range mistakes {
		n.Report(fmt.Sprintf("expr of %q: %s", c.Name, m.Text), m.Remedy)
	}
	c.Expr = compiled
}

// orderComputed lists the computed columns, each after those it reads.
func orderComputed(f *schema.Feed, entry func(column int) *document.Node) {
	var visit func(i int, trail []int)
	visit = func(i int, trail []int) {
		c := &f.Columns[i]
		if c.Expr == nil || slices.Contains(f.Computed, i) {
			return
		}
		if start := slices.Index(trail, i); start >= 0 {
			var names strings.Builder
			for _, j := range trail[start:] {
				fmt.Fprintf(&names, "%q reads ", f.Columns[j].Name)
			}
			entry(i).Get("expr").Report(fmt.Sprintf("expr goes in a circle: %s%q", &names, c.Name),
				"read one of them from the message")
			c.Expr = nil
			return
		}
		for _, input := range c.Expr.Inputs() {
			visit(input, append(trail, i))
			c.InputDepth = max(c.InputDepth, f.Depth(f.Columns[input]))
		}
		f.Computed = append(f.Computed, i)
	}
	for i := range f.Columns {
		visit(i, nil)
	}
}

// exprFields is what an expression over the feed's rows can read.
func exprFields(f *schema.Feed) []expr.Field {
	fields := make([]expr.Field, len(f.Columns))
	for i, c := range f.Columns {
		fields[i] = expr.Field{Name: c.Name, Type: c.Type}
	}
	return fields
}

// from reads where the value of a column comes from, unless it is computed.
func (r *reader) from(column *document.Node, c *schema.Column) {
	c.From = schema.Path{c.Name}
	from := column.Get("from")
	if from != nil && from.Shape == document.Scalar {
		switch name, isHeader := strings.CutPrefix(from.Raw, string(schema.MetaHeader)+"."); {
		case isHeader && name != "":
			c.Meta, c.From = schema.MetaHeader, schema.Path{string(schema.MetaHeader), name}
		case from.Raw == string(schema.MetaSubject) || from.Raw == string(schema.MetaArrivedAt):
			c.Meta, c.From = schema.Meta(from.Raw), schema.Path{from.Raw}
		case from.Raw == string(schema.MetaOperation) || from.Raw == string(schema.MetaChangeNo):
			c.Meta, c.From = schema.Meta(from.Raw), schema.Path{from.Raw}
			checkChangeColumn(from, c)
		}
	}
	if c.Meta == schema.MetaArrivedAt && c.Type.IsKnown() && (c.Type.Kind != value.Timestamp || c.Format != "") {
		from.Report(fmt.Sprintf("%s is a timestamp already", c.Meta), "give the column that type, and no format")
	}
	if r.format != nil && c.Meta == "" {
		r.format.ReadFrom(column, c, r.lastSpan)
		r.lastSpan = c.Span
	}
}

// checkChangeColumn requires a type that takes every value of $operation or $change_no.
func checkChangeColumn(from *document.Node, c *schema.Column) {
	want := value.Type{Kind: value.BigInt}
	if c.Meta == schema.MetaOperation {
		want = value.Type{Kind: value.Text, Length: len("insert")}
	}
	if c.Type.IsKnown() && (c.Type.Kind != want.Kind || c.Type.Length < want.Length) {
		from.Report(fmt.Sprintf("%s does not fit %s", c.Meta, c.Type), "give the column the type "+want.String())
	}
}

// readValueFormat reads a column's format, which must suit its type.
func readValueFormat(f *schema.Feed, n *document.Node, t value.Type) schema.ValueFormat {
	text, ok := n.Text()
	if !ok || !t.IsKnown() {
		return ""
	}
	if (t.Kind == value.Timestamp || t.Kind == value.Date) && (strings.Contains(text, "%") || t.Kind == value.Date) {
		if err := convert.CheckPattern(text); err != nil {
			n.Report(fmt.Sprintf("the pattern %q %v", text, err), `write one such as "%d/%m/%Y %H:%M"`)
		}
		return schema.ValueFormat(text)
	}
	known := convert.Formats(t)
	if known == nil {
		n.Report(fmt.Sprintf("format does not apply to a %s", t), "remove it")
		return ""
	}
	format := document.Choice(n, known...)
	if format == schema.Packed && (f.Format.RecordLength == 0 || f.Format.Encoding.IsUTF16()) {
		n.Report("packed bytes may look like line ends, so they need records of a fixed length",
			"use format: {fixed: {record_length: N}}")
	}
	return format
}
