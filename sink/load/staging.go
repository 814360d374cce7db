package load

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// slowestLoad is the bytes a second below which a load counts as hung.
const slowestLoad = 512 << 10

// WriteStaging writes the bucket's partition and its rejects.
func (w *Writer) WriteStaging(ctx context.Context, tx *sqldb.Tx) error {
	claimed, err := tx.Change(ctx, "UPDATE ctrl_bucket SET status = 'loaded' WHERE bucket_id = ? AND status = 'loading'", w.Load.ID)
	if err != nil {
		return err
	}
	if claimed == 0 {
		return errSwept
	}
	loadCtx, cancel := context.WithTimeout(ctx, sqldb.StatementTimeout+time.Duration(w.Load.Summary.Bytes/slowestLoad)*time.Second)
	defer cancel()
	if err := tx.Load(loadCtx, w.StagedRows()); err != nil {
		return err
	}
	if err := w.storeSpans(ctx, tx); err != nil {
		return err
	}
	return w.StoreRejects(ctx, tx)
}

// StagedRows gives the rows their places and period starts. Most buckets lie within one hour, and what all rows
// share is handed over once.
func (w *Writer) StagedRows() dialect.Load {
	ordering := layout.StagedOrderColumns(w.Feed.Feed)
	l := dialect.Load{Staging: w.Feed.Staging, Bucket: w.Load.ID, Columns: slices.Concat(layout.Plain(w.Feed.Columns), layout.PlaceColumns, ordering)}
	l.Shared = []dialect.SharedValue{{Column: layout.BucketID, Value: value.FromInt(l.Bucket)}}
	var calendars []bucketer.Calendar
	for _, period := range schema.Periods {
		column := dialect.Column{Name: layout.PeriodColumn(period), Type: layout.Timestamp}
		if start, end := period.Bounds(w.Load.Summary.Earliest, w.Feed.Zone); w.Load.Summary.Latest.Before(end) && w.Load.Summary.Rows > 0 {
			l.Shared = append(l.Shared, dialect.SharedValue{Column: column, Value: value.FromTimestamp(start)})
			continue
		}
		l.Columns = append(l.Columns, column)
		calendars = append(calendars, bucketer.Calendar{Period: period, Zone: w.Feed.Zone})
	}
	l.Rows = func(yield func(value.Row) bool) {
		row := make(value.Row, len(l.Columns))
		places, periods := row[len(w.Feed.Columns):], row[len(row)-len(calendars):]
		var order orderValues
		for place := range w.Bucket.Rows(row) {
			places[0], places[1] = value.FromInt(int64(place.Message)), value.FromInt(int64(place.Line))
			if len(ordering) > 0 {
				order.fill(places[len(layout.PlaceColumns):][:len(ordering)], w.Bucket.ReceiptAt(place))
			}
			for i := range calendars {
				periods[i] = value.FromInt(calendars[i].Start(row[w.Feed.EventTime].Int()))
			}
			if !yield(row) {
				return
			}
		}
	}
	return l
}
