package usersql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// maxLabels bounds a metric's figures, each of which is a series in Prometheus and can be a notification.
const maxLabels = 100

// Reading is a metric's figures by label. A query of one column has the empty label.
type Reading map[string]schema.Figure

// Measure runs a metric's query.
func Measure(ctx context.Context, r sqldb.Runner, timeout time.Duration, query ...schema.Statement) (Reading, error) {
	var reading Reading
	err := eachStatement(ctx, r, timeout, query, func(ctx context.Context, text string) (err error) {
		reading, err = queryReading(ctx, r, text)
		return err
	})
	return reading, err
}

func queryReading(ctx context.Context, r sqldb.Runner, query string) (Reading, error) {
	reading := Reading{}
	return reading, r.QueryScript(ctx, query, reading.scan)
}

func (figures Reading) scan(columns int, rows *sql.Rows) error {
	var label sql.NullString
	var value sql.NullFloat64
	dests := []any{&label, &value}
	switch columns {
	case 1:
		dests = dests[1:]
	case 2:
	default:
		return fmt.Errorf("it gives %d columns, where a metric is a number, or a label and a number", columns)
	}
	for rows.Next() {
		if err := rows.Scan(dests...); err != nil {
			return fmt.Errorf("its last column must be a number: %w", err)
		}
		if err := figures.add(label.String, value, columns == 2); err != nil {
			return err
		}
	}
	if len(figures) == 0 && columns == 1 {
		figures[""] = schema.Figure{} // so that an alert can ask for value == nil
	}
	return nil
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
