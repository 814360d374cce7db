package aggregate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/schema/value"
)

// spec is the keys of an aggregate, whose table has a row for each period and group.
type spec struct {
	Every    schema.Period
	By       []schema.Column
	Measures []measure
}

// Reads implements schema.DelivererSpec.
func (s *spec) Reads() []schema.Column {
	columns := slices.Clone(s.By)
	for _, m := range s.Measures {
		columns = append(columns, m.Of)
	}
	return columns
}

// function is how a measure sums up its group.
type function string

// The functions of a measure.
const (
	fnCount    function = "count"
	fnMessages function = "messages"
	fnSum      function = "sum"
	fnMin      function = "min"
	fnMax      function = "max"
	fnAvg      function = "avg"
)

// measure is one computed column of an aggregate.
type measure struct {
	Name     string
	Function function
	Of       schema.Column // zero for count and messages
}

var keys = feedfile.DelivererKind{
	Name: "aggregate",
	Keys: []feedfile.Key{
		{
			Name: "every", Required: true, Help: "The period of a row, in the feed's timezone.",
			Value: `{"enum": ["minute", "hour", "day", "week", "month"]}`,
		},
		{Name: "by", Help: "Columns to group by.", Value: feedfile.Texts},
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
	Read: readKeys,
}

func readKeys(scope *feedfile.Scope, n *document.Node, d *schema.Deliverer) {
	table := feedfile.Names{}
	table.Claim(n, periodStartColumn, "the start of the period")
	spec := &spec{
		Every: scope.Period(n.Need("every", "hour")),
		By:    scope.Columns(n.Get("by").List(), table),
	}
	for _, entry := range n.Need("measures", "{sales: count}").Entries("units: sum(qty)") {
		feedfile.CheckColumnName(entry, "measure")
		table.Claim(entry, entry.Key, "a measure")
		spec.Measures = append(spec.Measures, readMeasure(scope, entry))
	}
	d.Spec = spec
}

func readMeasure(scope *feedfile.Scope, n *document.Node) measure {
	m := measure{Name: n.Key}
	text, ok := n.Text()
	if !ok {
		return m
	}
	part := func(text string) *document.Node {
		return n.Derive("measure "+n.Key, strings.TrimSpace(text))
	}
	function, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(rest, ")")
	m.Function = document.Choice(part(function), fnCount, fnMessages, fnSum, fnMin, fnMax, fnAvg)
	switch {
	case m.Function == "":
	case m.Function == fnCount || m.Function == fnMessages:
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
	case (m.Function == fnSum || m.Function == fnAvg) && !t.IsExact() && t.Kind != value.Float:
		n.Report(fmt.Sprintf("%s needs a number, but %q is %s", m.Function, m.Of.Name, t), "name a numeric column")
	case t.Kind == value.Bool:
		n.Report(fmt.Sprintf("%s does not apply to the bool %q", m.Function, m.Of.Name),
			"group by it, or compute an int from it with expr")
	}
	return m
}
