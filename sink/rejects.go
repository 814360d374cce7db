package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var rejectTable = dialect.Table{Name: "ctrl_reject", PrimaryKey: []string{"bucket_id", "message_no"}, Columns: slices.Concat(
	required(nameType, "feed"), required(numberType, "bucket_id, message_no"), required(noteType, "origin, reason"),
	required(payloadType, "payload, envelope"), required(timestampType, "rejected_at"),
	optional(timestampType, "first_rejected_at"), optional(numberType, "key_version"),
)}

// firstRejectedAt is when a reject first came, before any replay that it failed.
const firstRejectedAt = "COALESCE(first_rejected_at, rejected_at)"

// rejectScope starts the scope of a replayed reject's receipt; its bucket's id follows. Such receipts are not
// stored: the reject's row, which the replay deletes, is what only one transaction can take.
const rejectScope = "rejects/"

const rejectPage = 1000

var errOtherReplay = errors.New("another replay has taken some of the same rejects, so this one reads them again")

// Reject is a stored message that could not be loaded.
type Reject struct {
	Bucket     int64
	Message    int64
	Origin     string
	Reason     string
	Payload    []byte
	Envelope   []byte // only from RejectsAfter
	RejectedAt time.Time
}

func (r *Reject) fields() []any {
	return []any{&r.Bucket, &r.Message, &r.Origin, &r.Reason, &r.Payload, &r.RejectedAt}
}

// Receipt identifies the reject in a replay. A bucket that commits with it takes the message over from the
// reject's own. It must take every reject between its first and last of that bucket.
func (r *Reject) Receipt() bucketer.Receipt {
	return bucketer.Receipt{Scope: rejectScope + strconv.FormatInt(r.Bucket, 10), Seq: uint64(r.Message)}
}

// RejectOf reads a receipt that Reject.Receipt made, and reports false for any other.
func RejectOf(r bucketer.Receipt) (bucket int64, message int, ok bool) {
	text, ok := strings.CutPrefix(r.Scope, rejectScope)
	bucket, err := strconv.ParseInt(text, 10, 64)
	return bucket, int(r.Seq), ok && err == nil
}

func isReplay(scope string) bool { return strings.HasPrefix(scope, rejectScope) }

func (s *Store) selectRejects() string {
	return "SELECT bucket_id, message_no, origin, reason, " + s.dialect.Long("payload") + ", rejected_at FROM ctrl_reject WHERE feed = ?"
}

// Rejects visits a feed's rejects, newest first. A limit of zero is no limit.
func (s *Store) Rejects(ctx context.Context, feed string, limit int, visit func(Reject) error) error {
	var r Reject
	return s.read.bulk().each(ctx, s.selectRejects()+" ORDER BY bucket_id DESC, message_no DESC"+s.limit(limit),
		args{feed}, r.fields(), func() error { return visit(r) })
}

// RejectHead is a reject with only the start of its payload.
type RejectHead struct {
	Reject
	Size int64 // of the whole payload
}

// NewestRejects returns a feed's newest rejects, newest first, each cut to so many bytes by the database.
func (s *Store) NewestRejects(ctx context.Context, feed string, limit, bytes int) ([]RejectHead, error) {
	// Db2 pads a value that is shorter than the part asked for.
	head := fmt.Sprintf("CASE WHEN LENGTH(payload) > %[1]d THEN SUBSTR(payload, 1, %[1]d) ELSE payload END", bytes)
	query := "SELECT bucket_id, message_no, origin, reason, " + s.dialect.Long(head) +
		", rejected_at, LENGTH(payload) FROM ctrl_reject WHERE feed = ? ORDER BY bucket_id DESC, message_no DESC" + s.limit(limit)
	return collect(ctx, s.read, query, args{feed}, func(r *RejectHead) []any { return append(r.fields(), &r.Size) })
}

// RejectsAfter returns a page of the rejects that follow one, oldest first, and none of a bucket after last.
// A page is all of one bucket, whose byte limit bounds it.
func (s *Store) RejectsAfter(ctx context.Context, feed string, after Reject, last int64) ([]Reject, error) {
	read := s.read.bulk()
	for bucket, message := after.Bucket, after.Message; ; message = 0 {
		where, values := " AND bucket_id = ? AND message_no > ? ORDER BY message_no"+s.limit(rejectPage), args{feed, bucket, message}
		// A query has only one long column. Envelopes come first, so that each payload that is still there has one.
		envelopes := map[int64][]byte{}
		var r Reject
		err := read.each(ctx, "SELECT message_no, "+s.dialect.Long("envelope")+" FROM ctrl_reject WHERE feed = ?"+where,
			values, []any{&r.Message, &r.Envelope}, func() error { envelopes[r.Message] = r.Envelope; return nil })
		if err != nil {
			return nil, err
		}
		page, err := collect(ctx, read, s.selectRejects()+where, values, (*Reject).fields)
		for i := range page {
			var found bool
			if page[i].Envelope, found = envelopes[page[i].Message]; !found {
				return nil, errOtherReplay
			}
		}
		if err != nil || len(page) > 0 {
			return page, err
		}
		err = read.one(ctx, "SELECT MIN(bucket_id) FROM ctrl_reject WHERE feed = ? AND bucket_id > ?", args{feed, bucket}, &bucket)
		if err != nil || bucket == 0 || bucket > last {
			return nil, err
		}
	}
}

