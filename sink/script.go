package sink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var errTimedOut = errors.New("it ran past the timeout")

// script runs the user's own SQL, for a sql deliverer, a job or a metric. One goroutine uses it at a time.
type script struct {
	*schema.Script
	isSetUp bool
}

// setUp begins with the whole feed's setup, since one script may use the tables of another. Only its own must work.
func (sc *script) setUp(ctx context.Context, f *Feed) (err error) {
	if sc.isSetUp {
		return nil
	}
	if _, err = f.SetUp(ctx); err == nil {
		err = f.setUp(ctx, sc.Script)
	}
	sc.isSetUp = err == nil
	return err
}

// runScript runs statements for their effect.
func runScript(ctx context.Context, r sqlRunner, timeout time.Duration, statements ...schema.Statement) error {
	return eachStatement(ctx, r, timeout, statements, func(ctx context.Context, text string) error { return execVerbatim(ctx, r, text) })
}

// execVerbatim passes Rewrite by: neither a ? nor a control table's name in the user's text is ours.
func execVerbatim(ctx context.Context, r sqlRunner, statement string) error {
	_, err := r.on.ExecContext(ctx, statement)
	return classifyScript(r.dialect, err)
}

func classifyScript(d dialect.Dialect, err error) error {
	if err == nil {
		return nil
	}
	return &driverError{d.ClassifyScript(err), err}
}

// eachStatement hands statements to send, with one timeout for all, and says in an error which one failed.
func eachStatement(ctx context.Context, r sqlRunner, timeout time.Duration, statements []schema.Statement, send func(context.Context, string) error) error {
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

func beforeScript(ctx context.Context, r sqlRunner) error {
	if err := r.execAll(ctx, r.dialect.BeforeScript()); err != nil {
		return err
	}
	return setRowSecurity(ctx, r, true)
}

func setRowSecurity(ctx context.Context, r sqlRunner, on bool) error {
	if securer, ok := r.dialect.(dialect.RowSecurer); ok {
		return r.exec(ctx, securer.RowSecurity(on))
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
	feed     *schema.Feed
	owner    string // "job nightly", say
	isMetric bool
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
