package sink

import (
	"context"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// target is what one kind of deliverer does. Claiming, ordering, retrying and logging are the same for all.
type target interface {
	tables() []table
	// prepare does what cannot be part of the delivery's transaction. It may be repeated.
	prepare(ctx context.Context, rows staged) error
	write(ctx context.Context, tx *transaction, rows staged) error
	// verify holds the target against the ledger, and describes each mismatch.
	verify(ctx context.Context, r sqlRunner, deliverer int64) ([]string, error)
	// prune runs when the log forgets the buckets up to an id.
	prune(ctx context.Context, tx *transaction, bucket int64) error
	// retract removes what the delivery of a bucket wrote, and says what it cannot. It runs under the deliverer's lock,
	// for a delivery that had rows, and never where they are permanent. The bucket's partition may be long gone, or
	// hold the rows of a replay. The caller mends ctrl_deliverer and ctrl_bucket_deliverer.
	retract(ctx context.Context, tx *transaction, feed *Feed, b Bucket) (residue, error)
}

// residue is what a retraction leaves in a target. The zero value is nothing.
type residue struct {
	// what tells the operator, as in "its members stay in dim_till".
	what string
}

// permanent is a target that may be unable to take rows back, so that delivering a bucket again would add to them.
// Such a delivery stays done, and a replay passes the deliverer over.
type permanent interface {
	// whyPermanent tells the operator. It is empty if the target can replace the rows after all.
	whyPermanent(b Bucket) string
}

func (d *Deliverer) whyPermanent(b Bucket) string {
	if target, ok := d.target.(permanent); ok {
		return target.whyPermanent(b)
	}
	return ""
}

var targets = map[schema.DelivererKind]func(dialect.Dialect, *schema.Feed, *schema.Deliverer) target{
	schema.KindSQL:       newSQLTarget,
	schema.KindFact:      newFact,
	schema.KindDimension: newDimensionTarget,
	schema.KindAggregate: newAggregateTarget,
	schema.KindRealtime:  newRealtime,
	schema.KindExport:    newExport,
	schema.KindPublish:   newPublish,
}

func newTarget(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target {
	return targets[deliverer.Kind](d, feed, deliverer)
}

// staged is the rows of one bucket, at a deliverer's grain and of its record type.
type staged struct {
	feed   *Feed
	bucket Bucket
	grain  schema.Grain
	record string // empty for every type
	// replacing says that the transaction has removed the bucket's earlier rows from the target.
	replacing bool
}

// from returns a table expression for the rows, with the alias s.
func (s staged) from() string { return s.table() + " s" }

// table is from without the alias.
func (s staged) table() string {
	var conditions []string
	switch {
	case s.grain == schema.GrainMessage && s.bucket.Loaded != s.bucket.Rows:
		conditions = append(conditions, "p."+lineColumn+" <= 1")
	case s.grain != schema.GrainMessage && s.bucket.Lines != s.bucket.Rows:
		conditions = append(conditions, "p."+lineColumn+" >= 1")
	}
	if s.record != "" {
		conditions = append(conditions, "p."+s.feed.store.dialect.Quote(s.feed.Columns[s.feed.RecordType].Name)+" = "+dialect.Literal(s.record))
	}
	partition := s.feed.partition(s.bucket.ID)
	if len(conditions) == 0 {
		return partition
	}
	return fmt.Sprintf("(SELECT * FROM %s p WHERE %s)", partition, strings.Join(conditions, " AND "))
}

// count asks the database only for what the bucket log does not say.
func (s staged) count(ctx context.Context) (rows int64, err error) {
	switch {
	case s.record != "":
		err = s.feed.store.read.bulk().one(ctx, "SELECT COUNT(*) FROM "+s.from(), nil, &rows)
		return rows, err
	case s.grain == schema.GrainMessage:
		return s.bucket.Loaded, nil
	default:
		return s.bucket.Lines, nil
	}
}
