package sink

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var dedupeTable = dialect.Table{Name: "ctrl_dedupe", PrimaryKey: []string{"key_hash"}, Indexes: [][]string{{"feed", "seen_at"}}, Columns: slices.Concat(
	required(wordType, "key_hash"), required(nameType, "feed"), required(timestampType, "seen_at"), required(numberType, "bucket_id"),
)}

// clockSlack is far more than two gateways' readings of the database's clock differ by.
const clockSlack = time.Minute

// dedupeKeys are the business keys that a bucket adds to ctrl_dedupe.
type dedupeKeys struct {
	fresh   []bucketer.Digest
	expired []bucketer.Digest // stored still, but seen before the window
	cutoff  time.Time
	bucket  int64
	seenAt  time.Time // zero for now
}

// markRepeated finds the bucket's repeats without a lock. A key committed afterwards is caught by storeKeys.
func (f *Feed) markRepeated(ctx context.Context, id int64, b *bucketer.Bucket) (keys dedupeKeys, err error) {
	if f.Dedupe == nil {
		return keys, nil
	}
	keys.bucket, keys.cutoff = id, f.store.Now().Add(-f.Dedupe.Within)
	seen := map[bucketer.Digest]bool{}
	err = readKeys(ctx, f.store.read, b.Keys(), func(key bucketer.Digest, seenAt time.Time) {
		if seen[key] = !seenAt.Before(keys.cutoff); !seen[key] {
			keys.expired = append(keys.expired, key)
		}
	})
	if err == nil {
		keys.fresh = b.MarkRepeated(seen)
	}
	return keys, err
}

// readKeys visits those of some keys that are stored.
func readKeys(ctx context.Context, r sqlRunner, keys []bucketer.Digest, visit func(key bucketer.Digest, seenAt time.Time)) error {
	for chunk := range slices.Chunk(keys, r.dialect.Traits().Markers) {
		var text string
		var seenAt time.Time
		in, values := keyIn(chunk)
		err := r.each(ctx, "SELECT key_hash, seen_at FROM ctrl_dedupe WHERE "+in, values, []any{&text, &seenAt}, func() error {
			var key bucketer.Digest
			_, err := hex.Decode(key[:], []byte(text))
			visit(key, seenAt)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) storeKeys(ctx context.Context, tx *transaction, keys dedupeKeys) error {
	for chunk := range slices.Chunk(keys.expired, tx.dialect.Traits().Markers) {
		in, values := keyIn(chunk)
		if err := tx.exec(ctx, "DELETE FROM ctrl_dedupe WHERE "+in+" AND seen_at < ?", append(values, keys.cutoff)...); err != nil {
			return err
		}
	}
	seenAt := cmp.Or(keys.seenAt, f.store.Now())
	err := tx.insert(ctx, "ctrl_dedupe", []string{"key_hash", "feed", "seen_at", "bucket_id"}, func(yield func([]any) bool) {
		for _, key := range keys.fresh {
			if !yield(args{hex.EncodeToString(key[:]), f.Name, seenAt, keys.bucket}) {
				return
			}
		}
	})
	if hasFault(err, dialect.Duplicate) {
		return errOverlap
	}
	return err
}

func keyIn(keys []bucketer.Digest) (condition string, values args) {
	for _, key := range keys {
		values = append(values, hex.EncodeToString(key[:]))
	}
	return "key_hash IN (?" + strings.Repeat(", ?", len(keys)-1) + ")", values
}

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
