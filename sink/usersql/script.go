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
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var errTimedOut = errors.New("it ran past the timeout")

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

// Run runs statements for their effect, with one timeout for them all.
func Run(ctx context.Context, r sqldb.Runner, timeout time.Duration, statements ...schema.Statement) error {
	return eachStatement(ctx, r, timeout, statements, r.ExecScript)
}

// eachStatement hands statements to send, with one timeout for all, and says in an error which one failed.
func eachStatement(ctx context.Context, r sqldb.Runner, timeout time.Duration, statements []schema.Statement, send func(context.Context, string) error) error {
	if err := beforeScript(ctx, r); err != nil {
		return err
	}
	var current schema.Statement
	err := limitScript(ctx, timeout, func(ctx context.Context) error {
		for _, current = range statements {
			if err := send(ctx, current.Text); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", excerpt(current), err)
	}
	return setRowSecurity(ctx, r, false)
}

func beforeScript(ctx context.Context, r sqldb.Runner) error {
	if err := r.ExecAll(ctx, r.Dialect.Scripts.BeforeScript()); err != nil {
		return err
	}
	return setRowSecurity(ctx, r, true)
}

func setRowSecurity(ctx context.Context, r sqldb.Runner, on bool) error {
	if securer := r.Dialect.RowSecurer; securer != nil {
		return r.Exec(ctx, securer.RowSecurity(on))
	}
	return nil
}

// limitScript gives the user's statements a timeout. Running into it is their failure, where for our own it means an outage.
func limitScript(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w of %s", errTimedOut, timeout)
	}
	return err
}

// excerpt is enough of a statement to find it by.
func excerpt(s schema.Statement) string {
	const length = 48
	text := []rune(oneLine(s.Text))
	if len(text) > length {
		text = append(text[:length], '…')
	}
	return "`" + string(text) + "`"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// ownedScript is a script, and whose it is.
type ownedScript struct {
	*schema.Script
	Feed     *schema.Feed
	Owner    string // "job nightly", say
	IsMetric bool
}

func scriptsOf(feed *schema.Feed) (scripts []ownedScript) {
	for _, d := range feed.Deliverers {
		if d.Script != nil {
			scripts = append(scripts, ownedScript{d.Script, feed, "deliverer " + d.Name, false})
		}
	}
	for _, t := range feed.Tasks {
		scripts = append(scripts, ownedScript{t.Script, feed, string(t.Kind) + " " + t.Name, t.Kind == schema.Metric})
	}
	return scripts
}
