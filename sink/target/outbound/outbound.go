// Package outbound hands the rows of the export and publish deliverers to an output outside the database. It has no
// tables.
package outbound

import (
	"context"
	"fmt"
	"net/url"
	"sync/atomic"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Outlet is the far end of a deliverer that leads out of the database.
type Outlet interface {
	// Send returns nil once the parcel is safe outside. No transaction is open meanwhile. A parcel may be sent again,
	// even by two gateways at once. An error is the bucket's failure, unless it is an Outage.
	Send(ctx context.Context, parcel *Parcel) error
}

// Parcel is one bucket's rows on their way out.
type Parcel struct {
	// Name is the same at every try, and fits a file's name or a header. No other bucket or deliverer has it,
	// not even in another database.
	Name    string
	Columns []schema.Column
	Rows    sqldb.Rows // in the order of their messages and lines
	// Count is how many rows there are. A parcel without any calls back what an earlier one of its name has left.
	Count  int64
	Bucket bucketlog.Bucket
	// Sent counts the rows, from the first, that need not be sent again. An outlet that can resume raises it.
	Sent atomic.Int64
}

// Target is a target outside the database. Its rows are sent before the transaction that marks the delivery done,
// so that a slow receiver holds no lock, and a crash repeats rows but never loses one.
type Target struct {
	name        string
	columns     []schema.Column
	whatStays   func(parcel string) string
	WouldDouble bool
}

func NewExport(_ dialect.Dialect, _ *schema.Feed, d *schema.Deliverer) target.Target {
	return &Target{name: d.Name, columns: d.Export.Columns, whatStays: func(parcel string) string {
		return fmt.Sprintf("its file %s.%s was not found in %s, and may have been read; "+
			"unless a consumer has taken it, retract again in the gateway's working directory", parcel, d.Export.Format, d.Export.Path)
	}}
}

func NewPublish(_ dialect.Dialect, _ *schema.Feed, d *schema.Deliverer) target.Target {
	return &Target{name: d.Name, columns: d.Publish.Columns, WouldDouble: true, whatStays: func(parcel string) string {
		return fmt.Sprintf("its messages %s_* have gone to %s, and cannot be called back", parcel, d.Publish.To)
	}}
}

func (*Target) Tables() []layout.Table                                        { return nil }
func (*Target) Prepare(context.Context, target.Staged) error                  { return nil }
func (*Target) Write(context.Context, *sqldb.Tx, target.Staged) error         { return nil }
func (*Target) Verify(context.Context, sqldb.Runner, int64) ([]string, error) { return nil, nil }
func (*Target) Prune(context.Context, *sqldb.Tx, int64) error                 { return nil }

func (o *Target) Retract(_ context.Context, _ *sqldb.Tx, _ *control.Feed, b bucketlog.Bucket) (target.Residue, error) {
	return target.Residue{What: o.whatStays(o.parcelName(b))}, nil
}

func (o *Target) WhyPermanent(b bucketlog.Bucket) string {
	if !o.WouldDouble {
		return ""
	}
	return o.whatStays(o.parcelName(b))
}

// parcelName has the bucket's time beside its id, since a new database counts from 1 again.
func (o *Target) parcelName(b bucketlog.Bucket) string {
	return fmt.Sprintf("%s_%s_%010d", url.QueryEscape(o.name), b.StartedAt.UTC().Format("20060102T150405.000000Z"), b.ID)
}

func (o *Target) Parcel(ctx context.Context, rows target.Staged, count int64) *Parcel {
	read, columns := rows.Feed.Store.Read.Bulk(), layout.Plain(o.columns)
	query := fmt.Sprintf("SELECT %s FROM %s ORDER BY s.%s, s.%s",
		layout.Qualified(read.Dialect, "s", layout.Names(columns)), rows.From(), layout.MessageColumn, layout.LineColumn)
	return &Parcel{Name: o.parcelName(rows.Bucket), Columns: o.columns, Rows: read.Stream(ctx, columns, query), Count: count, Bucket: rows.Bucket}
}
