package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var claimTable = dialect.Table{Name: "ctrl_claim", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
	required(nameType, "feed"), required(wordType, "owner_id, token"), required(numberType, "generation"),
)}

// Claim returns the warehouse's claim on the feed's queue, which is zero before the first, and whether the feed has
// ever read a scope. It also answers for a database that has no tables yet, or those of an earlier format.
func (l ReceiptLog) Claim(ctx context.Context, scope string) (claim bucketer.Claim, hasRead bool, err error) {
	sequences := sequenceTable.Name
	switch err = checkFormat(ctx, l.read); {
	case errors.Is(err, ErrNoTables):
		return claim, false, nil
	case errors.Is(err, ErrOldFormat):
		sequences, err = receiptTable.Name, nil
	case err == nil:
		claim, err = readClaim(ctx, l.read, l.feed)
	}
	var rows int64
	if err == nil {
		err = l.read.one(ctx, "SELECT COUNT(*) FROM "+sequences+" WHERE feed = ? AND scope = ?", args{l.feed, scope}, &rows)
	}
	if err != nil {
		return claim, false, fmt.Errorf("read the claim on the queue: %w", err)
	}
	return claim, rows > 0, nil
}

func readClaim(ctx context.Context, r sqlRunner, feed string) (claim bucketer.Claim, err error) {
	err = r.one(ctx, "SELECT owner_id, generation, token FROM ctrl_claim WHERE feed = ?", args{feed}, &claim.Owner, &claim.Generation, &claim.Token)
	if errors.Is(err, errNoRow) {
		return claim, nil
	}
	return claim, err
}

// RenewClaim stores the claim's next generation, and returns it.
func (l ReceiptLog) RenewClaim(ctx context.Context) (claim bucketer.Claim, err error) {
	renew := func(tx *transaction) error {
		err := tx.upsert(ctx, "UPDATE ctrl_claim SET generation = generation + 1, token = ? WHERE feed = ?",
			"INSERT INTO ctrl_claim (owner_id, generation, token, feed) VALUES ("+dialect.Literal(rand.Text())+", 1, ?, ?)", rand.Text(), l.feed)
		if err == nil {
			claim, err = readClaim(ctx, tx.sqlRunner, l.feed)
		}
		return err
	}
	if err = l.store.transact(ctx, patient, renew); hasFault(err, dialect.Duplicate) { // another gateway made the first
		err = l.store.transact(ctx, patient, renew)
	}
	if err != nil {
		return claim, fmt.Errorf("renew the claim on the queue: %w", err)
	}
	return claim, nil
}

// DropClaim makes the next claim that of a new owner, which no copy of this database covers.
func (l ReceiptLog) DropClaim(ctx context.Context) error {
	_, err := l.store.update(ctx, "DELETE FROM ctrl_claim WHERE feed = ?", l.feed)
	return err
}
