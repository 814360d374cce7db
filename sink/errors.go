package sink

import (
	"context"
	"errors"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var (
	// ErrFeedChanged says that another gateway has stored a new version of the feed. Store.Feed returns it.
	ErrFeedChanged = errors.New("another gateway has changed the feed's definition")
	// ErrNoTables says that no gateway has run on this database yet.
	ErrNoTables = errors.New("the database has no Bucketgate tables yet; `bucketgate run` creates them")
	// ErrOldFormat says that an earlier release wrote the control tables. Prepare upgrades them.
	ErrOldFormat = errors.New("the tables are those of an earlier release; `bucketgate schema apply` upgrades them")
	// ErrUnknownFeed says that no gateway has run the feed on this database yet.
	ErrUnknownFeed = errors.New("no gateway has run this feed on this database")

	errNoRow = errors.New("a row of the control tables is missing")
)

// SetupError says that the database's URL or login is wrong, which retrying cannot mend.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// RefusalError says that what the database holds does not fit this program or a feed file, and what to do.
type RefusalError struct{ Reasons []string }

func (e *RefusalError) Error() string { return strings.Join(e.Reasons, "\n") }

func refusal(reason string) error { return &RefusalError{[]string{reason}} }

// driverError is an error from the database, with the dialect's verdict on it.
type driverError struct {
	fault dialect.Fault
	err   error
}

func (e *driverError) Error() string { return e.err.Error() }
func (e *driverError) Unwrap() error { return e.err }

func classify(d dialect.Dialect, err error) error {
	if err == nil {
		return nil
	}
	fault := d.Classify(err)
	if fault == dialect.Setup {
		return &SetupError{err}
	}
	return &driverError{fault, err}
}

func hasFault(err error, fault dialect.Fault) bool {
	failure, ok := errors.AsType[*driverError](err)
	return ok && failure.fault == fault
}

// IsDatabaseError reports whether the database, or the way to it, is the cause of an error.
func IsDatabaseError(err error) bool {
	_, driver := errors.AsType[*driverError](err)
	_, setup := errors.AsType[*SetupError](err)
	return driver || setup
}

// isOutage reports whether an error says nothing about the work that it ended.
func isOutage(ctx context.Context, err error) bool {
	_, setup := errors.AsType[*SetupError](err)
	return setup || ctx.Err() != nil || errors.Is(err, ErrFeedChanged) || hasFault(err, dialect.Away)
}
