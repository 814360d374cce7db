package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

// partitionsAtOnce bounds the locks that one transaction takes to make partitions.
const partitionsAtOnce = 100

// factPartitions makes a fact's partitions as buckets need them. ctrl_partition lists those that exist.
type factPartitions struct {
	table  string
	period schema.Period
	zone   *time.Location
}

// interval is the times from start up to end.
type interval struct{ start, end time.Time }

// cover makes room for a bucket's rows, in transactions of its own so that the delivery holds no DDL lock.
func (p *factPartitions) cover(ctx context.Context, rows staged) error {
	s := rows.feed.store
	first, _ := p.period.Bounds(rows.bucket.Earliest, p.zone)
	_, last := p.period.Bounds(rows.bucket.Latest, p.zone)
	missing, err := p.missing(ctx, s.read, []interval{{first, last}})
	if err != nil || len(missing) == 0 {
		return err
	}
	periods, err := p.periodsOf(ctx, rows)
	if err != nil {
		return err
	}
	if missing, err = p.missing(ctx, s.read, periods); err != nil {
		return err
	}
	for chunk := range slices.Chunk(missing, partitionsAtOnce) {
		if err := s.transact(ctx, persistent, func(tx *transaction) error { return p.add(ctx, tx, chunk) }); err != nil {
			return fmt.Errorf("add a partition to %s: %w", p.table, err)
		}
	}
	return nil
}

// periodsOf lists the periods that a bucket has rows in. It goes by the staged minutes, which are the same in
// every time zone: the bucket may have been loaded under another.
func (p *factPartitions) periodsOf(ctx context.Context, rows staged) ([]interval, error) {
	var periods []interval
	var first, last time.Time
	eventTime := "s." + rows.feed.store.dialect.Quote(rows.feed.Columns[rows.feed.EventTime].Name)
	err := rows.feed.store.read.each(ctx,
		fmt.Sprintf("SELECT MIN(%[1]s), MAX(%[1]s) FROM %[2]s GROUP BY s.%[3]s ORDER BY 1", eventTime, rows.from(), periodColumn(schema.Minute)),
		nil, []any{&first, &last}, func() error {
			for _, t := range []time.Time{first, last} {
				if len(periods) == 0 || !t.Before(periods[len(periods)-1].end) {
					start, end := p.period.Bounds(t, p.zone)
					periods = append(periods, interval{start, end})
				}
			}
			return nil
		})
	return periods, err
}

// missing returns the parts of ordered intervals that no partition covers. They are less than whole periods only
// next to partitions made under another period or time zone.
func (p *factPartitions) missing(ctx context.Context, r sqlRunner, wanted []interval) ([]interval, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	existing, err := collect(ctx, r, "SELECT starts_at, ends_at FROM ctrl_partition WHERE table_name = ? AND ends_at > ? AND starts_at < ? ORDER BY starts_at",
		args{p.table, wanted[0].start, wanted[len(wanted)-1].end}, func(i *interval) []any { return []any{&i.start, &i.end} })
	var missing []interval
	for _, want := range wanted {
		for want.start.Before(want.end) {
			switch {
			case len(existing) > 0 && !existing[0].end.After(want.start):
				existing = existing[1:]
			case len(existing) == 0 || !existing[0].start.Before(want.end):
				missing, want.start = append(missing, want), want.end
			case existing[0].start.After(want.start):
				missing, want.start = append(missing, interval{want.start, existing[0].start}), existing[0].end
			default:
				want.start = existing[0].end
			}
		}
	}
	return missing, err
}

func (p *factPartitions) add(ctx context.Context, tx *transaction, wanted []interval) error {
	if err := tx.lock(ctx, ddlLock); err != nil {
		return err
	}
	missing, err := p.missing(ctx, tx.sqlRunner, wanted)
	if err != nil {
		return err
	}
	for _, i := range missing {
		name := p.name(i)
		if err := tx.execAll(ctx, tx.dialect.AddFactPartition(p.table, name, i.start, i.end)); err != nil {
			return err
		}
		err := tx.exec(ctx, "INSERT INTO ctrl_partition (table_name, partition_name, starts_at, ends_at) VALUES (?, ?, ?, ?)", p.table, name, i.start, i.end)
		if err != nil {
			return err
		}
	}
	return nil
}

// name calls a whole day by its local date, and anything else by its start in UTC, since local hours repeat.
func (p *factPartitions) name(i interval) string {
	if start, end := schema.Day.Bounds(i.start, p.zone); start.Equal(i.start) && end.Equal(i.end) {
		return p.table + i.start.In(p.zone).Format("_20060102")
	}
	return p.table + i.start.UTC().Format("_20060102t1504z")
}
