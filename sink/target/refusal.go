package target

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Screener is a target that can tell beforehand which messages it cannot take. Package deliver sets those aside, as it
// does the messages for which the database refuses a Write.
type Screener interface {
	// Screen runs before each try, outside its transaction. A message may come several times; its first reason counts.
	Screen(ctx context.Context, r sqldb.Runner, rows Staged) ([]Refusal, error)
}

// Refusal is a message that a target cannot take.
type Refusal struct {
	Message int64 // the value of layout.MessageColumn in its rows
	Reason  string
}

// Subset narrows a [Staged] to some of its bucket's messages. The zero value is the whole bucket.
type Subset struct {
	// Source is a table expression that takes the place of the bucket's partition, or empty.
	Source string
	// Messages is a condition on layout.MessageColumn, or empty.
	Messages string
	// Adding says that the target already has the bucket's other messages, and that these come on top.
	Adding bool
}

// source returns a table expression for all staged rows of the subset's messages.
func (s Staged) source() string {
	source := cmp.Or(s.Source, s.Feed.Partition(s.Bucket.ID))
	if s.Messages == "" {
		return source
	}
	return fmt.Sprintf("(SELECT * FROM %s m WHERE %s)", source, s.Messages)
}
