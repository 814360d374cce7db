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
	required(nameType, "feed"), required(wordType, "statement_hash"), required(noteType, "statement_text"), required(timestampType, "ran_at"),
)}

// script runs the user's own SQL, for a sql deliverer, a job or a metric. The database gets it as it is written.
type script struct {
	*schema.Script
	timeout time.Duration // for all the statements of a run
	isSetUp atomic.Bool
}

// setUp runs the setup statements that the feed has not run in this database, each in a transaction of its own.
func (sc *script) setUp(ctx context.Context, f *Feed) error {
	if len(sc.Setup) == 0 || sc.isSetUp.Load() {
		return nil
	}
	pending, err := pendingSetup(ctx, f.store.read, f.Name, sc.Setup)
	if err != nil {
		return err
	}
	for _, statement := range pending {
		err := f.store.transact(ctx, persistent, func(tx *transaction) error {
			// The record comes first, as the lock against other gateways.
			err := tx.exec(ctx, "INSERT INTO ctrl_setup (feed, statement_hash, statement_text, ran_at) VALUES (?, ?, ?, ?)",
				f.Name, statementHash(statement), note(statement.Text), f.store.Now())
			if hasFault(err, dialect.Duplicate) {
				return errTaken
			}
			if err != nil {
				return err
			}
			return runScript(ctx, tx.sqlRunner, bulkTimeout, statement)
		})
		if err != nil && !errors.Is(err, errTaken) {
			return fmt.Errorf("setup: %w", err)
		}
	}
	sc.isSetUp.Store(true)
	return nil
}

func pendingSetup(ctx context.Context, r sqlRunner, feed string, setup []schema.Statement) ([]schema.Statement, error) {
	ran, err := column[string](ctx, r, "SELECT statement_hash FROM ctrl_setup WHERE feed = ?", feed)
	return slices.DeleteFunc(slices.Clone(setup), func(s schema.Statement) bool { return slices.Contains(ran, statementHash(s)) }), err
}

// statementHash is the same however the statement is laid out.
func statementHash(s schema.Statement) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(s.Text), " ")))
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
	text := []rune(strings.Join(strings.Fields(s.Text), " "))
	if len(text) > length {
		text = append(text[:length], '…')
	}
	return "`" + string(text) + "`"
}
