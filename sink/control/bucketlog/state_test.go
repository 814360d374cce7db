package bucketlog_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// moves maps the statuses that an operation may change to their results. An empty result means that the row is gone.
type moves = map[bucketlog.Status]bucketlog.Status

type operation func(context.Context, *sqldb.Tx, bucketlog.Bucket) error

func ignoreMoved(_ bool, err error) error { return err }

var operations = map[string]struct {
	run     operation
	moves   moves
	refuses bool // true if any other status is an error; otherwise the bucket is left unchanged
}{
	"ReserveCreated": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.ReserveCreated(ctx, tx, b.ID, time.Now())
	}, moves{"created": "loading"}, true},
	"MarkLoaded": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return ignoreMoved(bucketlog.MarkLoaded(ctx, tx, b.ID))
	}, moves{"loading": "loaded"}, false},
	"MarkDelivering": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.MarkDelivering(ctx, tx, b.ID)
	}, moves{"loaded": "delivering", "delivering": "delivering", "delivered": "delivering"}, true},
	"MarkDelivered": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.MarkDelivered(ctx, tx, time.Now(), "bucket_id = ?", b.ID)
	}, moves{"loaded": "delivered", "delivering": "delivered"}, false},
	"MarkDetached": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return ignoreMoved(bucketlog.MarkDetached(ctx, tx, b))
	}, moves{"delivered": "detached", "abandoned": "detached"}, true},
	"MarkDropped": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return ignoreMoved(bucketlog.MarkDropped(ctx, tx, b, time.Now()))
	}, moves{"delivered": "deleted", "detached": "deleted"}, true},
	"Remove": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return ignoreMoved(bucketlog.Remove(ctx, tx, b))
	}, moves{"loading": "", "detached": ""}, true},
	"Abandon": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.Abandon(ctx, tx, b.ID)
	}, moves{"loading": ""}, false},
	"AbandonCreated": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.AbandonCreated(ctx, tx, b.ID)
	}, moves{"created": "abandoned"}, false},
	"MarkRetracted": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.MarkRetracted(ctx, tx, b.ID, time.Now())
	}, moves{"loaded": "delivered", "delivering": "delivered", "deleted": "retracted"}, false},
	"Reopen": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.Reopen(ctx, tx, b.ID)
	}, moves{"loading": "loading", "deleted": "loading", "retracted": "loading"}, true},
	"MarkReplayed": {func(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) error {
		return bucketlog.MarkReplayed(ctx, tx, b.ID, time.Now())
	}, moves{"loaded": "loaded", "delivering": "loaded", "delivered": "loaded"}, true},
}

func TestABucketMakesOnlyLegalTransitions(t *testing.T) {
	ctx := t.Context()
	url := "sqlite:" + filepath.Join(t.TempDir(), "warehouse.db")
	s, err := sqldb.Open([]sink.Database{sqlite.Database}, url, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := migrate.Prepare(ctx, s); err != nil {
		t.Fatal(err)
	}
	statuses := append([]bucketlog.Status{bucketlog.Created, bucketlog.Abandoned}, bucketlog.Statuses...)
	var id int64
	for name, op := range operations {
		for _, from := range statuses {
			id++
			var opErr error
			var after []bucketlog.Bucket
			err := s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
				err := tx.Exec(ctx, "INSERT INTO ctrl_bucket (bucket_id, feed, status) VALUES (?, 'f', ?)", id, string(from))
				if err != nil {
					return err
				}
				opErr = op.run(ctx, tx, bucketlog.Bucket{ID: id, Status: from})
				after, err = bucketlog.Read(ctx, tx.Runner, "bucket_id = ?", id)
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			want, legal := op.moves[from]
			var wantErr error
			if !legal {
				want = from
				if op.refuses {
					wantErr = bucketlog.ErrIllegalTransition
				}
			}
			var got bucketlog.Status
			if len(after) > 0 {
				got = after[0].Status
			}
			if got != want || !errors.Is(opErr, wantErr) {
				t.Errorf("%s from %s: status %q and error %v, want %q and %v", name, from, got, opErr, want, wantErr)
			}
		}
	}
}
