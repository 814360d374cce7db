package feedfile

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/value"
)

// Aggregate has the feed keys of a deliverer whose table has a row for each period and group.
var Aggregate = DelivererKind{
	Name: schema.KindAggregate,
	Keys: []Key{
		{
			Name: "every", Required: true, Help: "The period of a row, in the feed's timezone.",
			Value: `{"enum": ["minute", "hour", "day", "month"]}`,
		},
		{Name: "by", Help: "Columns to group by.", Value: Texts},
		{
			Name: "measures", Required: true,
			Help: "Each is a column of the table. count counts rows, and messages those with a row in the group.",
			Value: `{
			"type": "object",
			"minProperties": 1,
			"additionalProperties": {
				"type": "string",
				"pattern": "^(count|messages|(sum|min|max|avg)\\s*\\(.+\\))$",
				"examples": ["count", "messages", "sum(amount)", "min(amount)", "max(amount)", "avg(amount)"]
			}
		}`,
		},
	},
	Read: readAggregate,
}

func readAggregate(scope *Scope, n *document.Node, d *schema.Deliverer) {
	table := Names{}
	table.Claim(n, "period_start", "the start of the period")
	d.Aggregate = &schema.Aggregate{
		Every: document.Choice(n.Need("every", "hour"), schema.Periods[:]...),
		By:    scope.Columns(n.Get("by").List(), table),
	}
	for _, entry := range n.Need("measures", "{sales: count}").Entries("units: sum(qty)") {
		checkColumnName(entry, "measure", maxTableNameBytes)
		table.Claim(entry, entry.Key, "a measure")
		d.Aggregate.Measures = append(d.Aggregate.Measures, readMeasure(scope, entry))
	}
}

func readMeasure(scope *Scope, n *document.Node) schema.Measure {
	m := schema.Measure{Name: n.Key}
	text, ok := n.Text()
	if !ok {
		return m
	}
	part := func(text string) *document.Node {
		return n.Derive("measure "+n.Key, strings.TrimSpace(text))
	}
	function, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(rest, ")")
	m.Function = document.Choice(part(function), schema.Count, schema.Messages, schema.Sum, schema.Min, schema.Max, schema.Avg)
	switch {
	case m.Function == "":
	case m.Function == schema.Count || m.Function == schema.Messages:
		if opened {
			n.Report(fmt.Sprintf("%s takes no column", m.Function), fmt.Sprintf("write %s alone", m.Function))
		}
	case !closed:
		n.Report(fmt.Sprintf("%s needs a column", m.Function), fmt.Sprintf("write %s(column)", m.Function))
	default:
		if i := scope.ColumnIndex(part(argument)); i >= 0 {
			m.Of = scope.Feed.Columns[i]
		}
	}
	switch t := m.Of.Type; {
	case !t.IsKnown():
	case (m.Function == schema.Sum || m.Function == schema.Avg) && !t.IsExact() && t.Kind != value.Float:
		n.Report(fmt.Sprintf("%s needs a number, but %q is %s", m.Function, m.Of.Name, t), "name a numeric column")
	case t.Kind == value.Bool:
		n.Report(fmt.Sprintf("%s does not apply to the bool %q", m.Function, m.Of.Name),
			"group by it, or compute an int from it with expr")
	}
	return m
}
