package load

import (
	"context"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Gate lets a caller delay a commit. It blocks until the commit may go ahead, and then returns nil. It must return
// an error once ctx has ended. It is called once, in a goroutine of its own. A nil Gate is always open.
type Gate func(ctx context.Context) error

// watch calls the gate, and returns a channel that is closed when it opens. If the gate fails, watch calls fail.
func (g Gate) watch(ctx context.Context, fail context.CancelCauseFunc) <-chan struct{} {
	opened := make(chan struct{})
	if g == nil {
		close(opened)
		return opened
	}
	go func() {
		if err := g(ctx); err != nil {
			fail(err)
			return
		}
		close(opened)
	}()
	return opened
}

// awaitInTransaction runs a query now and then while it waits. Otherwise the database would end the idle transaction,
// as it does for a frozen gateway.
func awaitInTransaction(ctx context.Context, tx *sqldb.Tx, opened <-chan struct{}) error {
	for {
		select {
		case <-opened:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(sqldb.StatementTimeout / 4):
			if err := tx.One(ctx, tx.Dialect.Now(), nil, new(time.Time)); err != nil {
				return err
			}
		}
	}
}
