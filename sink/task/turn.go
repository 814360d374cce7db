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
)

var taskTable = dialect.Table{Name: "ctrl_task", PrimaryKey: []string{"feed", "kind", "name"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Word, "kind"), layout.Required(layout.Name, "name"), layout.Required(layout.Note, "schedule"),
	layout.Required(layout.Number, "run_count, success_count, failure_count, failing_count, followed_no, requested_no"),
	layout.Optional(layout.Timestamp, "due_at, started_at, ended_at, succeeded_at"), layout.Optional(layout.Note, "last_error"),
)}

const (
	IsTask = "feed = ? AND kind = ? AND name = ?"
	// ChoreKind is scheduled work of the gateway's own.
	ChoreKind = "chore"
	// RemovedSchedule marks a task that the feed no longer has. Its row stays, so that its runs keep their numbers.
	RemovedSchedule = "removed"
)

// turn is a row of ctrl_task as it was read. A gateway takes the turn by raising run_count from what it read.
type turn struct {
	key                      sqldb.Args // for isTask
	runs, successes, failing int64
	followed                 int64 // how far its deliverer or job had got at its last run
	requested                int64 // the last notification that it has run for
	dueAt                    time.Time
	lookedAt                 time.Time // when it was found due; a clock that is then set back must not bring the same turn again
}

// readTurn reads a task's row, after making it or giving it a changed schedule.
func readTurn(ctx context.Context, f *control.Feed, kind, name, described string, schedule schema.Schedule) (turn, error) {
	s, t := f.Store, turn{key: sqldb.Args{f.Name, kind, name}}
	for described = layout.FitNote(described); ; {
		var stored string
		var started time.Time
		err := s.Read.One(ctx, `SELECT schedule, run_count, success_count, failing_count, followed_no, requested_no, due_at, started_at
			FROM ctrl_task WHERE `+IsTask, t.key, &stored, &t.runs, &t.successes, &t.failing, &t.followed, &t.requested, &t.dueAt, &started)
		change := "UPDATE ctrl_task SET schedule = ?, due_at = ?, followed_no = 0 WHERE " + IsTask
		if errors.Is(err, sqldb.ErrNoRow) {
			change = `INSERT INTO ctrl_task (schedule, due_at, feed, kind, name, run_count, success_count, failure_count, failing_count, followed_no, requested_no)
				VALUES (?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0)`
		} else if err != nil || stored == described {
			return t, err
		}
		err = s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
			if err := f.CheckVersion(ctx, tx.Runner); err != nil {
				return err
			}
			return tx.Exec(ctx, change, append(sqldb.Args{described, firstTurn(schedule, started, s.Now())}, t.key...)...)
		})
		if err != nil && !sqldb.HasFault(err, dialect.Duplicate) {
			return t, err
		}
	}
}

// firstTurn is when a new or changed schedule is due. An interval that has never run is overdue.
func firstTurn(s schema.Schedule, lastRun, now time.Time) time.Time {
	switch {
	case s.IsZero():
		return time.Time{}
	case s.Every == 0:
		return s.Next(now)
	case lastRun.IsZero():
		return now
	default:
		return s.Next(lastRun)
	}
}

func (t turn) isDue(by time.Time) bool { return !t.dueAt.IsZero() && !t.dueAt.After(by) }

// following returns the first turn after now. Missed turns are not made up for, and an interval does not drift.
func (t turn) following(s schema.Schedule, now time.Time) time.Time {
	if now.Before(t.lookedAt) {
		now = t.lookedAt
	}
	switch {
	case !t.isDue(now):
		return t.dueAt
	case s.Every > 0:
		return s.Next(now.Add(-(now.Sub(t.dueAt) % s.Every)))
	default:
		return s.Next(now)
	}
}

// take locks the task's row and counts the run, or fails with errTaken if another gateway has done so.
func (t turn) take(ctx context.Context, tx *sqldb.Tx) error {
	changed, err := tx.Change(ctx, "UPDATE ctrl_task SET run_count = run_count + 1 WHERE run_count = ? AND "+IsTask, append(sqldb.Args{t.runs}, t.key...)...)
	if err == nil && changed == 0 {
		return sqldb.ErrTaken
	}
	return err
}

// TakeTurn is for scheduled work that cannot be part of a transaction. It reports true to one gateway for each turn,
// and when the next one is due. A turn is spent once taken, even if its gateway then crashes.
func TakeTurn(ctx context.Context, f *control.Feed, name string, schedule schema.Schedule) (taken bool, next time.Time, err error) {
	s := f.Store
	t, err := readTurn(ctx, f, ChoreKind, name, schedule.String(), schedule)
	now := s.Now()
	if next = t.following(schedule, now); err == nil && t.isDue(now) {
		err = s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
			if err := t.take(ctx, tx); err != nil {
				return err
			}
			return tx.Exec(ctx, "UPDATE ctrl_task SET started_at = ?, due_at = ? WHERE "+IsTask, append(sqldb.Args{now, next}, t.key...)...)
		})
		taken = err == nil
	}
	if err != nil && !errors.Is(err, sqldb.ErrTaken) {
		return false, next, fmt.Errorf("take the turn of %s: %w", name, err)
	}
	return taken, next, nil
}
