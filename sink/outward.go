package sink

import (
	"context"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Outlet is the far end of a deliverer that leads out of the database.
type Outlet interface {
	// Send returns nil once the parcel is safe outside. No transaction is open meanwhile. A parcel may be sent again,
	// even by two gateways at once. An error is the bucket's failure, unless it is an Outage.
	Send(ctx context.Context, parcel *Parcel) error
}

// Outage marks an outlet's error as saying nothing about the bucket, which then keeps its place in the order.
func Outage(err error) error { return &driverError{dialect.Away, err} }

// Parcel is one bucket's rows on their way out.
type Parcel struct {
	// Name is the same at every try, and fits a file's name or a header. No other bucket or deliverer has it,
	// not even in another database.
	Name    string
	Columns []schema.Column
	Rows    Rows // in the order of their messages and lines
	// Count is how many rows there are. A parcel without any calls back what an earlier one of its name has left.
	Count  int64
	Bucket Bucket
	// Sent counts the rows, from the first, that need not be sent again. An outlet that can resume raises it.
	Sent atomic.Int64
}

// outward is a target outside the database. Its rows are sent before the transaction that marks the delivery done,
// so that a slow receiver holds no lock, and a crash repeats rows but never loses one.
type outward struct {
	name        string
	columns     []schema.Column
	whatStays   func(parcel string) string
	wouldDouble bool
}

func newExport(_ dialect.Dialect, _ *schema.Feed, d *schema.Deliverer) target {
	return &outward{name: d.Name, columns: d.Export.Columns, whatStays: func(parcel string) string {
		return fmt.Sprintf("its file %s.%s was not found in %s, and may have been read; "+
			"unless a consumer has taken it, retract again in the gateway's working directory", parcel, d.Export.Format, d.Export.Path)
	}}
}

func newPublish(_ dialect.Dialect, _ *schema.Feed, d *schema.Deliverer) target {
	return &outward{name: d.Name, columns: d.Publish.Columns, wouldDouble: true, whatStays: func(parcel string) string {
		return fmt.Sprintf("its messages %s_* have gone to %s, and cannot be called back", parcel, d.Publish.To)
	}}
}

func (*outward) tables() []table                                            { return nil }
func (*outward) prepare(context.Context, staged) error                      { return nil }
func (*outward) write(context.Context, *transaction, staged) error          { return nil }
func (*outward) verify(context.Context, sqlRunner, int64) ([]string, error) { return nil, nil }
func (*outward) prune(context.Context, *transaction, int64) error           { return nil }

func (o *outward) retract(_ context.Context, _ *transaction, _ *Feed, b Bucket) (residue, error) {
	return residue{what: o.whatStays(o.parcelName(b))}, nil
}

func (o *outward) whyPermanent(b Bucket) string {
	if !o.wouldDouble {
		return ""
	}
	return o.whatStays(o.parcelName(b))
}

func (d *Deliverer) leadsOut() bool {
	_, out := d.target.(*outward)
	return out
}

// parcelName has the bucket's time beside its id, since a new database counts from 1 again.
func (o *outward) parcelName(b Bucket) string {
	return fmt.Sprintf("%s_%s_%010d", url.QueryEscape(o.name), b.StartedAt.UTC().Format("20060102T150405.000000Z"), b.ID)
}

func (o *outward) parcel(ctx context.Context, rows staged, count int64) *Parcel {
	read, columns := rows.feed.store.read.bulk(), plainColumns(o.columns)
	query := fmt.Sprintf("SELECT %s FROM %s ORDER BY s.%s, s.%s",
		qualified(read.dialect, "s", namesOf(columns)), rows.from(), messageColumn, lineColumn)
	return &Parcel{Name: o.parcelName(rows.bucket), Columns: o.columns, Rows: read.stream(ctx, columns, query), Count: count, Bucket: rows.bucket}
}

// send hands a bucket's rows to the outlet, if the deliverer leads out of the database, and says how long that took.
func (d *Deliverer) send(ctx context.Context, rows staged, count int64) (time.Duration, error) {
	out, leadsOut := d.target.(*outward)
	if !leadsOut {
		return 0, nil
	}
	if replaces := !rows.bucket.ReplayedAt.IsZero() && !out.wouldDouble; count == 0 && !replaces {
		return 0, nil
	}
	if d.Outlet == nil {
		return 0, fmt.Errorf("this command cannot deliver to the kind %s; `bucketgate run` can", d.Kind)
	}
	started, parcel := time.Now(), out.parcel(ctx, rows, count)
	err := d.underLease(ctx, rows.bucket.ID, parcel, func(ctx context.Context) error {
		if err := d.feed.checkPartition(ctx, d.feed.store.read.bulk(), rows.bucket); err != nil {
			return err
		}
		return d.Outlet.Send(ctx, parcel)
	})
	if err == nil { // a retraction may have looked for the file before it was there
		_, err = d.recall(ctx, rows.bucket)
	}
	return time.Since(started), err
}
