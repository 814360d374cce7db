package usersql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// maxLabels bounds a metric's figures, each of which is a series in Prometheus and can be a notification.
const maxLabels = 100

// Reading is a metric's figures by label. A query of one column has the empty label.
type Reading map[string]schema.Figure

func QueryFigures(ctx context.Context, r sqldb.Runner, query string) (Reading, error) {
	rows, err := r.On.QueryContext(ctx, query)
	if err != nil {
		return nil, ClassifyScript(r.Dialect, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, ClassifyScript(r.Dialect, err)
	}
	var label sql.NullString
	var value sql.NullFloat64
	figures, dests := Reading{}, []any{&label, &value}
	switch len(columns) {
	case 1:
		dests = dests[1:]
	case 2:
	default:
		return nil, fmt.Errorf("it gives %d columns, where a metric is a number, or a label and a number", len(columns))
	}
	for rows.Next() {
		if err := rows.Scan(dests...); err != nil {
			return nil, fmt.Errorf("its last column must be a number: %w", err)
		}
		if err := figures.add(label.String, value, len(columns) == 2); err != nil {
			return nil, err
		}
	}
	if len(figures) == 0 && len(columns) == 1 {
		figures[""] = schema.Figure{} // so that an alert can ask for value == nil
	}
	return figures, ClassifyScript(r.Dialect, rows.Err())
}

func (figures Reading) add(label string, value sql.NullFloat64, labelled bool) error {
	// Db2 takes two texts for one if they differ only in blanks at the end.
	label = strings.TrimRight(strings.Map(printable, label), " ")
	switch _, repeated := figures[label]; {
	case repeated && !labelled:
		return errors.New("it gives more than one row; sum them up, or give each a label as a first column")
	case repeated:
		return fmt.Errorf("it gives the label %q twice; group by it", label)
	case len(figures) == maxLabels:
		return fmt.Errorf("it gives more than %d labels; group more coarsely, or keep the largest", maxLabels)
	case len(label) > layout.Scope.Length:
		return fmt.Errorf("the label %.40q… is longer than %d bytes", label, layout.Scope.Length)
	}
	figure := schema.Figure{Label: label}
	if value.Valid && !math.IsNaN(value.Float64) && !math.IsInf(value.Float64, 0) {
		figure.Value = &value.Float64
	}
	figures[label] = figure
	return nil
}

func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
