package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	offeredRate  = 5000 // messages a second
	pacedRate    = 3000
	shedCapacity = 50_000
	// offerSoaks is how long messages are published, as a multiple of -soak. With the defaults, that is twice the time
	// to reach the shedding threshold.
	offerSoaks = 3
)

const (
	takenRate     figure = "messages/s into the warehouse"
	backlogPeak   figure = "messages of backlog at most"
	shedShare     figure = "% shed"
	estimateError figure = "% off in the worst estimated total"
)

var flowCases = []benchCase{
	{"flow-rate", "5,000 a second offered to rate: 3000/s", scene{workload: sales}, overrun(false), true, ""},
	{"flow-shed", "The same with shed, for a capacity of 50,000", scene{workload: sales}, overrun(true), true, ""},
}

// overrun returns a trial that publishes faster than the gateway's rate limit, and then lets the gateway catch up.
func overrun(shed bool) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		paced := *r.workload
		paced.feed += fmt.Sprintf("rate: %d/s\n", pacedRate)
		if shed {
			paced.feed += fmt.Sprintf("shed: {capacity: %d, above: 80%%, keep: 25%%}\n", shedCapacity)
		}
		r.workload = &paced
		g, err := r.newGateway(ctx)
		if err != nil {
			return sample{}, err
		}
		var peak int
		var offerEnded time.Time
		s, err := r.measure(ctx, g.Command(ctx, "run"), func(process *servers.Process) error {
			caughtUp := func() error { return r.acknowledged(ctx, paced.consumer()) }
			if err := process.Await(ctx, caughtUp); err != nil {
				return err
			}
			if peak, err = r.offer(ctx, int((offerSoaks*r.soak).Seconds()*offeredRate)); err != nil {
				return err
			}
			offerEnded = time.Now()
			if err := process.Await(ctx, caughtUp); err != nil {
				return err
			}
			return process.Await(ctx, func() error { return checkCleaned(ctx, r.db) })
		})
		if err != nil {
			return s, err
		}
		delete(s.Figures, rate)
		s.Figures[backlogPeak] = float64(peak)
		_, unverified := g.Output(ctx, "verify")
		err = errors.Join(unverified, r.noteTakenRate(ctx, s, offerEnded))
		if !shed {
			return s, errors.Join(err, r.checkDelivered(ctx, r.db))
		}
		return s, errors.Join(err, r.noteEstimates(ctx, s))
	}
}

// offer publishes messages at a steady rate, and returns the largest backlog, waiting and unacknowledged, that it saw.
func (r *rig) offer(ctx context.Context, messages int) (peak int, err error) {
	consumer, err := r.js.Consumer(ctx, r.workload.stream(), r.workload.consumer())
	if err != nil {
		return 0, err
	}
	var publishing errgroup.Group
	offering, offered := context.WithCancel(ctx)
	publishing.Go(func() error {
		defer offered()
		return r.publishSpaced(ctx, time.Now(), time.Second/offeredRate, messages)
	})
	for ; offering.Err() == nil; time.Sleep(20 * time.Millisecond) {
		info, err := consumer.Info(ctx)
		if err != nil {
			return 0, errors.Join(err, publishing.Wait())
		}
		peak = max(peak, int(info.NumPending)+info.NumAckPending)
	}
	return peak, publishing.Wait()
}

// noteTakenRate computes the load rate from the buckets that committed while messages were being published. It skips
// the first two, which the rate limiter's initial burst fills.
func (r *rig) noteTakenRate(ctx context.Context, s sample, offerEnded time.Time) error {
	const burstBuckets = 2
	buckets, err := queryAll(ctx, r.db, "SELECT loaded_count, ended_at FROM ctrl_bucket WHERE ended_at IS NOT NULL ORDER BY bucket_id",
		func(b *deliveredBucket) []any { return []any{&b.rows, &b.at} })
	if err != nil {
		return err
	}
	rows := 0
	for i := burstBuckets + 1; i < len(buckets) && buckets[i].at.Before(offerEnded); i++ {
		rows += buckets[i].rows
		s.Figures[takenRate] = float64(rows) / buckets[i].at.Sub(buckets[burstBuckets].at).Seconds()
	}
	if rows == 0 {
		return errors.New("too few buckets were loaded during the offer to give a rate; raise -soak")
	}
	return nil
}

// noteEstimates compares the totals that the sampling rates give with those published,
// and checks that the ledger has every message.
func (r *rig) noteEstimates(ctx context.Context, s sample) error {
	var messages, shed, facts int64
	var rows, units, cents float64
	err := r.db.QueryRowContext(ctx, `SELECT (SELECT message_count FROM ctrl_feed), (SELECT shed_count FROM ctrl_feed), count(DISTINCT txn_id),
		sum(1 / sample_rate), sum(qty / sample_rate), sum(price * 100 / sample_rate) FROM fact_sales JOIN ctrl_bucket USING (bucket_id)`).
		Scan(&messages, &shed, &facts, &rows, &units, &cents)
	if err != nil {
		return err
	}
	if messages != r.published.Rows || facts != messages-shed {
		return fmt.Errorf("of %d messages the ledger has %d, with %d shed, and there are %d different facts", r.published.Rows, messages, shed, facts)
	}
	off := func(estimate float64, truth int64) float64 { return 100 * math.Abs(estimate/float64(truth)-1) }
	s.Figures[shedShare] = 100 * float64(shed) / float64(messages)
	s.Figures[estimateError] = max(off(rows, r.published.Rows), off(units, r.published.Units), off(cents, r.published.Cents))
	return nil
}
