// Package task runs jobs and metrics when they are due, once for all gateways, and keeps their history.
package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

var runTable = dialect.Table{
	Name: "ctrl_run", PrimaryKey: []string{"feed", "kind", "name", "run_no"}, Indexes: [][]string{{"feed", "kind", "name", "started_at"}},
	Columns: slices.Concat(
		layout.Required(layout.Name, "feed"), layout.Required(layout.Word, "kind"), layout.Required(layout.Name, "name"), layout.Required(layout.Number, "run_no"),
		layout.Required(layout.Word, "status"), layout.Required(layout.Timestamp, "started_at, ended_at"), layout.Optional(layout.Note, "error_text"),
	),
}

// maxTaskRetryDelay caps the back-off of a failing task that has no schedule to bring it round again.
const maxTaskRetryDelay = 5 * time.Minute

// Task is a job or a metric. Its work and the record of its turn are one transaction, so each turn has its effect
// once, however many gateways run or crash.
type Task struct {
	*schema.Task
	feed   *control.Feed
	script usersql.Runner
}

// All returns the feed's jobs and metrics, each after the job that it follows.
func All(f *control.Feed) []*Task {
	tasks := make([]*Task, len(f.Feed.Tasks))
	for i := range tasks {
		spec := &f.Feed.Tasks[i]
		tasks[i] = &Task{Task: spec, feed: f, script: usersql.Runner{Script: spec.Script}}
	}
	return tasks
}

// Timers says which turns by the clock a caller wants. The zero value wants none: only those that a deliverer,
// a job or an alert has caused.
type Timers struct {
	DueBy time.Time
	// Retry takes at once a turn that waits only because the last one failed.
	Retry bool
}

// Run is what became of a look at a task.
type Run struct {
	Ran  bool
	Took time.Duration
	// Taken says that a turn was due, but another gateway was first, or is still at work.
	Taken bool
	// Failure is what was wrong with the task's own SQL or alerts. It is recorded.
	Failure error
	// DueAt is the next turn by the clock, if there is one and the task has not run.
	DueAt time.Time
}

// outcome is what a run leaves in the control tables.
type outcome struct {
	started time.Time
	done    bool // its work stands, which it may despite a failure
	failure error
	again   time.Time // when to run again without any other cause; a schedule overrules it
}

// RunIfDue takes the task's turn, if one is due. An error is an outage, and leaves the turn due.
func (t *Task) RunIfDue(ctx context.Context, timers Timers) (Run, error) {
	turn, due, err := t.due(ctx, timers)
	run := Run{DueAt: turn.dueAt}
	if err == nil && due {
		run, err = t.run(ctx, turn)
	}
	if errors.Is(err, sqldb.ErrTaken) {
		return Run{Taken: true}, nil
	}
	if err != nil {
		return Run{}, fmt.Errorf("%s %s: %w", t.Kind, t.Name, err)
	}
	return run, nil
}

// due returns the turn with the causes that a run would answer.
func (t *Task) due(ctx context.Context, timers Timers) (_ turn, due bool, err error) {
	f, read := t.feed, t.feed.Store.Read
	was, err := readTurn(ctx, f, string(t.Kind), t.Name, t.Trigger(), t.Schedule)
	now := was
	now.lookedAt = timers.DueBy
	switch {
	case err != nil || t.After == "":
	case f.Task(schema.Job, t.After) != nil:
		err = read.One(ctx, "SELECT MAX(success_count) FROM ctrl_task WHERE "+IsTask, sqldb.Args{f.Name, string(schema.Job), t.After}, &now.followed)
	default:
		err = read.One(ctx, "SELECT change_no FROM ctrl_deliverer WHERE name = ? AND feed = ?", sqldb.Args{t.After, f.Name}, &now.followed)
	}
	if err == nil && t.Kind == schema.Job && f.AlertsRun(t.Name) {
		err = read.One(ctx, "SELECT MAX(notification_no) FROM ctrl_notification WHERE feed = ? AND job = ? AND notification_no >= ?",
			sqldb.Args{f.Name, t.Name, was.requested}, &now.requested)
	}
	retry := timers.Retry && was.failing > 0 && t.Schedule.IsZero()
	return now, now.followed > was.followed || now.requested > was.requested || was.isDue(timers.DueBy) || retry, err
}

