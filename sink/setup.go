package sink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var setupTable = dialect.Table{Name: "ctrl_setup", PrimaryKey: []string{"feed", "statement_hash"}, Columns: slices.Concat(
	required(nameType, "feed"), required(wordType, "statement_hash"), required(noteType, "statement_text"),
)}

// SetUp runs the setup statements that are still to run, those of deliverers first. One that fails holds back only
// the later ones of its own list, and is tried again before its deliverer or task next runs.
func (f *Feed) SetUp(ctx context.Context) (failures []error, err error) {
	for _, owned := range scriptsOf(f.Feed) {
		if err := f.setUp(ctx, owned.Script); err != nil && isOutage(ctx, err) {
			return nil, err
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", owned.owner, err))
		}
	}
	return failures, nil
}

func (f *Feed) setUp(ctx context.Context, script *schema.Script) error {
	if len(script.Setup) == 0 {
		return nil
	}
	ran, err := setupsRun(ctx, f.store.read, f.Name)
	if err != nil {
		return err
	}
	for _, statement := range script.Setup {
		if slices.Contains(ran, statementHash(statement)) {
			continue
		}
		if err := f.runOnce(ctx, statement); err != nil {
			return fmt.Errorf("setup: %w", err)
		}
	}
	return nil
}

func setupsRun(ctx context.Context, r sqlRunner, feed string) (hashes []string, err error) {
	return column[string](ctx, r, "SELECT statement_hash FROM ctrl_setup WHERE feed = ?", feed)
}

// runOnce runs a setup statement, or waits for the gateway that does. Its record comes first, as the lock.
func (f *Feed) runOnce(ctx context.Context, statement schema.Statement) error {
	for {
		var recording error
		err := f.store.transact(ctx, persistent, func(tx *transaction) error {
			if recording = tx.exec(ctx, recordSetup(tx.dialect, f.Name, statement)); recording != nil {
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
func recordSetup(d dialect.Dialect, feed string, s schema.Statement) string {
	return "INSERT INTO ctrl_setup (feed, statement_hash, statement_text) VALUES (" +
		dialect.List([]string{feed, statementHash(s), storable(d, note(oneLine(s.Text)))}, dialect.Literal) + ")"
}

// statementHash is the same however the statement is laid out.
func statementHash(s schema.Statement) string {
	sum := sha256.Sum256([]byte(oneLine(s.Text)))
	return hex.EncodeToString(sum[:wordType.Length/2])
}

// ownedSetup is the part of a script's setup that is still to run.
type ownedSetup struct {
	ownedScript
	pending []schema.Statement
}

// pendingSetups lists what SetUp would run, given the hashes of what each feed has run.
func pendingSetups(feeds []*schema.Feed, ran map[string][]string) (setups []ownedSetup) {
	for _, feed := range feeds {
		hashes := slices.Clone(ran[feed.Name])
		for _, owned := range scriptsOf(feed) {
			setup := ownedSetup{ownedScript: owned}
			for _, statement := range owned.Setup {
				if hash := statementHash(statement); !slices.Contains(hashes, hash) {
					setup.pending, hashes = append(setup.pending, statement), append(hashes, hash)
				}
			}
			if len(setup.pending) > 0 {
				setups = append(setups, setup)
			}
		}
	}
	return setups
}

func (s *Store) pendingSetups(ctx context.Context, feeds []*schema.Feed) ([]ownedSetup, error) {
	ran, err := map[string][]string{}, checkFormat(ctx, s.read)
	if errors.Is(err, ErrOldFormat) { // ctrl_setup is the same in every format
		err = nil
	}
	for _, feed := range feeds {
		if err == nil && HasSQL(feed) {
			ran[feed.Name], err = setupsRun(ctx, s.read, feed.Name)
		}
	}
	if errors.Is(err, ErrNoTables) {
		err = nil
	}
	return pendingSetups(feeds, ran), err
}

// planSetups returns setup statements as a plan ends with them, each with its record.
func planSetups(d dialect.Dialect, setups []ownedSetup) (statements []string) {
	if len(setups) > 0 {
		statements = d.BeforeScript()
	}
	for _, setup := range setups {
		for _, statement := range setup.pending {
			statements = append(statements, statement.Text, d.Rewrite(recordSetup(d, setup.feed.Name, statement)))
		}
	}
	return statements
}
