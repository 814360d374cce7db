package schema

import (
	"fmt"
	"strings"
)

func (p *parser) aggregate(n *node, d *Deliverer) {
	table := nameSet{}
	p.claim(table, n.line, "period_start", "the start of the period")
	d.Aggregate = &Aggregate{
		Every: choice(p, p.need(n, "every", "hour"), Periods[:]...),
		By:    p.targetColumns(p.list(n.get("by")), d.Grain, table),
	}
	for _, entry := range p.entries(p.need(n, "measures", "{sales: count}"), "units: sum(qty)") {
		p.columnName(entry, "measure", maxTableNameBytes)
		p.claim(table, entry.line, entry.key, "a measure")
		d.Aggregate.Measures = append(d.Aggregate.Measures, p.measure(entry, d.Grain))
	}
}

func (p *parser) measure(n *node, grain Grain) Measure {
	m := Measure{Name: n.key}
	text, ok := p.text(n)
	if !ok {
		return m
	}
	part := func(text string) *node {
		return &node{shape: shapeScalar, key: "measure " + n.key, line: n.line, text: strings.TrimSpace(text)}
	}
	function, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(rest, ")")
	switch m.Function = choice(p, part(function), Count, Messages, Sum, Min, Max, Avg); {
	case m.Function == "":
	case m.Function == Count || m.Function == Messages:
		if opened {
			p.report(n.line, fmt.Sprintf("%s takes no column", m.Function), fmt.Sprintf("write %s alone", m.Function))
		}
	case !closed:
		p.report(n.line, fmt.Sprintf("%s needs a column", m.Function), fmt.Sprintf("write %s(column)", m.Function))
	default:
		if i := p.columnIndex(part(argument), grain); i >= 0 {
			m.Of = p.feed.Columns[i]
		}
	}
	switch t := m.Of.Type; {
	case !t.known():
	case (m.Function == Sum || m.Function == Avg) && !t.exact() && t.Kind != Float:
		p.report(n.line, fmt.Sprintf("%s needs a number, but %q is %s", m.Function, m.Of.Name, t), "name a numeric column")
	case t.Kind == Bool:
		p.report(n.line, fmt.Sprintf("%s does not apply to the bool %q", m.Function, m.Of.Name), "group by it, or compute an int from it with expr")
	}
	return m
}