func (t *Task) run(ctx context.Context, turn turn) (Run, error) {
	s := t.feed.Store
	result := outcome{started: s.Now()}
	err := t.attempt(ctx, turn, &result)
	if err != nil && !errors.Is(err, sqldb.ErrTaken) && !sqldb.IsOutage(ctx, err) {
		delay := min(time.Second<<min(turn.failing, 10), maxTaskRetryDelay)
		result = outcome{started: result.started, failure: err, again: s.Now().Add(delay)}
		err = t.recordFailure(ctx, turn, result)
	}
	return Run{Ran: true, Took: s.Now().Sub(result.started), Failure: result.failure}, err
}

func (t *Task) attempt(ctx context.Context, turn turn, result *outcome) (err error) {
	s := t.feed.Store
	if err := t.script.SetUp(ctx, t.feed); err != nil {
		return err
	}
	work := func(tx *sqldb.Tx) error { return usersql.Run(ctx, tx.Runner, t.Timeout, t.Script.SQL...) }
	if t.Kind == schema.Metric {
		if work, err = t.measurement(ctx, turn, result); err != nil {
			return err
		}
	}
	return s.Transact(ctx, sqldb.ForJob, func(tx *sqldb.Tx) error {
		if err := turn.take(ctx, tx); sqldb.HasFault(err, dialect.LockTimeout) {
			return sqldb.ErrTaken
		} else if err != nil {
			return err
		}
		if err := t.feed.CheckVersion(ctx, tx.Runner); err != nil {
			return err
		}
		*result = outcome{started: s.Now(), done: true}
		if err := work(tx); err != nil {
			return err
		}
		return t.record(ctx, tx, turn, *result)
	})
}

// recordFailure outwaits a gateway that has begun the same turn since. If it gave up instead, two gateways could
// take turns at a slow failure for ever, and neither record it.
func (t *Task) recordFailure(ctx context.Context, turn turn, result outcome) error {
	for {
		err := t.feed.Store.Transact(ctx, sqldb.ForJob, func(tx *sqldb.Tx) error {
			if err := turn.take(ctx, tx); err != nil {
				return err
			}
			return t.record(ctx, tx, turn, result)
		})
		if !sqldb.HasFault(err, dialect.LockTimeout) || ctx.Err() != nil {
			return err
		}
	}
}

func (t *Task) record(ctx context.Context, tx *sqldb.Tx, turn turn, result outcome) error {
	ended, due := t.feed.Store.Now(), result.again
	if !t.Schedule.IsZero() {
		due = turn.following(t.Schedule, ended)
	}
	var failure any
	status, counts := "done", "failing_count = 0"
	if result.failure != nil {
		failure, status, counts = layout.FitNote(result.failure.Error()), "failed", "failing_count = failing_count + 1, failure_count = failure_count + 1"
	}
	values := sqldb.Args{due, result.started, ended, failure, turn.followed, turn.requested}
	if result.done {
		counts, values = counts+", success_count = success_count + 1, succeeded_at = ?", append(values, ended)
	}
	err := tx.Exec(ctx, "UPDATE ctrl_task SET due_at = ?, started_at = ?, ended_at = ?, last_error = ?, followed_no = ?, requested_no = ?, "+
		counts+" WHERE "+IsTask, append(values, turn.key...)...)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO ctrl_run (run_no, status, started_at, ended_at, error_text, feed, kind, name) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		append(sqldb.Args{turn.runs + 1, status, result.started, ended, failure}, turn.key...)...)
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{taskTable, runTable, metricTable}
