package schema

import (
	"cmp"
	"slices"
	"strings"
)

const maxPriority = 1000

var delivererKeys = []string{"kind", "priority", "grain", "record", "description"}

// delivererKinds has, for each kind, its own keys and how to read them.
var delivererKinds = map[DelivererKind]struct {
	keys []string
	read func(p *parser, n *node, d *Deliverer)
}{
	KindSQL:       {[]string{"setup", "sql", "undo"}, (*parser).sqlDeliverer},
	KindFact:      {factKeys, (*parser).fact},
	KindDimension: {dimensionKeys, (*parser).dimensionDeliverer},
	KindAggregate: {[]string{"every", "by", "measures"}, (*parser).aggregate},
	KindRealtime:  {[]string{"columns", "stages"}, (*parser).realtime},
	KindExport:    {[]string{"path", "format", "columns"}, (*parser).export},
	KindPublish:   {[]string{"nats", "mq", "columns"}, (*parser).publish},
}

func (p *parser) deliverers(n *node) []Deliverer {
	var deliverers []Deliverer
	for _, entry := range p.entries(n, "fact_sales: {kind: fact}") {
		p.tableName(entry, "deliverer")
		if p.is(entry, shapeMapping, "write at least {kind: fact}") {
			deliverers = append(deliverers, p.deliverer(entry))
		}
	}
	return deliverers
}

func (p *parser) deliverer(n *node) Deliverer {
	d := Deliverer{Name: n.key, Priority: max(1, p.number(n.get("priority"), 1, maxPriority))}
	d.Grain = cmp.Or(choice(p, n.get("grain"), GrainLine, GrainMessage), GrainLine)
	if description := n.get("description"); p.is(description, shapeScalar, putInQuotes) {
		d.Description = strings.TrimSpace(description.text)
		if strings.ContainsRune(d.Description, 0) {
			p.report(description.line, "the description holds a NUL", "remove it")
		}
	}
	d.Record = p.delivererRecord(n.get("record"))
	p.record = d.Record
	d.Kind = choice(p, p.need(n, "kind", "fact"), namesOf(delivererKinds)...)
	if kind, ok := delivererKinds[d.Kind]; ok {
		p.mapping(n, slices.Concat(delivererKeys, kind.keys)...)
		kind.read(p, n, &d)
	}
	return d
}

// targetColumns finds the columns that items name, and claims their names in the table they go to.
func (p *parser) targetColumns(items []*node, grain Grain, table nameSet) []Column {
	var columns []Column
	for _, item := range items {
		if i := p.columnIndex(item, grain); i >= 0 {
			p.claim(table, item.line, item.text, "an entry of "+item.key)
			columns = append(columns, p.feed.Columns[i])
		}
	}
	return columns
}
