package sink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var setupTable = dialect.Table{Name: "ctrl_setup", PrimaryKey: []string{"feed", "statement_hash"}, Columns: slices.Concat(
	required(nameType, "feed"), required(wordType, "statement_hash"), required(noteType, "statement_text"),
)}

// script runs the user's own SQL, for a sql deliverer, a job or a metric. The database gets it as it is written.
type script struct {
	*schema.Script
	timeout time.Duration // for all the statements of a run
	isSetUp atomic.Bool
}

// setUp runs the setup statements that the feed has not run in this database.
func (sc *script) setUp(ctx context.Context, f *Feed) error {
	if len(sc.Setup) > 0 && !sc.isSetUp.Load() {
		pending, err := pendingSetup(ctx, f.store.read, f.Name, sc.Setup)
		if err != nil {
			return err
		}
		for _, statement := range pending {
			if err := f.runOnce(ctx, statement); err != nil {
				return fmt.Errorf("setup: %w", err)
			}
		}
	}
	sc.isSetUp.Store(true)
	return nil
}

// runOnce runs a setup statement, or waits for the gateway that does. Its record comes first, as the lock.
func (f *Feed) runOnce(ctx context.Context, statement schema.Statement) error {
	for {
		var recording error
		err := f.store.transact(ctx, persistent, func(tx *transaction) error {
			if recording = tx.exec(ctx, recordSetup(f.Name, statement)); recording != nil {
				return recording
			}
			return runScript(ctx, tx.sqlRunner, bulkTimeout, statement)
		})
		if hasFault(recording, dialect.Duplicate) {
			return nil
		}
		if !hasFault(recording, dialect.Busy) || ctx.Err() != nil {
			return err
		}
	}
}

// recordSetup has no markers, so that it can be part of a plan.
func recordSetup(feed string, s schema.Statement) string {
	return "INSERT INTO ctrl_setup (feed, statement_hash, statement_text) VALUES (" +
		dialect.List([]string{feed, statementHash(s), note(oneLine(s))}, dialect.Literal) + ")"
}

func oneLine(s schema.Statement) string { return strings.Join(strings.Fields(s.Text), " ") }

func pendingSetup(ctx context.Context, r sqlRunner, feed string, setup []schema.Statement) ([]schema.Statement, error) {
	ran, err := column[string](ctx, r, "SELECT statement_hash FROM ctrl_setup WHERE feed = ?", feed)
	return slices.DeleteFunc(slices.Clone(setup), func(s schema.Statement) bool { return slices.Contains(ran, statementHash(s)) }), err
}

// statementHash is the same however the statement is laid out.
func statementHash(s schema.Statement) string {
	sum := sha256.Sum256([]byte(oneLine(s)))
	return hex.EncodeToString(sum[:wordType.Length/2])
}

// runScript runs statements for their effect.
func runScript(ctx context.Context, r sqlRunner, timeout time.Duration, statements ...schema.Statement) error {
	return eachStatement(ctx, r, timeout, statements, func(ctx context.Context, text string) error {
		_, err := r.on.ExecContext(ctx, text)
		return classify(r.dialect, err)
	})
}

// eachStatement hands statements to send, and tells what is their fault from an outage.
func eachStatement(ctx context.Context, r sqlRunner, timeout time.Duration, statements []schema.Statement, send func(context.Context, string) error) error {
	if err := r.execAll(ctx, r.dialect.BeforeScript()); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, statement := range statements {
		err := send(limited, statement.Text)
		if err == nil {
			continue
		}
		if limited.Err() != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w of %s", errTimedOut, timeout)
		} else if setup, ok := errors.AsType[*SetupError](err); ok {
			err = setup.Err // our own login works, so this is about something that the statement asks for
		}
		return fmt.Errorf("%s: %w", excerpt(statement), err)
	}
	return nil
}

var errTimedOut = errors.New("it ran past the timeout")

// excerpt is enough of a statement to find it by.
func excerpt(s schema.Statement) string {
	const length = 48
	text := []rune(oneLine(s))
	if len(text) > length {
		text = append(text[:length], '…')
	}
	return "`" + string(text) + "`"
}
