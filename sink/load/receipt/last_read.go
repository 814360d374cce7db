package receipt

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// LastRead returns the scope that SetLastRead stored. If there is none, as after an upgrade or a rebuild, it returns the
// scope of the newest receipts, or "".
func (c Claims) LastRead(ctx context.Context) (string, error) {
	claim, err := readClaim(ctx, c.store.Read, c.feed)
	if err != nil || claim.Owner != "" {
		return claim.Owner, err
	}
	scopes, err := sqldb.Column[string](ctx, c.store.Read,
		"SELECT scope FROM ctrl_sequence WHERE feed = ? ORDER BY commit_no DESC", c.feed)
	if err != nil || len(scopes) == 0 {
		return "", err
	}
	return scopes[0], nil
}

// SetLastRead stores the scope that the feed now reads, as the owner of its claim. It is for a source whose queue
// cannot carry a claim itself.
func (c Claims) SetLastRead(ctx context.Context, scope string) error {
	err := c.store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		return tx.Upsert(ctx, "UPDATE ctrl_claim SET owner_id = ? WHERE feed = ?",
			"INSERT INTO ctrl_claim (generation, token, owner_id, feed) VALUES (0, '', ?, ?)", scope, c.feed)
	})
	// A duplicate means that another gateway has just stored it.
	if err != nil && !sqldb.HasFault(err, dialect.Duplicate) {
		return fmt.Errorf("record which queue the feed reads: %w", err)
	}
	return nil
}
