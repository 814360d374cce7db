package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits on what a feed file declares.
const (
	MaxColumns    = 1000       // leaves room for our own under PostgreSQL's 1,600 and Db2's 1,012
	MaxPrecision  = 38         // digits of a decimal
	MaxTextLength = 10_485_760 // characters; PostgreSQL's longest varchar
)

var typeSyntax = regexp.MustCompile(`^(\w+)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?$`)

func (p *parser) columns(n *node) {
	entries := p.entries(n, "id: bigint")
	if len(entries) > MaxColumns {
		p.report(n.line, fmt.Sprintf("%d columns are more than the limit of %d", len(entries), MaxColumns), "leave some out")
	}
	names := nameSet{}
	for _, entry := range entries {
		p.columnName(entry, "column", maxColumnNameBytes)
		p.claim(names, entry.line, entry.key, "a column")
		p.feed.Columns = append(p.feed.Columns, p.column(entry))
	}
	for i, entry := range entries {
		p.expression(entry.get("expr"), &p.feed.Columns[i])
	}
	p.orderComputed(func(column int) *node { return entries[column] })
}

func (p *parser) column(n *node) Column {
	c := Column{Name: n.key}
	if n.shape != shapeMapping {
		c.Type = p.columnType(n)
		p.from(n, &c)
		return c
	}
	p.mapping(n, "type", "from", "required", "expr", "round", "format")
	c.Type = p.columnType(p.need(n, "type", "text(40)"))
	c.Required = p.flag(n.get("required"))
	c.round = choice(p, n.get("round"), halfUp, halfEven, down)
	refuse := func(key, reason string) {
		if child := n.get(key); child != nil && c.Type.known() {
			p.report(child.line, fmt.Sprintf("%s does not apply to %q, which is %s", key, c.Name, reason), "remove it")
		}
	}
	if !c.Type.exact() {
		refuse("round", c.Type.String())
	}
	if n.get("expr") != nil {
		refuse("from", "computed by expr")
		refuse("format", "computed by expr")
		return c
	}
	c.Format = p.valueFormat(n.get("format"), c.Type)
	p.from(n, &c)
	return c
}

func (p *parser) columnType(n *node) Type {
	text, ok := p.text(n)
	if !ok {
		return Type{}
	}
	parts := typeSyntax.FindStringSubmatch(text)
	if parts == nil || !slices.Contains(kindNames[:], parts[1]) {
		name, _, _ := strings.Cut(text, "(")
		remedy := "use one of: text(n), int, bigint, decimal(p,s), float, bool, date, timestamp"
		if nearest, ok := Nearest(name, kindNames[Text:]); ok && nearest != name {
			remedy = fmt.Sprintf("did you mean %q?", nearest)
		}
		p.report(n.line, fmt.Sprintf("unknown type %q", text), remedy)
		return Type{}
	}
	t := Type{Kind: Kind(slices.Index(kindNames[:], parts[1]))}
	first, _ := strconv.Atoi(parts[2]) // absent is 0 and overlong is huge: both are refused below
	second, _ := strconv.Atoi(parts[3])
	remedy := "write " + parts[1] + " alone"
	switch t.Kind {
	case Text:
		t.Length = first
		ok = first >= 1 && first <= MaxTextLength && parts[3] == ""
		remedy = fmt.Sprintf("write text(n), with n from 1 to %d characters", MaxTextLength)
	case Decimal:
		t.Precision, t.Scale = first, second
		ok = first >= 1 && first <= MaxPrecision && parts[3] != "" && second <= first
		remedy = fmt.Sprintf("write decimal(p,s), with p from 1 to %d digits, s of them after the point", MaxPrecision)
	default:
		ok = parts[2] == ""
	}
	if !ok {
		p.report(n.line, fmt.Sprintf("type %q has the wrong sizes", text), remedy)
		return Type{}
	}
	return t
}

func (p *parser) expression(n *node, c *Column) {
	text, ok := p.text(n)
	if !ok {
		return
	}
	expr, mistakes := compileExpr(text, p.feed.Columns, c.Type)
	for _, m := range mistakes {
		p.report(n.line, fmt.Sprintf("expr of %q: %s", c.Name, m.Text), m.Remedy)
	}
	c.Expr = expr
}

// orderComputed lists the computed columns, each after those it reads.
func (p *parser) orderComputed(entry func(column int) *node) {
	f := p.feed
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
			p.report(entry(i).get("expr").line, fmt.Sprintf("expr goes in a circle: %s%q", &names, c.Name), "read one of them from the message")
			c.Expr = nil
			return
		}
		expr := c.Expr
		for _, input := range expr.inputs {
			visit(input, append(trail, i))
			expr.depth = max(expr.depth, p.depth(f.Columns[input]))
		}
		f.Computed = append(f.Computed, i)
	}
	for i := range f.Columns {
		visit(i, nil)
	}
}

// depth is how many levels of Feed.Rows lie above a column's value, or above the deepest of its inputs.
func (p *parser) depth(c Column) int {
	if c.Expr != nil {
		return c.Expr.depth
	}
	return c.From.Shared(p.feed.Rows)
}

// columnIndex finds the column that n names, or returns -1.
func (p *parser) columnIndex(n *node, grain Grain) int {
	name, ok := p.text(n)
	if !ok || len(p.feed.Columns) == 0 {
		return -1
	}
	i := p.feed.ColumnIndex(name)
	if i < 0 {
		p.report(n.line, fmt.Sprintf("%s names %q, which is not a column", n.key, name), suggest(name, columnNames(p.feed.Columns)))
		return -1
	}
	p.checkRecordHas(n, i)
	switch depth := p.depth(p.feed.Columns[i]); {
	case grain != GrainMessage || depth == 0:
	case depth < len(p.feed.Rows):
		p.envelope = max(p.envelope, depth)
	default:
		p.report(n.line, fmt.Sprintf("%s needs one value for each message, but %q has one for each line", n.key, name),
			fmt.Sprintf("use a column outside %q", p.feed.Rows))
	}
	return i
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
