package sink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var metricTable = dialect.Table{
	Name: "ctrl_metric", PrimaryKey: []string{"feed", "metric", "reading_no", "label"}, Indexes: [][]string{{"feed", "metric", "measured_at"}},
	Columns: slices.Concat(
		required(nameType, "feed, metric"), required(numberType, "reading_no"), required(scopeType, "label"),
		required(rateType, "metric_value"), required(timestampType, "measured_at"),
	),
}

// maxLabels bounds a metric's figures, each of which is a series in Prometheus and can be a notification.
const maxLabels = 100

// reading is a metric's figures by label. A query of one column has the empty label.
type reading map[string]schema.Figure

// measurement returns the work of a metric's turn. Where a transaction would hold up every load, the query runs before.
func (t *Task) measurement(ctx context.Context, turn turn, result *outcome) (work func(*transaction) error, err error) {
	s := t.feed.store
	var figures reading
	ahead := s.dialect.Traits().SingleWriter
	if ahead {
		figures, err = t.measure(ctx, s.read)
	}
	return func(tx *transaction) (err error) {
		if !ahead {
			if figures, err = t.measure(ctx, tx.sqlRunner); err != nil {
				return err
			}
		}
		if err := t.storeReading(ctx, tx, turn.successes+1, figures, result); err != nil || len(t.Alerts) == 0 {
			return err
		}
		if err := t.recall(ctx, tx.sqlRunner, turn.successes, figures); err != nil {
			return err
		}
		return t.judge(ctx, tx, figures, result)
	}, err
}

func (t *Task) measure(ctx context.Context, r sqlRunner) (figures reading, err error) {
	err = eachStatement(ctx, r, t.Timeout, t.Script.SQL, func(ctx context.Context, query string) (err error) {
		figures, err = queryFigures(ctx, r, query)
		return err
	})
	return figures, err
}

func queryFigures(ctx context.Context, r sqlRunner, query string) (reading, error) {
	rows, err := r.on.QueryContext(ctx, query)
	if err != nil {
		return nil, classifyScript(r.dialect, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, classifyScript(r.dialect, err)
	}
	var label sql.NullString
	var value sql.NullFloat64
	figures, dests := reading{}, []any{&label, &value}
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
	return figures, classifyScript(r.dialect, rows.Err())
}

func (figures reading) add(label string, value sql.NullFloat64, labelled bool) error {
	// Db2 takes two texts for one if they differ only in blanks at the end.
	label = strings.TrimRight(strings.Map(printable, label), " ")
	switch _, repeated := figures[label]; {
	case repeated && !labelled:
		return errors.New("it gives more than one row; sum them up, or give each a label as a first column")
	case repeated:
		return fmt.Errorf("it gives the label %q twice; group by it", label)
	case len(figures) == maxLabels:
		return fmt.Errorf("it gives more than %d labels; group more coarsely, or keep the largest", maxLabels)
	case len(label) > scopeType.Length:
		return fmt.Errorf("the label %.40q… is longer than %d bytes", label, scopeType.Length)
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

func (t *Task) storeReading(ctx context.Context, tx *transaction, number int64, figures reading, result *outcome) error {
	var rows [][]any
	for _, label := range slices.Sorted(maps.Keys(figures)) {
		if value := figures[label].Value; value != nil {
			rows = append(rows, args{t.feed.Name, t.Name, number, label, *value, result.started})
		}
	}
	return tx.insert(ctx, metricTable.Name, namesOf(metricTable.Columns), slices.Values(rows))
}

// recall gives figures their previous values and means, from the readings up to the last one.
func (t *Task) recall(ctx context.Context, r sqlRunner, last int64, figures reading) error {
	var label string
	var sum, count, least, most float64
	var previous sql.NullFloat64
	return r.each(ctx, `SELECT label, SUM(metric_value), COUNT(*), MIN(metric_value), MAX(metric_value),
		MAX(CASE WHEN reading_no = ? THEN metric_value END) FROM ctrl_metric
		WHERE feed = ? AND metric = ? AND reading_no > ? AND reading_no <= ? GROUP BY label`,
		args{last, t.feed.Name, t.Name, last - int64(t.Window), last}, []any{&label, &sum, &count, &least, &most, &previous}, func() error {
			figure, measured := figures[label]
			if !measured {
				return nil
			}
			// Rounding must not make a steady figure differ from its own mean.
			figure.Mean = new(min(max(sum/count, least), most))
			if previous.Valid {
				figure.Previous = new(previous.Float64)
			}
			figures[label] = figure
			return nil
		})
}
