// Package usersql runs the SQL that a feed file brings, unchanged and under a timeout, and its setup statements once
// each.
package usersql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var ErrTimedOut = errors.New("it ran past the timeout")

// Runner runs the user's own SQL, for a sql deliverer, a job or a metric. One goroutine uses it at a time.
type Runner struct {
	*schema.Script
	isSetUp bool
}

// SetUp begins with the whole feed's setup, since one script may use the tables of another. Only its own must work.
func (sc *Runner) SetUp(ctx context.Context, f *control.Feed) (err error) {
	if sc.isSetUp {
		return nil
	}
	if _, err = SetUp(ctx, f); err == nil {
		err = setUpScript(ctx, f, sc.Script)
	}
	sc.isSetUp = err == nil
	return err
}

// RunScript runs statements for their effect.
func RunScript(ctx context.Context, r sqldb.Runner, timeout time.Duration, statements ...schema.Statement) error {
	return EachStatement(ctx, r, timeout, statements, func(ctx context.Context, text string) error { return ExecVerbatim(ctx, r, text) })
}

// ExecVerbatim passes Rewrite by: neither a ? nor a control table's name in the user's text is ours.
func ExecVerbatim(ctx context.Context, r sqldb.Runner, statement string) error {
	_, err := r.On.ExecContext(ctx, statement)
	return ClassifyScript(r.Dialect, err)
}

func ClassifyScript(d dialect.Dialect, err error) error {
	if err == nil {
		return nil
	}
	return &sqldb.DriverError{Fault: d.ClassifyScript(err), Err: err}
}

// EachStatement hands statements to send, with one timeout for all, and says in an error which one failed.
func EachStatement(ctx context.Context, r sqldb.Runner, timeout time.Duration, statements []schema.Statement, send func(context.Context, string) error) error {
	if err := BeforeScript(ctx, r); err != nil {
		return err
	}
	var current schema.Statement
	err := LimitScript(ctx, timeout, func(ctx context.Context) error {
		for _, current = range statements {
			if err := send(ctx, current.Text); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", Excerpt(current), err)
	}
	return setRowSecurity(ctx, r, false)
}

func BeforeScript(ctx context.Context, r sqldb.Runner) error {
	if err := r.ExecAll(ctx, r.Dialect.BeforeScript()); err != nil {
		return err
	}
	return setRowSecurity(ctx, r, true)
}

func setRowSecurity(ctx context.Context, r sqldb.Runner, on bool) error {
	if securer, ok := r.Dialect.(dialect.RowSecurer); ok {
		return r.Exec(ctx, securer.RowSecurity(on))
	}
	return nil
}

// LimitScript gives the user's statements a timeout. Running into it is their failure, where for our own it means an outage.
func LimitScript(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w of %s", ErrTimedOut, timeout)
	}
	return err
}

// Excerpt is enough of a statement to find it by.
func Excerpt(s schema.Statement) string {
	const length = 48
	text := []rune(OneLine(s.Text))
	if len(text) > length {
		text = append(text[:length], '…')
	}
	return "`" + string(text) + "`"
}

func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// OwnedScript is a script, and whose it is.
type OwnedScript struct {
	*schema.Script
	Feed     *schema.Feed
	Owner    string // "job nightly", say
	IsMetric bool
}

func ScriptsOf(feed *schema.Feed) (scripts []OwnedScript) {
	for _, d := range feed.Deliverers {
		if d.Script != nil {
			scripts = append(scripts, OwnedScript{d.Script, feed, "deliverer " + d.Name, false})
		}
	}
	for _, t := range feed.Tasks {
		scripts = append(scripts, OwnedScript{t.Script, feed, string(t.Kind) + " " + t.Name, t.Kind == schema.Metric})
	}
	return scripts
}