// LastRejected returns the newest bucket of a feed that has a reject, or zero.
func (s *Store) LastRejected(ctx context.Context, feed string) (bucket int64, err error) {
	err = s.read.bulk().one(ctx, "SELECT MAX(bucket_id) FROM ctrl_reject WHERE feed = ?", args{feed}, &bucket)
	return bucket, err
}

func (w *loadWriter) storeRejects(ctx context.Context, tx *transaction) error {
	now := w.feed.store.Now()
	return tx.insert(ctx, "ctrl_reject", []string{"feed", "bucket_id", "message_no", "origin", "reason", "payload", "envelope", "rejected_at", "first_rejected_at"},
		func(yield func([]any) bool) {
			for number, r := range w.bucket.Rejects() {
				first := w.keys.History[number].FirstCame
				if w.keys.Replay {
					first = cmp.Or(first, w.keys.At)
				}
				if !yield(args{w.feed.Name, w.load.ID, number, note(r.Origin), note(r.Reason), notNull(r.Payload), notNull(r.Envelope), now, first}) {
					return
				}
			}
		})
}

// readRejectTimes returns when each of a bucket's rejects first came, by message number.
func readRejectTimes(ctx context.Context, r sqlRunner, bucket int64) (map[int]time.Time, error) {
	times := map[int]time.Time{}
	var number int64
	var at time.Time
	err := r.each(ctx, "SELECT message_no, "+firstRejectedAt+" FROM ctrl_reject WHERE bucket_id = ?", args{bucket}, []any{&number, &at}, func() error {
		times[int(number)] = at
		return nil
	})
	return times, err
}

// historyOfRejects is for a bucket of replayed rejects. It is empty for any other.
func historyOfRejects(ctx context.Context, r sqlRunner, b *bucketer.Bucket) (_ map[int]bucketer.History, err error) {
	history, times := map[int]bucketer.History{}, map[int64]map[int]time.Time{}
	for e := range b.Entries() {
		if !isReplay(e.Receipt.Scope) {
			break
		}
		bucket, number, _ := RejectOf(e.Receipt)
		if times[bucket] == nil {
			if times[bucket], err = readRejectTimes(ctx, r, bucket); err != nil {
				return nil, err
			}
		}
		history[e.Number] = bucketer.History{Reject: true, FirstCame: times[bucket][number]}
	}
	return history, nil
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// takeRejects moves replayed messages out of the buckets that rejected them, and out of the totals, which count
// them again with this bucket. So the ledger has each message once, with its latest outcome.
func (w *loadWriter) takeRejects(ctx context.Context, tx *transaction) error {
	receipts := w.bucket.Receipts()
	for _, scope := range receipts.Scopes() {
		if !isReplay(scope) {
			continue
		}
		bucket, err := strconv.ParseInt(scope[len(rejectScope):], 10, 64)
		if err == nil {
			err = w.takeRejectsOf(ctx, tx, bucket, receipts.Spans(scope))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *loadWriter) takeRejectsOf(ctx context.Context, tx *transaction, bucket int64, runs []bucketer.Span) error {
	var n int64
	for _, run := range runs {
		n += int64(run.Last-run.First) + 1
	}
	taken, err := tx.change(ctx, "DELETE FROM ctrl_reject WHERE bucket_id = ? AND message_no >= ? AND message_no <= ?",
		bucket, int64(runs[0].First), int64(runs[len(runs)-1].Last))
	if err != nil {
		return err
	}
	if taken != n {
		return errOtherReplay
	}
	logged, err := tx.change(ctx, "UPDATE ctrl_bucket SET message_count = message_count - ?, reject_count = reject_count - ? WHERE bucket_id = ?", n, n, bucket)
	if err == nil && logged == 0 {
		err = tx.exec(ctx, "UPDATE ctrl_feed SET pruned_message_count = pruned_message_count - ? WHERE feed = ?", n, w.feed.Name)
	} else if err == nil {
		err = tx.storeTransfers(ctx, bucket, runs, w.load.ID)
	}
	if err != nil {
		return err
	}
	return tx.withdraw(ctx, w.feed.Name, bucketer.Tally{Messages: n, Rejected: n})
}
