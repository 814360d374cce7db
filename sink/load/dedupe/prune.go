package dedupe

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// pinTable has the keys of rejects. Sightings of these outlive their window, so that a reject that its producer has
// sent again is a repeat whenever it is replayed.
var pinTable = dialect.Table{Name: "ctrl_dedupe_pin", PrimaryKey: []string{"bucket_id", "message_no", "key_hash"}, Indexes: [][]string{{"key_hash"}}, Columns: slices.Concat(
	layout.Required(layout.Word, "key_hash"), layout.Required(layout.Number, "bucket_id, message_no"), layout.Required(layout.Name, "feed"),
)}

// RejectReader makes a function that reads a reject by a layout. That returns nil for one that does not fit it.
type RejectReader func(layout *schema.Feed) func(reject.Reject) value.Row

// isUnpinned is the condition for a row of ctrl_reject whose key some version of the feed has not looked for.
const isUnpinned = "COALESCE(key_version, 0) < ?"

// PruneKeys removes the keys that are past their window, unless a reject has the same, or a replay needs them.
func (f *Keys) PruneKeys(ctx context.Context, now time.Time, keep Retention) error {
	s := f.Store
	rules, err := f.readKeyRules(ctx, s.Read)
	if err != nil {
		return err
	}
	cutoff := now.Add(-rules.within)
	if err := f.pruneVerdicts(ctx, now, cutoff.Add(-keep.Log)); err != nil || rules.within == 0 { // zero if it never had dedupe
		return err
	}
	if keep.ReadRejects != nil && f.Dedupe != nil {
		if err := f.pinRejects(ctx, rules, keep.ReadRejects); err != nil {
			return err
		}
	}
	// This is a transaction of its own, so that no replay waits for the long one below.
	err = s.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		// A gateway with a later version may have a longer window.
		if err := f.CheckVersion(ctx, tx.Runner); err != nil {
			return err
		}
		if f.Dedupe != nil {
			var oldest time.Time
			err := tx.Bulk().One(ctx, "SELECT MIN("+reject.FirstRejectedAt+") FROM ctrl_reject WHERE feed = ? AND "+isUnpinned, sqldb.Args{f.Name, f.Version}, &oldest)
			if err != nil {
				return err
			}
			if !oldest.IsZero() && oldest.Before(now) {
				cutoff = oldest.Add(-rules.within)
			}
		}
		return tx.Bulk().Exec(ctx, `UPDATE ctrl_dedupe_bucket SET keys_version = 0
			WHERE feed = ? AND keys_version > 0 AND seen_at < ? AND (kept_until IS NULL OR kept_until <= ?)`, f.Name, cutoff, now)
	})
	if err != nil {
		return err
	}
	if err := f.prunePins(ctx); err != nil {
		return err
	}
	return s.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		for _, table := range []string{dedupeTable.Name, pastKeyTable.Name} {
			err := tx.Bulk().Exec(ctx, "DELETE FROM "+table+` WHERE feed = ? AND seen_at < ?
				AND NOT EXISTS (SELECT 1 FROM ctrl_dedupe_pin p WHERE p.key_hash = `+table+`.key_hash)
				AND NOT EXISTS (SELECT 1 FROM ctrl_dedupe_bucket b WHERE b.bucket_id = `+table+".bucket_id AND b.kept_until > ?)", f.Name, cutoff, now)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// pruneVerdicts keeps those of a bucket that has left the log while one within its window may still be replayed.
func (f *Keys) pruneVerdicts(ctx context.Context, now, before time.Time) error {
	forgotten, err := f.PrunedTo(ctx, f.Store.Read)
	if err != nil || forgotten == 0 {
		return err
	}
	return f.Store.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		return tx.Bulk().Exec(ctx, `DELETE FROM ctrl_dedupe_bucket WHERE bucket_id <= ? AND feed = ? AND seen_at < ? AND (kept_until IS NULL OR kept_until <= ?)`,
			forgotten, f.Name, before, now)
	})
}

