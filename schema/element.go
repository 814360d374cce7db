package schema

import (
	"slices"
	"strconv"
)

// metaElement is the source of an element column. No feed file can name it.
const metaElement Meta = "$element"

// elementColumn names the column that numbers the elements of one level of Feed.Rows within their message, from 1.
// With rows: orders.lines, it tells the lines of two orders apart, so that an aggregate counts each order's total once.
func elementColumn(level int) string { return "bg_element_" + strconv.Itoa(level) }

// IsElement reports whether the column numbers the elements of the level that its From leads to.
func (c Column) IsElement() bool { return c.Meta == metaElement }

// Level says what a column's value belongs to: 0 is the message, and n an element of the nth name in Rows.
func (f *Feed) Level(c Column) int {
	if !c.PerLine {
		return 0
	}
	p := parser{feed: f}
	return p.depth(c)
}

// elementColumns numbers each level between the message and its lines that has a number to sum. That does not depend
// on the deliverers, so that an aggregate added later finds the column in buckets already staged.
func (p *parser) elementColumns() {
	f := p.feed
	for level := 1; level < len(f.Rows); level++ {
		summable := func(c Column) bool { return f.Level(c) == level && (c.Type.exact() || c.Type.Kind == Float) }
		if !slices.ContainsFunc(f.Columns, summable) {
			continue
		}
		c := Column{Name: elementColumn(level), Type: Type{Kind: Int}, From: f.Rows[:level], Meta: metaElement, PerLine: true}
		f.Columns = append(f.Columns, c)
		for _, r := range f.Records {
			r.Layout.Columns = append(r.Layout.Columns, c)
		}
	}
}
