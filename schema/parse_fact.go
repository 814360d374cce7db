package schema

import "slices"

func (p *parser) fact(n *node, d *Deliverer) {
	d.Fact = &Fact{}
	table, items := nameSet{}, p.list(n.get("columns"))
	if p.feed.EventTime >= 0 {
		eventTime := p.feed.Columns[p.feed.EventTime].Name
		p.claim(table, n.line, eventTime, "the event time")
		items = slices.DeleteFunc(slices.Clone(items), func(item *node) bool { return item.text == eventTime })
	}
	d.Fact.Columns = p.targetColumns(items, d.Grain, table)
	d.Fact.Dimensions = p.factDimensions(n.get("dimensions"), d.Grain, table)
	p.factStorage(n, d.Fact)
}
