// Package target is what a kind of deliverer must do, and the staged rows that it is given. Each kind is a package
// below this one, and kinds lists them.
package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Target is what one kind of deliverer does. Claiming, ordering, retrying and logging are the same for all.
type Target interface {
	Tables() []layout.Table
	// Prepare does what cannot be part of the delivery's transaction. It may be repeated.
	Prepare(ctx context.Context, rows Staged) error
	Write(ctx context.Context, tx *sqldb.Tx, rows Staged) error
	// Verify holds the target against the ledger, and describes each mismatch.
	Verify(ctx context.Context, r sqldb.Runner, deliverer int64) ([]string, error)
	// Prune runs when the log forgets the buckets up to an id.
	Prune(ctx context.Context, tx *sqldb.Tx, bucket int64) error
	// Retract removes what the delivery of a bucket wrote, and says what it cannot. It runs under the deliverer's lock,
	// for a delivery that had rows, and never where they are permanent. The bucket's partition may be long gone, or
	// hold the rows of a replay. The caller mends ctrl_deliverer and ctrl_bucket_deliverer.
	Retract(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, b bucketlog.Bucket) (Residue, error)
}

// Residue is what a retraction leaves in a target. The zero value is nothing.
type Residue struct {
	// What tells the operator, as in "its members stay in dim_till".
	What string
}

// permanent is a target that may be unable to take rows back, so that delivering a bucket again would add to them.
// Such a delivery stays done, and a replay passes the deliverer over.
type permanent interface {
	// WhyPermanent tells the operator. It is empty if the target can replace the rows after all.
	WhyPermanent(b bucketlog.Bucket) string
}

func (d *Binding) WhyPermanent(b bucketlog.Bucket) string {
	if target, ok := d.Target.(permanent); ok {
		return target.WhyPermanent(b)
	}
	return ""
}

// Staged is the rows of one bucket, at a deliverer's grain and of its record type.
type Staged struct {
	Feed   *control.Feed
	Bucket bucketlog.Bucket
	Grain  schema.Grain
	Record string // empty for every type
	// Replacing says that the transaction has removed the bucket's earlier rows from the target.
	Replacing bool
}

// From returns a table expression for the rows, with the alias s.
func (s Staged) From() string { return s.Table() + " s" }

// Table is from without the alias.
func (s Staged) Table() string {
	var conditions []string
	switch {
	case s.Grain == schema.GrainMessage && s.Bucket.Loaded != s.Bucket.Rows:
		conditions = append(conditions, "p."+layout.LineColumn+" <= 1")
	case s.Grain != schema.GrainMessage && s.Bucket.Lines != s.Bucket.Rows:
		conditions = append(conditions, "p."+layout.LineColumn+" >= 1")
	}
	if s.Record != "" {
		conditions = append(conditions, "p."+s.Feed.Store.Dialect.Quote(s.Feed.Columns[s.Feed.RecordType].Name)+" = "+dialect.Literal(s.Record))
	}
	partition := s.Feed.Partition(s.Bucket.ID)
	if len(conditions) == 0 {
		return partition
	}
	return fmt.Sprintf("(SELECT * FROM %s p WHERE %s)", partition, strings.Join(conditions, " AND "))
}

// Count asks the database only for what the bucket log does not say.
func (s Staged) Count(ctx context.Context) (rows int64, err error) {
	switch {
	case s.Record != "":
		err = s.Feed.Store.Read.Bulk().One(ctx, "SELECT COUNT(*) FROM "+s.From(), nil, &rows)
		return rows, err
	case s.Grain == schema.GrainMessage:
		return s.Bucket.Loaded, nil
	default:
		return s.Bucket.Lines, nil
	}
}

// Binding is a deliverer of a stored feed, with the target that it writes to.
type Binding struct {
	*schema.Deliverer
	Feed   *control.Feed
	ID     int64 // its key in ctrl_deliverer
	Target Target
}