// prunePins removes those of rejects that are gone. A reject that has only moved needs its old pin until it has a new one.
func (f *Keys) prunePins(ctx context.Context) error {
	return f.Store.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		if f.Dedupe == nil {
			return tx.Bulk().Exec(ctx, "DELETE FROM ctrl_dedupe_pin WHERE feed = ?", f.Name)
		}
		return tx.Bulk().Exec(ctx, `DELETE FROM ctrl_dedupe_pin WHERE feed = ?
			AND NOT EXISTS (SELECT 1 FROM ctrl_reject r WHERE r.bucket_id = ctrl_dedupe_pin.bucket_id AND r.message_no = ctrl_dedupe_pin.message_no)
			AND NOT EXISTS (SELECT 1 FROM ctrl_reject WHERE feed = ? AND first_rejected_at < rejected_at AND `+isUnpinned+")", f.Name, f.Name, f.Version)
	})
}

// pinRejects reads the keys of the rejects that this version has not read. It reads only a key's own columns,
// so whatever else is wrong with a reject does not matter.
func (f *Keys) pinRejects(ctx context.Context, rules *keyRules, reader RejectReader) error {
	s := f.Store
	buckets, err := sqldb.Column[int64](ctx, s.Read.Bulk(), "SELECT DISTINCT bucket_id FROM ctrl_reject WHERE feed = ? AND "+isUnpinned, f.Name, f.Version)
	if err != nil || len(buckets) == 0 {
		return err
	}
	// A reject's record type may be what is wrong with it, so each is tried.
	layouts := []*schema.Feed{f.Feed.Feed}
	for _, record := range f.Records {
		layouts = append(layouts, record.Layout)
	}
	var readers []keyReader
	for _, rule := range rules.since(time.Time{}) {
		for _, layout := range layouts {
			readers = append(readers, keyReader{rule, reader(layout.PartialLayout(rule.Columns()...))})
		}
	}
	for _, bucket := range buckets {
		for after := (reject.Reject{Bucket: bucket}); ; {
			page, err := reject.After(ctx, s, f.Name, after, bucket)
			if err != nil && !errors.Is(err, reject.ErrOtherReplay) { // the next pass finds them where they are then
				return err
			}
			if len(page) == 0 {
				break
			}
			if err := f.pinPage(ctx, page, readers); err != nil {
				return err
			}
			after = page[len(page)-1]
		}
	}
	return nil
}

type keyReader struct {
	rule *bucketer.KeyRule
	read func(reject.Reject) value.Row
}

// pinPage takes rejects of one bucket, in order. Pins of earlier versions stay, since this one may read less.
func (f *Keys) pinPage(ctx context.Context, page []reject.Reject, readers []keyReader) error {
	type pin struct {
		key     string
		message int64
	}
	pins := map[pin]bool{}
	for _, r := range page {
		for _, reader := range readers {
			if row := reader.read(r); row != nil {
				if key, ok := reader.rule.Key(row); ok {
					pins[pin{hex.EncodeToString(key[:]), r.Message}] = true
				}
			}
		}
	}
	const ofPage = " WHERE bucket_id = ? AND message_no >= ? AND message_no <= ?"
	bucket := page[0].Bucket
	bounds := sqldb.Args{bucket, page[0].Message, page[len(page)-1].Message}
	return f.Store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		// The lock keeps other cleaners out, and replays, which write a bucket's rejects anew.
		if err := control.LockLedger(ctx, tx, f.Name); err != nil {
			return err
		}
		// Rejects that were written since the page was read wait for the next pass.
		err := tx.Exec(ctx, "UPDATE ctrl_reject SET key_version = ?"+ofPage+" AND rejected_at <= ?", slices.Concat(sqldb.Args{f.Version}, bounds, sqldb.Args{page[0].RejectedAt})...)
		if err != nil {
			return err
		}
		stored, err := sqldb.Collect(ctx, tx.Runner, "SELECT key_hash, message_no FROM ctrl_dedupe_pin"+ofPage, bounds, func(p *pin) []any { return []any{&p.key, &p.message} })
		if err != nil {
			return err
		}
		for _, p := range stored {
			delete(pins, p)
		}
		return tx.Insert(ctx, pinTable.Name, layout.Names(pinTable.Columns), func(yield func([]any) bool) {
			for p := range pins {
				if !yield(sqldb.Args{p.key, bucket, p.message, f.Name}) {
					return
				}
			}
		})
	})
}

// Retention says how long control tables keep what is finished.
type Retention struct {
	Log     time.Duration // the rows of deleted buckets
	Digests time.Duration
	// ReadRejects finds the dedupe keys that rejects need. Without it, they need all that came after their window began.
	ReadRejects RejectReader
}
