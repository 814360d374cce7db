package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// slowestLoad is the bytes a second below which a load counts as hung.
const slowestLoad = 512 << 10

// writeStaging writes the bucket's partition and its rejects.
func (w *loadWriter) writeStaging(ctx context.Context, tx *transaction) error {
	claimed, err := tx.change(ctx, "UPDATE ctrl_bucket SET status = 'loaded' WHERE bucket_id = ? AND status = 'loading'", w.load.ID)
	if err != nil {
		return err
	}
	if claimed == 0 {
		return errSwept
	}
	loadCtx, cancel := context.WithTimeout(ctx, statementTimeout+time.Duration(w.load.Summary.Bytes/slowestLoad)*time.Second)
	defer cancel()
	if err := tx.dialect.Load(loadCtx, tx.raw, w.stagedRows()); err != nil {
		return classify(tx.dialect, err)
	}
	if err := w.storeSpans(ctx, tx); err != nil {
		return err
	}
	return w.storeRejects(ctx, tx)
}

// stagedRows gives the rows their places and period starts. Most buckets lie within one hour, and what all rows
// share is handed over once.
func (w *loadWriter) stagedRows() dialect.Load {
	ordering := stagedOrderColumns(w.feed.Feed)
	l := dialect.Load{Staging: w.feed.staging, Bucket: w.load.ID, Columns: slices.Concat(plainColumns(w.feed.Columns), placeColumns, ordering)}
	l.Shared = []dialect.SharedValue{{Column: bucketIDColumn, Value: schema.IntValue(l.Bucket)}}
	var calendars []bucketer.Calendar
	for _, period := range schema.Periods {
		column := dialect.Column{Name: periodColumn(period), Type: timestampType}
		if start, end := period.Bounds(w.load.Summary.Earliest, w.feed.Zone); w.load.Summary.Latest.Before(end) && w.load.Summary.Rows > 0 {
			l.Shared = append(l.Shared, dialect.SharedValue{Column: column, Value: schema.TimestampValue(start)})
			continue
		}
		l.Columns = append(l.Columns, column)
		calendars = append(calendars, bucketer.Calendar{Period: period, Zone: w.feed.Zone})
	}
	l.Rows = func(yield func(schema.Row) bool) {
		row := make(schema.Row, len(l.Columns))
		places, periods := row[len(w.feed.Columns):], row[len(row)-len(calendars):]
		var order orderValues
		for place := range w.bucket.Rows(row) {
			places[0], places[1] = schema.IntValue(int64(place.Message)), schema.IntValue(int64(place.Line))
			if len(ordering) > 0 {
				order.fill(places[len(placeColumns):][:len(ordering)], w.bucket.ReceiptAt(place))
			}
			for i := range calendars {
				periods[i] = schema.IntValue(calendars[i].Start(row[w.feed.EventTime].Int()))
			}
			if !yield(row) {
				return
			}
		}
	}
	return l
}

func (f *Feed) partition(bucket int64) string {
	return f.store.dialect.Partition(f.staging.Name, bucket)
}

// partitionError says that a partition holds other rows than the loader wrote.
type partitionError struct {
	bucket Bucket
	table  string
	found  int64
}

func (e *partitionError) Error() string {
	if e.found < e.bucket.Rows {
		return fmt.Sprintf("%s holds %d rows of bucket %d, but %d were loaded: somebody else has deleted some; put them back",
			e.table, e.found, e.bucket.ID, e.bucket.Rows)
	}
	return fmt.Sprintf("%s holds %d rows of bucket %d, but %d were loaded: somebody else has added %d; move them elsewhere",
		e.table, e.found, e.bucket.ID, e.bucket.Rows, e.found-e.bucket.Rows)
}

func (f *Feed) checkPartition(ctx context.Context, r sqlRunner, b Bucket) error {
	return checkRows(ctx, r, b, f.staging.Name, f.partition(b.ID))
}

// checkRows counts the rows of a table expression, which errors call by a name.
func checkRows(ctx context.Context, r sqlRunner, b Bucket, name, rows string) error {
	var found int64
	if err := r.one(ctx, "SELECT COUNT(*) FROM "+rows+" s", nil, &found); err != nil {
		return err
	}
	if found != b.Rows {
		return &partitionError{bucket: b, table: name, found: found}
	}
	return nil
}
