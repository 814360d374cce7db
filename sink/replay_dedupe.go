package sink

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// clockSlack is far more than two gateways' readings of the database's clock differ by.
const clockSlack = time.Minute

// releaseKeys forgets a bucket's business keys, so that corrected copies of its messages are no repeats.
// The times are there for the index.
func (f *Feed) releaseKeys(ctx context.Context, tx *transaction, b Bucket) error {
	return tx.bulk().exec(ctx, "DELETE FROM ctrl_dedupe WHERE feed = ? AND seen_at >= ? AND seen_at <= ? AND bucket_id = ?",
		f.Name, b.StartedAt.Add(-clockSlack), b.EndedAt.Add(clockSlack), b.ID)
}

// claimKeys finds a replayed bucket's repeats as of the time when it was first loaded: messages whose key another
// bucket saw within the window, before or after.
func (w *replayWriter) claimKeys(ctx context.Context, tx *transaction) error {
	dedupe, at := w.feed.Dedupe, w.replay.EndedAt
	if dedupe == nil || w.done.Retracted {
		return nil
	}
	keys := dedupeKeys{cutoff: at.Add(-dedupe.Within), bucket: w.load.ID, seenAt: at}
	seen, seenLater := map[bucketer.Digest]bool{}, map[bucketer.Digest]bool{}
	err := readKeys(ctx, tx.sqlRunner, w.bucket.Keys(), func(key bucketer.Digest, seenAt time.Time) {
		switch {
		case seenAt.Before(keys.cutoff):
			keys.expired = append(keys.expired, key)
		case seenAt.After(at.Add(dedupe.Within)):
			seenLater[key] = true
		default:
			seen[key] = true
		}
	})
	if err != nil {
		return err
	}
	keys.fresh = slices.DeleteFunc(w.bucket.MarkRepeated(seen), func(key bucketer.Digest) bool { return seenLater[key] })
	return w.feed.storeKeys(ctx, tx, keys)
}
