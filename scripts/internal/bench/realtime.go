package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	queryP50  figure = "query p50 ms"
	queryP99  figure = "query p99 ms"
	ageP50    figure = "newest row's age p50 s"
	ageP99    figure = "newest row's age p99 s"
	copiesPer figure = "rows copied for each new row"
)

// A liveDesign is one way to let queries see today's sales while they arrive. In each, the real gateway loads the data,
// and the aim is a delay of at most a second.
type liveDesign struct {
	deliverer string // feed keys for the deliverer "live", other than its columns
	day       string // the table that has today's rows
	queried   string
	// flips is true if the benchmark itself refreshes the queried table, by copying the table day.
	flips bool
	// delivered is a query that counts the rows which the gateway has copied, including between stages.
	delivered string
}

const deliveredRows = "SELECT row_count FROM ctrl_deliverer"

var (
	threeStages = liveDesign{
		deliverer: "kind: realtime, stages: {hour: 1s, day: 5s, history: 24h}",
		day:       "bg_rt_live_day", queried: "live_hour", delivered: "SELECT sum(copied_count) FROM ctrl_realtime",
	}
	directInserts  = liveDesign{deliverer: "kind: fact", day: "live", queried: "live", delivered: deliveredRows}
	trickleAndFlip = liveDesign{deliverer: "kind: fact", day: "live", queried: "flipped", flips: true, delivered: deliveredRows}
)

// serve runs a query that sums today's sales over and over, while new sales arrive steadily. The table starts with
// -messages rows.
func (d liveDesign) serve(ctx context.Context, r *rig) (sample, error) {
	g, err := d.setUp(ctx, r)
	if err != nil {
		return sample{}, err
	}
	messages := int(r.soak / steadyGap)
	var took, ages []float64
	var flipped, delivered int64
	s, err := r.measure(ctx, g.Command(ctx, "run"), func(process *servers.Process) error {
		if err := process.Await(ctx, func() error { return r.db.QueryRowContext(ctx, "SELECT 1 FROM ctrl_gateway").Scan(new(int)) }); err != nil {
			return err
		}
		start, read := time.Now(), make(chan struct{})
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return r.publishSpaced(ctx, start, steadyGap, messages) })
		group.Go(func() (err error) {
			defer close(read)
			took, ages, err = d.read(ctx, r, start, messages)
			return err
		})
		if d.flips {
			group.Go(func() (err error) {
				flipped, err = d.flipEachSecond(ctx, r, read)
				return err
			})
		}
		return group.Wait()
	})
	if err != nil {
		return s, err
	}
	err = errors.Join(r.db.QueryRowContext(ctx, d.delivered).Scan(&delivered), salesIn(d.queried+" WHERE txn_id > 0").check(ctx, r.db, r.published))
	s.Figures = map[figure]float64{
		queryP50: median(took), queryP99: quantile(took, 0.99), ageP50: median(ages), ageP99: quantile(ages, 0.99),
		copiesPer: float64(delivered+flipped) / float64(messages),
	}
	return s, err
}

// setUp creates the tables, and fills them with earlier sales whose ids are zero or negative.
func (d liveDesign) setUp(ctx context.Context, r *rig) (servers.Gateway, error) {
	g, err := r.newGateway(ctx, "BUCKET_MAX_AGE=250ms")
	if err != nil {
		return g, err
	}
	columns, _, _ := strings.Cut(r.workload.feed, "deliver:")
	feed := columns + "deliver: {live: {" + d.deliverer + ", columns: [txn_id, terminal, qty, price]}}"
	if err := os.WriteFile(r.feedPath(), []byte(feed), 0o600); err != nil {
		return g, err
	}
	if _, err := g.Output(ctx, "schema", "apply"); err != nil {
		return g, err
	}
	statements := []string{fmt.Sprintf(`INSERT INTO %s (bucket_id, ts, txn_id, terminal, qty, price)
		SELECT 0, now(), 1 - n, 'T0000', 1, 1 FROM generate_series(1, %d) n`, d.day, r.messages)}
	if d.flips {
		statements = append(statements, "CREATE TABLE "+d.queried+" AS TABLE "+d.day)
	}
	for _, statement := range append(statements, "VACUUM ANALYZE", "CHECKPOINT") {
		if _, err := r.db.ExecContext(ctx, statement); err != nil {
			return g, err
		}
	}
	return g, nil
}

// read repeats the query until it has seen every message. For each answer it records the query's duration, and the age
// of the newest sale. It fails if an answer has a wrong row count.
func (d liveDesign) read(ctx context.Context, r *rig, start time.Time, messages int) (took, ages []float64, err error) {
	for seen := 0; seen < messages; {
		var rows, newest int
		var takings string
		asked := time.Now()
		if err := r.db.QueryRowContext(ctx, "SELECT count(*), max(txn_id), sum(price) FROM "+d.queried).Scan(&rows, &newest, &takings); err != nil {
			return nil, nil, err
		}
		if rows != r.messages+newest || newest < seen {
			return nil, nil, fmt.Errorf("%s showed %d new rows up to sale %d, after sale %d", d.queried, rows-r.messages, newest, seen)
		}
		seen = newest
		took = append(took, time.Since(asked).Seconds()*1000)
		ages = append(ages, time.Since(start.Add(time.Duration(newest)*steadyGap)).Seconds())
	}
	return took, ages, nil
}

// flipEachSecond copies the whole day and swaps the copy in, once a second or as often as it can.
func (d liveDesign) flipEachSecond(ctx context.Context, r *rig, until <-chan struct{}) (copied int64, err error) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-until:
			return copied, nil
		case <-ticks:
		}
		result, err := r.db.ExecContext(ctx, "CREATE TABLE fresh AS TABLE "+d.day)
		if err != nil {
			return copied, err
		}
		rows, err := result.RowsAffected()
		if err == nil { // one call is one transaction
			_, err = r.db.ExecContext(ctx, fmt.Sprintf("DROP TABLE %[1]s; ALTER TABLE fresh RENAME TO %[1]s", d.queried))
		}
		if copied += rows; err != nil {
			return copied, err
		}
	}
}
