package aggregate

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
)

const (
	// rowCountColumn counts each group's rows, whatever the measures are.
	rowCountColumn = "bg_row_count"
	// meanDigits is how many more decimal places an average has than its column.
	meanDigits = 6
)

// figure is a measure whose value over two buckets follows from its value over each.
type figure struct {
	dialect.Column
	ofRows  string     // its value over staged rows s
	combine dialect.Op // Sum, Min or Max
	// coverage is the column that counts the rows that the measure covers. It is empty for the counts of rows themselves.
	coverage string
}

// newFigure takes the spelling of the measure's column in a staged row, if it has one.
func newFigure(d dialect.Dialect, m schema.Measure, value string, oneRowEach bool) figure {
	f := figure{Column: dialect.Column{Name: m.Name, Type: layout.Number, Meaning: meaningOf(m)}, ofRows: "COUNT(*)", combine: dialect.Sum}
	f.coverage = coverageColumn(m)
	switch m.Function {
	case schema.Count, schema.Avg:
		return f
	case schema.Messages:
		// A message is never split across buckets, so these counts add up.
		if !oneRowEach {
			f.ofRows = "COUNT(DISTINCT s." + layout.MessageColumn + ")"
		}
		return f
	case schema.Sum:
		f.Type = sumType(m.Of.Type)
	case schema.Min:
		f.Type, f.combine = m.Of.Type, dialect.Min
	case schema.Max:
		f.Type, f.combine = m.Of.Type, dialect.Max
	}
	f.ofRows = d.Call(f.combine, f.Type, value)
	return f
}

// newRowCount counts rows for the aggregate's own use.
func newRowCount(name string) figure {
	column := dialect.Column{Name: name, Type: layout.Number, Meaning: string(schema.Count)}
	return figure{Column: column, ofRows: "COUNT(*)", combine: dialect.Sum}
}

func meaningOf(m schema.Measure) string {
	if m.Of.Name == "" {
		return string(m.Function)
	}
	return fmt.Sprintf("%s(%s)", m.Function, m.Of.Name)
}

// sumType is wide enough for billions of the greatest values.
func sumType(of value.Type) value.Type {
	switch of.Kind {
	case value.Int:
		return layout.Number
	case value.Float:
		return of
	default:
		return value.Type{Kind: value.Decimal, Scale: of.Scale}
	}
}

// ofParts is the figure over rows that hold it already.
func (f figure) ofParts(d dialect.Dialect, alias string) string {
	return d.Call(f.combine, f.Type, alias+"."+d.Quote(f.Name))
}

// merged is the figure over two rows. NULL means that there was no value yet.
func (f figure) merged(d dialect.Dialect, stored, incoming string) string {
	a, b := stored+"."+d.Quote(f.Name), incoming+"."+d.Quote(f.Name)
	if f.combine == dialect.Sum {
		return fmt.Sprintf("COALESCE(%s, %s, %s)", d.Call(dialect.Add, f.Type, a, b), a, b)
	}
	better := d.Call(dialect.Less, f.Type, b, a)
	if f.combine == dialect.Max {
		better = d.Call(dialect.Less, f.Type, a, b)
	}
	return fmt.Sprintf("CASE WHEN %[1]s IS NULL OR %[3]s THEN %[2]s ELSE %[1]s END", a, b, better)
}

// mean is an average, worked out anew from a sum and a count each time that they change.
type mean struct {
	dialect.Column
	sum, count figure
}

func newMean(d dialect.Dialect, m schema.Measure, v string) mean {
	average := mean{
		Column: dialect.Column{Name: m.Name, Type: value.Type{Kind: value.Decimal, Scale: m.Of.Type.Scale + meanDigits}, Meaning: meaningOf(m)},
		sum:    newFigure(d, schema.Measure{Name: "bg_sum_" + m.Name, Function: schema.Sum, Of: m.Of}, v, false),
		count:  newFigure(d, schema.Measure{Name: "bg_count_" + m.Name, Function: schema.Count, Of: m.Of}, v, false),
	}
	average.sum.coverage, average.count.coverage = coverageColumn(m), coverageColumn(m)
	average.count.ofRows = "COUNT(" + v + ")"
	if m.Of.Type.Kind == value.Float {
		average.Type = m.Of.Type
	}
	return average
}

func (m mean) of(d dialect.Dialect, sum, count string) string {
	return d.Call(dialect.Mean, m.Type, sum, "NULLIF("+count+", 0)")
}
