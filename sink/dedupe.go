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
