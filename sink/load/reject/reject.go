// Package reject reads the messages that could not be loaded, and records which bucket has taken them over in a replay.
package reject

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var rejectTable = dialect.Table{Name: "ctrl_reject", PrimaryKey: []string{"bucket_id", "message_no"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Number, "bucket_id, message_no"), layout.Required(layout.Note, "origin, reason"),
	layout.Required(layout.Payload, "payload, envelope"), layout.Required(layout.Timestamp, "rejected_at"),
	layout.Optional(layout.Timestamp, "first_rejected_at"), layout.Optional(layout.Number, "key_version"),
)}

// FirstRejectedAt is when a reject first came, before any replay that it failed.
const FirstRejectedAt = "COALESCE(first_rejected_at, rejected_at)"

// RejectScope starts the scope of a replayed reject's receipt; its bucket's id follows. Such receipts are not
// stored: the reject's row, which the replay deletes, is what only one transaction can take.
const RejectScope = "rejects/"

const rejectPage = 1000

var ErrOtherReplay = errors.New("another replay has taken some of the same rejects, so this one reads them again")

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
	return bucketer.Receipt{Scope: RejectScope + strconv.FormatInt(r.Bucket, 10), Seq: uint64(r.Message)}
}

// Of reads a receipt that Reject.Receipt made, and reports false for any other.
func Of(r bucketer.Receipt) (bucket int64, message int, ok bool) {
	text, ok := strings.CutPrefix(r.Scope, RejectScope)
	bucket, err := strconv.ParseInt(text, 10, 64)
	return bucket, int(r.Seq), ok && err == nil
}

func IsReplay(scope string) bool { return strings.HasPrefix(scope, RejectScope) }

func selectRejects(s *sqldb.Store) string {
	return "SELECT bucket_id, message_no, origin, reason, " + s.Dialect.Long("payload") + ", rejected_at FROM ctrl_reject WHERE feed = ?"
}

// Each visits a feed's rejects, newest first. A limit of zero is no limit.
func Each(ctx context.Context, s *sqldb.Store, feed string, limit int, visit func(Reject) error) error {
	var r Reject
	return s.Read.Bulk().Each(ctx, selectRejects(s)+" ORDER BY bucket_id DESC, message_no DESC"+s.Limit(limit),
		sqldb.Args{feed}, r.fields(), func() error { return visit(r) })
}

// Head is a reject with only the start of its payload.
type Head struct {
	Reject
	Size int64 // of the whole payload
}

// Newest returns a feed's newest rejects, newest first, each cut to so many bytes by the database.
func Newest(ctx context.Context, s *sqldb.Store, feed string, limit, bytes int) ([]Head, error) {
	// Db2 pads a value that is shorter than the part asked for.
	head := fmt.Sprintf("CASE WHEN LENGTH(payload) > %[1]d THEN SUBSTR(payload, 1, %[1]d) ELSE payload END", bytes)
	query := "SELECT bucket_id, message_no, origin, reason, " + s.Dialect.Long(head) +
		", rejected_at, LENGTH(payload) FROM ctrl_reject WHERE feed = ? ORDER BY bucket_id DESC, message_no DESC" + s.Limit(limit)
	return sqldb.Collect(ctx, s.Read, query, sqldb.Args{feed}, func(r *Head) []any { return append(r.fields(), &r.Size) })
}

// After returns a page of the rejects that follow one, oldest first, and none of a bucket after last.
// A page is all of one bucket, whose byte limit bounds it.
func After(ctx context.Context, s *sqldb.Store, feed string, after Reject, last int64) ([]Reject, error) {
	read := s.Read.Bulk()
	for bucket, message := after.Bucket, after.Message; ; message = 0 {
		where, values := " AND bucket_id = ? AND message_no > ? ORDER BY message_no"+s.Limit(rejectPage), sqldb.Args{feed, bucket, message}
		// A query has only one long column. Envelopes come first, so that each payload that is still there has one.
		envelopes := map[int64][]byte{}
		var r Reject
		err := read.Each(ctx, "SELECT message_no, "+s.Dialect.Long("envelope")+" FROM ctrl_reject WHERE feed = ?"+where,
			values, []any{&r.Message, &r.Envelope}, func() error { envelopes[r.Message] = r.Envelope; return nil })
		if err != nil {
			return nil, err
		}
		page, err := sqldb.Collect(ctx, read, selectRejects(s)+where, values, (*Reject).fields)
		for i := range page {
			var found bool
			if page[i].Envelope, found = envelopes[page[i].Message]; !found {
				return nil, ErrOtherReplay
			}
		}
		if err != nil || len(page) > 0 {
			return page, err
		}
		err = read.One(ctx, "SELECT MIN(bucket_id) FROM ctrl_reject WHERE feed = ? AND bucket_id > ?", sqldb.Args{feed, bucket}, &bucket)
		if err != nil || bucket == 0 || bucket > last {
			return nil, err
		}
	}
}

// LastBucket returns the newest bucket of a feed that has a reject, or zero.
func LastBucket(ctx context.Context, s *sqldb.Store, feed string) (bucket int64, err error) {
	err = s.Read.Bulk().One(ctx, "SELECT MAX(bucket_id) FROM ctrl_reject WHERE feed = ?", sqldb.Args{feed}, &bucket)
	return bucket, err
}

// ReadTimes returns when each of a bucket's rejects first came, by message number.
func ReadTimes(ctx context.Context, r sqldb.Runner, bucket int64) (map[int]time.Time, error) {
	times := map[int]time.Time{}
	var number int64
	var at time.Time
	err := r.Each(ctx, "SELECT message_no, "+FirstRejectedAt+" FROM ctrl_reject WHERE bucket_id = ?", sqldb.Args{bucket}, []any{&number, &at}, func() error {
		times[int(number)] = at
		return nil
	})
	return times, err
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{rejectTable, TransferTable}
