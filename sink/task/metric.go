package task

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

var metricTable = dialect.Table{
	Name: "ctrl_metric", PrimaryKey: []string{"feed", "metric", "reading_no", "label"}, Indexes: [][]string{{"feed", "metric", "measured_at"}},
	Columns: slices.Concat(
		layout.Required(layout.Name, "feed, metric"), layout.Required(layout.Number, "reading_no"), layout.Required(layout.Scope, "label"),
		layout.Required(layout.Rate, "metric_value"), layout.Required(layout.Timestamp, "measured_at"),
	),
}

// measurement returns the work of a metric's turn. Where a transaction would hold up every load, the query runs before.
func (t *Task) measurement(ctx context.Context, turn turn, result *outcome) (work func(*sqldb.Tx) error, err error) {
	s := t.feed.Store
	var figures usersql.Reading
	ahead := s.Dialect.Traits().SingleWriter
	if ahead {
		figures, err = usersql.Measure(ctx, s.Read, t.Timeout, t.Script.SQL...)
	}
	return func(tx *sqldb.Tx) (err error) {
		if !ahead {
			if figures, err = usersql.Measure(ctx, tx.Runner, t.Timeout, t.Script.SQL...); err != nil {
				return err
			}
		}
		if err := t.storeReading(ctx, tx, turn.successes+1, figures, result); err != nil || len(t.Alerts) == 0 {
			return err
		}
		if err := t.recall(ctx, tx.Runner, turn.successes, figures); err != nil {
			return err
		}
		return t.judge(ctx, tx, figures, result)
	}, err
}

func (t *Task) storeReading(ctx context.Context, tx *sqldb.Tx, number int64, figures usersql.Reading, result *outcome) error {
	var rows [][]any
	for _, label := range slices.Sorted(maps.Keys(figures)) {
		if value := figures[label].Value; value != nil {
			rows = append(rows, sqldb.Args{t.feed.Name, t.Name, number, label, *value, result.started})
		}
	}
	return tx.Insert(ctx, metricTable.Name, layout.Names(metricTable.Columns), slices.Values(rows))
}

// recall gives figures their previous values and means, from the readings up to the last one.
func (t *Task) recall(ctx context.Context, r sqldb.Runner, last int64, figures usersql.Reading) error {
	var label string
	var sum, count, least, most float64
	var previous sql.NullFloat64
	return r.Each(ctx, `SELECT label, SUM(metric_value), COUNT(*), MIN(metric_value), MAX(metric_value),
		MAX(CASE WHEN reading_no = ? THEN metric_value END) FROM ctrl_metric
		WHERE feed = ? AND metric = ? AND reading_no > ? AND reading_no <= ? GROUP BY label`,
		sqldb.Args{last, t.feed.Name, t.Name, last - int64(t.Window), last}, []any{&label, &sum, &count, &least, &most, &previous}, func() error {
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
