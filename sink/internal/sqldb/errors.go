package sqldb

import (
	"context"
	"errors"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var (
	// ErrFeedChanged says that another gateway has stored a new version of the feed. Store.Feed returns it.
	ErrFeedChanged = errors.New("another gateway has changed the feed's definition")

	ErrNoRow = errors.New("a row of the control tables is missing")
)

// SetupError says that the database's URL or login is wrong, which retrying cannot mend.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// RefusalError says that what the database holds does not fit this program or a feed file, and what to do.
type RefusalError struct{ Reasons []string }

func (e *RefusalError) Error() string { return strings.Join(e.Reasons, "\n") }

func Refusal(reason string) error { return &RefusalError{[]string{reason}} }

// DriverError is an error from the database, with the dialect's verdict on it.
type DriverError struct {
	Fault dialect.Fault
	Err   error
}

func (e *DriverError) Error() string { return e.Err.Error() }
func (e *DriverError) Unwrap() error { return e.Err }

func Classify(d dialect.Dialect, err error) error {
	if err == nil {
		return nil
	}
	fault := d.Classify(err)
	if fault == dialect.Setup {
		return &SetupError{Err: err}
	}
	return &DriverError{Fault: fault, Err: err}
}

func HasFault(err error, fault dialect.Fault) bool {
	failure, ok := errors.AsType[*DriverError](err)
	return ok && failure.Fault == fault
}

// IsOutage reports whether an error says nothing about the work that it ended.
func IsOutage(ctx context.Context, err error) bool {
	_, setup := errors.AsType[*SetupError](err)
	return setup || ctx.Err() != nil || errors.Is(err, ErrFeedChanged) || HasFault(err, dialect.Away)
}

var ErrTaken = errors.New("another gateway has the delivery")
