package sink

import (
	"context"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// slowestLoad is the bytes a second below which a load counts as hung.
const slowestLoad = 512 << 10

// stage writes the bucket's partition and its rejects.
func (w *loadWriter) stage(ctx context.Context, tx *transaction) error {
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

func (w *loadWriter) storeRejects(ctx context.Context, tx *transaction) error {
	now := w.feed.store.Now()
	return tx.insert(ctx, "ctrl_reject", []string{"feed", "bucket_id", "message_no", "origin", "reason", "payload", "envelope", "rejected_at"},
		func(yield func([]any) bool) {
			for number, r := range w.bucket.Rejects() {
				if !yield(args{w.feed.Name, w.load.ID, number, note(r.Origin), note(r.Reason), notNull(r.Payload), notNull(r.Envelope), now}) {
					return
				}
			}
		})
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// stagedRows gives the rows their places and period starts. Most buckets lie within one hour, and what all rows
// share is handed over once.
func (w *loadWriter) stagedRows() dialect.Load {
	l := dialect.Load{Stage: w.feed.stage, Bucket: w.load.ID, Columns: append(plainColumns(w.feed.Columns), placeColumns...)}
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
		for place := range w.bucket.Rows(row) {
			places[0], places[1] = schema.IntValue(int64(place.Message)), schema.IntValue(int64(place.Line))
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
