package schema

import (
	"slices"
	"strings"
)

func (p *parser) fact(n *node, d *Deliverer) {
	d.Fact = &Fact{Partition: choice(p, n.get("partition"), Day, Hour)}
	table, items := nameSet{}, p.list(n.get("columns"))
	if p.feed.EventTime >= 0 {
		eventTime := p.feed.Columns[p.feed.EventTime].Name
		p.claim(table, n.line, eventTime, "the event time")
		items = slices.DeleteFunc(slices.Clone(items), func(item *node) bool { return item.text == eventTime })
	}
	d.Fact.Columns = p.targetColumns(items, d.Grain, table)
	for _, entry := range p.entries(n.get("dimensions"), "dim_store: {key: [store]}") {
		p.tableName(entry, "dimension")
		if p.mapping(entry, "key", "attributes") {
			dimension := p.dimension(entry, d.Grain)
			p.claim(table, entry.line, dimension.Surrogate, "the surrogate key of "+entry.key)
			d.Fact.Dimensions = append(d.Fact.Dimensions, dimension)
		}
	}
}

func (p *parser) dimension(n *node, grain Grain) Dimension {
	d := Dimension{Name: n.key, Surrogate: strings.TrimPrefix(n.key, "dim_") + "_key"}
	if strings.HasPrefix(n.key, "dim_") {
		p.columnName(&node{key: d.Surrogate, line: n.line}, "surrogate key", maxColumnNameBytes)
	}
	table := nameSet{}
	p.claim(table, n.line, d.Surrogate, "the surrogate key of "+d.Name)
	d.Key = p.targetColumns(p.filledList(p.need(n, "key", "[store]")), grain, table)
	d.Attributes = p.targetColumns(p.list(n.get("attributes")), grain, table)
	return d
}
