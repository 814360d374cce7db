package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

// A wide record has 800 bytes and 500 fields: a time, an id, a quantity and a price in 32 bytes, and then numbers of
// two digits and codes of one letter.
const (
	wideFeeds   = 4
	wideNumbers = 272
	wideCodes   = 224
	wideBucket  = 50_000
	// wideHour is the records per hour of one feed, if all feeds together have 100 million a day.
	wideHour = 100_000_000 / 24 / wideFeeds
)

func wideFeed(name, file string) string {
	var columns strings.Builder
	names, next := []string{"txn_id", "qty", "price"}, 33
	for i := range wideNumbers + wideCodes {
		kind, width := "int", 2
		if i >= wideNumbers {
			kind, width = "text(1)", 1
		}
		names = append(names, fmt.Sprint("f", i))
		fmt.Fprintf(&columns, "  f%d: {type: %s, from: %d-%d}\n", i, kind, next, next+width-1)
		next += width
	}
	return fmt.Sprintf(`name: %s
source: {files: {path: %q}}
format: fixed
bucket: {size: %d, max_age: 10m, max_bytes: 256MiB}
event_time: ts
columns:
  ts: {type: timestamp, from: 1-14, format: "%%Y%%m%%d%%H%%M%%S"}
  txn_id: {type: bigint, from: 15-24}
  qty: {type: int, from: 25-26}
  price: {type: "decimal(5,2)", from: 27-32}
%sdeliver:
  fact_%[1]s: {kind: fact, partition: hour, columns: [%[5]s]}
`, name, file, wideBucket, &columns, strings.Join(names, ", "))
}

func appendWide(line []byte, id int) ([]byte, totals) {
	sum := totals{Rows: 1, Units: int64(id%9 + 1), Cents: int64(id%50_000 + 1), IDs: int64(id)}
	line = pos.Opening.Add(time.Hour/wideHour*time.Duration(id)).AppendFormat(line, "20060102150405")
	line = fmt.Appendf(line, "%010d%02d%03d.%02d", id, sum.Units, sum.Cents/100, sum.Cents%100)
	for i := range wideNumbers {
		line = append(line, byte('0'+(id/7+i)%10), byte('0'+(id+i)%10))
	}
	for i := range wideCodes {
		line = append(line, byte('A'+(id+i)%26))
	}
	return append(line, '\n'), sum
}

// writeWide writes a file of wide records, and backdates it so that the gateway loads it at once.
func writeWide(path string, records int) (sum totals, err error) {
	file, err := os.Create(path)
	if err != nil {
		return sum, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for id := range records {
		line, one := appendWide(out.AvailableBuffer(), id)
		sum.add(one)
		_, _ = out.Write(line) // Flush reports it
	}
	return sum, errors.Join(out.Flush(), file.Close(), os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
}

// wideFiles returns a trial in which four feeds each load and deliver a file. records is their total.
func wideFiles(records int) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		feeds, file := r.path("wide"), r.path("wide.txt")
		want, err := writeWide(file, records/wideFeeds)
		err = errors.Join(err, os.Mkdir(feeds, 0o700))
		for i := range wideFeeds {
			name := fmt.Sprint("wide", i)
			err = errors.Join(err, os.WriteFile(feeds+"/"+name+".yaml", []byte(wideFeed(name, file)), 0o600))
		}
		if err != nil {
			return sample{}, err
		}
		g, err := r.newGateway(ctx, "FEEDS="+feeds)
		if err != nil {
			return sample{}, err
		}
		r.queued = wideFeeds * int(want.Rows)
		s, err := r.measure(ctx, g.Command(ctx, "run", "--drain"), nil)
		if err != nil {
			return s, err
		}
		for i := range wideFeeds {
			err = errors.Join(err, salesIn(fmt.Sprint("fact_wide", i)).check(ctx, r.db, want))
		}
		return s, errors.Join(err, checkCleaned(ctx, r.db))
	}
}
