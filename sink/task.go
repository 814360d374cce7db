package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var runTable = dialect.Table{
	Name: "ctrl_run", PrimaryKey: []string{"feed", "kind", "name", "run_no"}, Indexes: [][]string{{"feed", "kind", "name", "started_at"}},
	Columns: slices.Concat(
		required(nameType, "feed"), required(wordType, "kind"), required(nameType, "name"), required(numberType, "run_no"),
		required(wordType, "status"), required(timestampType, "started_at, ended_at"), optional(noteType, "error_text"),
	),
}

// maxTaskRetryDelay caps the back-off of a failing task that has no schedule to bring it round again.
const maxTaskRetryDelay = 5 * time.Minute

// Task is a job or a metric. Its work and the record of its turn are one transaction, so each turn has its effect
// once, however many gateways run or crash.
type Task struct {
	*schema.Task
	feed   *Feed
	script script
}

// Tasks returns the feed's jobs and metrics, each after the job that it follows.
func (f *Feed) Tasks() []*Task {
	tasks := make([]*Task, len(f.Feed.Tasks))
	for i := range tasks {
		spec := &f.Feed.Tasks[i]
		tasks[i] = &Task{Task: spec, feed: f, script: script{Script: spec.Script}}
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
	if errors.Is(err, errTaken) {
		return Run{Taken: true}, nil
	}
	if err != nil {
		return Run{}, fmt.Errorf("%s %s: %w", t.Kind, t.Name, err)
	}
	return run, nil
}

// due returns the turn with the causes that a run would answer.
func (t *Task) due(ctx context.Context, timers Timers) (_ turn, due bool, err error) {
	f, read := t.feed, t.feed.store.read
	was, err := f.readTurn(ctx, string(t.Kind), t.Name, t.Trigger(), t.Schedule)
	now := was
	now.lookedAt = timers.DueBy
	switch {
	case err != nil || t.After == "":
	case f.Task(schema.Job, t.After) != nil:
		err = read.one(ctx, "SELECT MAX(success_count) FROM ctrl_task WHERE "+isTask, args{f.Name, string(schema.Job), t.After}, &now.followed)
	default:
		err = read.one(ctx, "SELECT change_no FROM ctrl_deliverer WHERE name = ? AND feed = ?", args{t.After, f.Name}, &now.followed)
	}
	if err == nil && t.Kind == schema.Job && f.AlertsRun(t.Name) {
		err = read.one(ctx, "SELECT MAX(notification_no) FROM ctrl_notification WHERE feed = ? AND job = ? AND notification_no >= ?",
			args{f.Name, t.Name, was.requested}, &now.requested)
	}
	retry := timers.Retry && was.failing > 0 && t.Schedule.IsZero()
	return now, now.followed > was.followed || now.requested > was.requested || was.isDue(timers.DueBy) || retry, err
}

func (t *Task) run(ctx context.Context, turn turn) (Run, error) {
	s := t.feed.store
	result := outcome{started: s.Now()}
	err := t.attempt(ctx, turn, &result)
	if err != nil && !errors.Is(err, errTaken) && !isOutage(ctx, err) {
		delay := min(time.Second<<min(turn.failing, 10), maxTaskRetryDelay)
		result = outcome{started: result.started, failure: err, again: s.Now().Add(delay)}
		err = t.recordFailure(ctx, turn, result)
	}
	return Run{Ran: true, Took: s.Now().Sub(result.started), Failure: result.failure}, err
}

func (t *Task) attempt(ctx context.Context, turn turn, result *outcome) (err error) {
	s := t.feed.store
	if err := t.script.setUp(ctx, t.feed); err != nil {
		return err
	}
	work := func(tx *transaction) error { return runScript(ctx, tx.sqlRunner, t.Timeout, t.Script.SQL...) }
	if t.Kind == schema.Metric {
		if work, err = t.measurement(ctx, turn, result); err != nil {
			return err
		}
	}
	return s.transact(ctx, patient.as(jobWork), func(tx *transaction) error {
		if err := turn.take(ctx, tx); hasFault(err, dialect.Busy) {
			return errTaken
		} else if err != nil {
			return err
		}
		if err := t.feed.checkVersion(ctx, tx.sqlRunner); err != nil {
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
		err := t.feed.store.transact(ctx, patient.as(jobWork), func(tx *transaction) error {
			if err := turn.take(ctx, tx); err != nil {
				return err
			}
			return t.record(ctx, tx, turn, result)
		})
		if !hasFault(err, dialect.Busy) || ctx.Err() != nil {
			return err
		}
	}
}

func (t *Task) record(ctx context.Context, tx *transaction, turn turn, result outcome) error {
	ended, due := t.feed.store.Now(), result.again
	if !t.Schedule.IsZero() {
		due = turn.following(t.Schedule, ended)
	}
	var failure any
	status, counts := "done", "failing_count = 0"
	if result.failure != nil {
		failure, status, counts = note(result.failure.Error()), "failed", "failing_count = failing_count + 1, failure_count = failure_count + 1"
	}
	values := args{due, result.started, ended, failure, turn.followed, turn.requested}
	if result.done {
		counts, values = counts+", success_count = success_count + 1, succeeded_at = ?", append(values, ended)
	}
	err := tx.exec(ctx, "UPDATE ctrl_task SET due_at = ?, started_at = ?, ended_at = ?, last_error = ?, followed_no = ?, requested_no = ?, "+
		counts+" WHERE "+isTask, append(values, turn.key...)...)
	if err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO ctrl_run (run_no, status, started_at, ended_at, error_text, feed, kind, name) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		append(args{turn.runs + 1, status, result.started, ended, failure}, turn.key...)...)
}
