package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Record is one type of message in a feed that has several.
type Record struct {
	Name string // what the feed's RecordType column holds
	// Layout says how to read such a message. It has the feed's columns in their places, and those that the
	// record lacks have no source.
	Layout *Feed
}

// TypeLayout is a layout that reads no more of a message than its record type.
func (f *Feed) TypeLayout() *Feed { return f.PartialLayout(f.RecordType) }

// PartialLayout is a layout that reads no more of a message than some columns need, and filters nothing.
func (f *Feed) PartialLayout(columns ...int) *Feed {
	needed := make([]bool, len(f.Columns))
	for _, column := range columns {
		needed[column] = true
	}
	layout := f.layout()
	layout.Computed, layout.Filter, layout.Partial = nil, nil, true
	for _, i := range slices.Backward(f.Computed) {
		if needed[i] {
			layout.Computed = slices.Insert(layout.Computed, 0, i)
			for _, input := range f.Columns[i].Expr.inputs {
				needed[input] = true
			}
		}
	}
	for i, c := range f.Columns {
		if !needed[i] {
			layout.Columns[i] = c.absent()
		}
	}
	return layout
}

// layout copies the part of a feed that says how to read a message.
func (f *Feed) layout() *Feed {
	layout := *f
	layout.Columns, layout.Computed = slices.Clone(f.Columns), slices.Clone(f.Computed)
	layout.Records, layout.Deliverers = nil, nil
	return &layout
}

func (c Column) absent() Column { return Column{Name: c.Name, Type: c.Type, PerLine: c.PerLine} }

func (c Column) hasSource() bool { return len(c.From) > 0 || c.Expr != nil }

// records reads the record types, and adds their columns to the common ones.
func (p *parser) records(root *node) {
	f := p.feed
	f.RecordType = -1
	if root.get("record_type") == nil && root.get("records") == nil {
		return
	}
	typeName := p.need(root, "record_type", "kind")
	if f.RecordType = p.columnIndex(typeName, GrainMessage); f.RecordType >= 0 {
		c := &f.Columns[f.RecordType]
		c.Required = true
		if c.Type.Kind != Text && c.Type.known() {
			p.report(typeName.line, fmt.Sprintf("the record type %q is %s", c.Name, c.Type), "make it text; a number is then read as written")
		}
	}
	position := p.position
	common, names := len(f.Columns), nameSet{}
	for _, c := range f.Columns {
		names[fold(c.Name)] = fmt.Sprintf("%q, a column of every record", c.Name)
	}
	records := p.need(root, "records", "{sale: {columns: {quantity: int}}}")
	for _, n := range p.entries(records, "sale: {columns: {quantity: int}}") {
		if f.RecordType >= 0 && f.Columns[f.RecordType].Type.Kind == Text {
			if _, err := parseText([]byte(n.key), f.Columns[f.RecordType].Type.Length); err != nil || n.key == "" {
				p.report(n.line, fmt.Sprintf("%q is no value for the record type %q", n.key, typeName.text), "name the record as messages do, or widen that column")
			}
		}
		p.position = position
		f.Records = append(f.Records, Record{Name: n.key, Layout: p.recordLayout(n, common, names)})
	}
	if common <= MaxColumns && len(f.Columns) > MaxColumns {
		p.report(records.line, fmt.Sprintf("%d columns in all are more than the limit of %d", len(f.Columns), MaxColumns), "leave some out")
	}
}

func (p *parser) recordLayout(n *node, common int, names nameSet) *Feed {
	f, layout := p.feed, p.feed.layout()
	for i := common; i < len(layout.Columns); i++ {
		layout.Columns[i] = layout.Columns[i].absent()
	}
	if n.shape == shapeScalar && n.text == "" || !p.mapping(n, "columns") {
		return layout
	}
	entries := map[int]*node{}
	for _, entry := range p.entries(n.get("columns"), "id: bigint") {
		c, i := p.column(entry), layout.ColumnIndex(entry.key)
		if i < common {
			p.columnName(entry, "column", maxColumnNameBytes)
			p.claim(names, entry.line, entry.key, "a column of "+n.key)
			i, layout.Columns = len(layout.Columns), append(layout.Columns, c)
		}
		layout.Columns[i], entries[i] = c, entry
	}
	own := parser{feed: layout}
	for i, entry := range entries {
		own.expression(entry.get("expr"), &layout.Columns[i])
	}
	own.orderComputed(func(column int) *node { return entries[column] })
	p.problems = append(p.problems, own.problems...)

	for i, c := range layout.Columns {
		entry := entries[i]
		if entry == nil {
			continue
		}
		if c.Expr != nil {
			for _, input := range c.Expr.inputs {
				if input >= common && entries[input] == nil {
					p.report(entry.line, fmt.Sprintf("expr of %q reads %q, which %s does not have", c.Name, layout.Columns[input].Name, n.key),
						"add that column to the record")
				}
			}
		}
		switch {
		case i == len(f.Columns):
			c.Required = false
			f.Columns = append(f.Columns, c)
		case c.Type != f.Columns[i].Type:
			p.report(entry.line, fmt.Sprintf("%q is %s here, but %s in an earlier record", c.Name, c.Type, f.Columns[i].Type),
				"give both one type, or two names")
		case p.depth(c) != p.depth(f.Columns[i]):
			p.report(entry.line, fmt.Sprintf("%q lies at another level of rows than in an earlier record", c.Name), "give them two names")
		}
	}
	return layout
}

// completeRecords gives each layout what was settled after it was read.
func (p *parser) completeRecords() {
	f := p.feed
	for _, r := range f.Records {
		for i, c := range f.Columns {
			if i == len(r.Layout.Columns) {
				r.Layout.Columns = append(r.Layout.Columns, c.absent())
			}
			own := &r.Layout.Columns[i]
			own.PerLine, own.Required = c.PerLine, own.Required || c.Required
		}
		r.Layout.EventTime = f.EventTime
	}
}

func (f *Feed) recordNames() []string {
	names := make([]string, len(f.Records))
	for i, r := range f.Records {
		names[i] = r.Name
	}
	return names
}

func (p *parser) delivererRecord(n *node) string {
	if n != nil && len(p.feed.Records) == 0 {
		p.report(n.line, "the feed has no records", "remove record, or add record_type and records")
		return ""
	}
	return choice(p, n, p.feed.recordNames()...)
}

// checkRecordHas reports a column that some of the rows in question lack.
func (p *parser) checkRecordHas(n *node, column int) {
	var having []string
	for _, r := range p.feed.Records {
		if column < len(r.Layout.Columns) && r.Layout.Columns[column].hasSource() {
			having = append(having, r.Name)
		}
	}
	if len(having) > 0 && len(having) < len(p.feed.Records) && !slices.Contains(having, p.record) {
		p.report(n.line, fmt.Sprintf("%s names %q, which is a column only of %s", n.key, n.text, strings.Join(having, ", ")),
			"use a column that every record has, or give the deliverer record: "+having[0])
	}
}
