package dedupe

import (
	"context"
	"errors"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// MayBeCorrected reports whether copies of a bucket's messages may have been loaded after its window, and can be told
// from new messages that use their keys again.
func MayBeCorrected(f *control.Feed, b bucketlog.Bucket) bool {
	return !b.RetractedAt.IsZero() && f.ComesFromBody(f.EventTime)
}

// holding is what the warehouse has of an archived bucket's messages.
type holding struct {
	Verdicts bucketer.Verdicts
	stored   bool // the verdicts were recorded, and not worked out from the archive and the log
	// Certain says that the warehouse has the rows of exactly those that are Loaded.
	Certain bool
	Rejects map[int]time.Time
}

// ReadHolding takes the bucket's row of the log, which has only an ID if the warehouse lacks it or has forgotten it.
func (f *Keys) ReadHolding(ctx context.Context, r sqldb.Runner, b bucketlog.Bucket, contents *bucketer.Bucket) (h holding, err error) {
	h.Verdicts = contents.Verdicts()
	stored, err := readVerdicts(ctx, r, b.ID, len(h.Verdicts))
	if err != nil {
		return h, err
	}
	if h.Rejects, err = reject.ReadTimes(ctx, r, b.ID); err != nil {
		return h, err
	}
	present := !b.EndedAt.IsZero() && b.RetractedAt.IsZero()
	if stored != nil {
		h.Verdicts, h.stored, h.Certain = stored, true, present
		return h, nil
	}
	transfers, err := reject.ReadTransfers(ctx, r, b.ID)
	if err != nil {
		return h, err
	}
	var readable, possible int64
	for e := range contents.Entries() {
		_, moved := transfers[e.Number]
		_, rejected := h.Rejects[e.Number]
		switch verdict := &h.Verdicts[e.Number-1]; {
		case verdict.IsResend() || e.Shed:
		case moved || rejected:
			*verdict = bucketer.LeftOut
		case *verdict == bucketer.Loaded:
			readable, possible = readable+1, possible+1
		default:
			possible++
		}
	}
	// If neither count fits, the feed's filter has changed since.
	h.Certain = present && (b.Loaded == readable || b.Loaded == possible)
	return h, nil
}

// readVerdicts returns nil if none are stored.
func readVerdicts(ctx context.Context, r sqldb.Runner, bucket int64, messages int) (bucketer.Verdicts, error) {
	var data []byte
	err := r.One(ctx, "SELECT "+r.Dialect.Long("verdicts")+" FROM ctrl_dedupe_bucket WHERE bucket_id = ?", sqldb.Args{bucket}, &data)
	if errors.Is(err, sqldb.ErrNoRow) || err == nil && len(data) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	verdicts, err := bucketer.DecodeVerdicts(data, messages)
	if err != nil {
		return nil, sqldb.Refusal(err.Error())
	}
	return verdicts, nil
}

// LacksKeys reports whether some bucket of a window, other than the one given, may have keys that are not stored.
func (f *Keys) LacksKeys(ctx context.Context, r sqldb.Runner, bucket int64, window KeyWindow) (bool, error) {
	if window.unreadable {
		return true, nil
	}
	var lacking int64
	err := r.Bulk().One(ctx, `SELECT COUNT(*) FROM ctrl_bucket b WHERE feed = ? AND ended_at >= ? AND ended_at <= ? AND bucket_id <> ? AND loaded_count > 0
		AND NOT EXISTS (SELECT 1 FROM ctrl_dedupe_bucket k WHERE k.bucket_id = b.bucket_id AND k.keys_version = ?)`,
		sqldb.Args{f.Name, window.from, window.to, bucket, f.Version}, &lacking)
	if err != nil || lacking > 0 || !window.precedesArchive {
		return lacking > 0, err
	}
	// Buckets may have left both the archive and the log.
	forgotten, err := f.PrunedTo(ctx, r)
	if err != nil || forgotten == 0 {
		return false, err
	}
	var oldest time.Time
	err = r.One(ctx, "SELECT MIN(ended_at) FROM ctrl_bucket WHERE feed = ?", sqldb.Args{f.Name}, &oldest)
	return oldest.IsZero() || oldest.After(window.from), err
}
