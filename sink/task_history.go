package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

const (
	// eventRetention is how long runs and notifications are kept, and the values of a metric that was removed.
	eventRetention = 7 * 24 * time.Hour
	// runsKept are the last runs of a task, which stay whatever their age.
	runsKept = 100
)

// TaskStatus is how a job or a metric has been doing.
type TaskStatus struct {
	Name     string `json:"name"`
	Schedule string `json:"schedule"` // in words: "every 2s", "after fact_sales"
	Runs     int64  `json:"runs"`
	Failures int64  `json:"failures"`
	// StartedAt and EndedAt are of the last run, and LastError is empty if that worked.
	StartedAt   time.Time `json:"last_started_at,omitzero"`
	EndedAt     time.Time `json:"last_ended_at,omitzero"`
	LastError   string    `json:"last_error,omitempty"`
	SucceededAt time.Time `json:"last_success_at,omitzero"`
	DueAt       time.Time `json:"due_at,omitzero"`

	kind      schema.TaskKind
	successes int64
}

// MetricStatus is a metric with the figures of its last reading, by label.
type MetricStatus struct {
	TaskStatus
	Series []Series `json:"series"`
}

// Series is one figure of a metric over time.
type Series struct {
	Label      string    `json:"label"`
	Value      float64   `json:"value"`
	MeasuredAt time.Time `json:"measured_at"`
	History    []Point   `json:"history"` // oldest first, up to and with Value
}

// Point is a figure at one time.
type Point struct {
	At    time.Time `json:"at"`
	Value float64   `json:"value"`
}

// Jobs returns a feed's jobs, by name.
func (s *Store) Jobs(ctx context.Context, feed string) ([]TaskStatus, error) {
	return s.taskStatus(ctx, "feed = ? AND kind = ?", feed, string(schema.Job))
}

// Metrics returns a feed's metrics by name, each with so many of its last readings.
func (s *Store) Metrics(ctx context.Context, feed string, readings int) ([]MetricStatus, error) {
	tasks, err := s.taskStatus(ctx, "feed = ? AND kind = ?", feed, string(schema.Metric))
	if err != nil {
		return nil, err
	}
	metrics := make([]MetricStatus, len(tasks))
	for i, t := range tasks {
		metrics[i].TaskStatus = t
		if metrics[i].Series, err = s.series(ctx, feed, t, int64(max(readings, 1))); err != nil {
			return nil, fmt.Errorf("read the metric %s: %w", t.Name, err)
		}
	}
	return metrics, nil
}

func (s *Store) series(ctx context.Context, feed string, metric TaskStatus, readings int64) ([]Series, error) {
	var label string
	var number int64
	var p Point
	all, histories := []Series{}, map[string][]Point{}
	err := s.read.each(ctx, `SELECT reading_no, label, measured_at, metric_value FROM ctrl_metric
		WHERE feed = ? AND metric = ? AND reading_no > ? AND reading_no <= ? ORDER BY reading_no, label`,
		args{feed, metric.Name, metric.successes - readings, metric.successes}, []any{&number, &label, &p.At, &p.Value}, func() error {
			if histories[label] = append(histories[label], p); number == metric.successes {
				all = append(all, Series{Label: label, Value: p.Value, MeasuredAt: p.At, History: histories[label]})
			}
			return nil
		})
	return all, err
}

// taskStatus leaves out the tasks that were removed.
func (s *Store) taskStatus(ctx context.Context, where string, values ...any) ([]TaskStatus, error) {
	tasks, err := s.allTasks(ctx, where, values...)
	return slices.DeleteFunc(tasks, func(t TaskStatus) bool { return t.Schedule == removedSchedule }), err
}

func (s *Store) allTasks(ctx context.Context, where string, values ...any) ([]TaskStatus, error) {
	return collect(ctx, s.read, `SELECT kind, name, schedule, run_count, success_count, failure_count, started_at, ended_at, last_error, succeeded_at, due_at
		FROM ctrl_task WHERE `+where+" ORDER BY kind, name", values, func(t *TaskStatus) []any {
		return []any{&t.kind, &t.Name, &t.Schedule, &t.Runs, &t.successes, &t.Failures, &t.StartedAt, &t.EndedAt, &t.LastError, &t.SucceededAt, &t.DueAt}
	})
}

// pruneEvents forgets old runs, readings and notifications. The readings that a mean needs stay.
func (f *Feed) pruneEvents(ctx context.Context, now time.Time) error {
	s, old := f.store, now.Add(-eventRetention)
	tasks, err := s.allTasks(ctx, "feed = ? AND kind <> ?", f.Name, choreKind)
	if err != nil {
		return err
	}
	return s.transact(ctx, patient.as(longWork), func(tx *transaction) error {
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil { // a later version may keep more
			return err
		}
		for _, t := range tasks {
			lastRun, lastReading, before := t.Runs, t.successes, old
			if spec := f.Task(t.kind, t.Name); spec != nil {
				lastRun, lastReading, before = lastRun-runsKept, lastReading-int64(spec.Window), now.Add(-spec.Keep)
			}
			err := tx.bulk().exec(ctx, "DELETE FROM ctrl_run WHERE "+isTask+" AND started_at < ? AND run_no <= ?", f.Name, string(t.kind), t.Name, old, lastRun)
			if err == nil && t.kind == schema.Metric {
				err = tx.bulk().exec(ctx, "DELETE FROM ctrl_metric WHERE feed = ? AND metric = ? AND measured_at < ? AND reading_no <= ?",
					f.Name, t.Name, before, lastReading)
			}
			if err != nil {
				return err
			}
		}
		return tx.bulk().exec(ctx, "DELETE FROM ctrl_notification WHERE feed = ? AND created_at < ?", f.Name, old)
	})
}
