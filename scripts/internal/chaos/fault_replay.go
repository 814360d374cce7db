package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// A stretch is some buckets of a feed that follow each other, and that its fact has.
type stretch struct {
	*feed
	first, last, rows int
}

// pickStretch takes up to so many buckets of a side feed, from among the latest.
func (f *fault) pickStretch(ctx context.Context, buckets int) (stretch, error) {
	s := stretch{feed: pick(f.random, f.feedsNamed(sideFeedNames...)...)}
	delivered := " FROM ctrl_bucket WHERE feed = $1 AND loaded_count > 0 AND status IN ('delivered', 'deleted')"
	query := fmt.Sprintf("SELECT min(bucket_id), max(bucket_id), sum(loaded_count) FROM (SELECT bucket_id, loaded_count%s ORDER BY bucket_id DESC LIMIT %d OFFSET"+
		" (SELECT count(*) * %d / 100%[1]s)) chosen", delivered, buckets, f.random.IntN(50))
	return s, missed(until(ctx, patience, func() error {
		return f.db.QueryRowContext(ctx, query, s.name).Scan(&s.first, &s.last, &s.rows)
	}))
}

// countRows is a query. Since keep drops the rows of one fact, that feed's are counted in its aggregate's partial results.
func (s stretch) countRows() string {
	from := "count(*) FROM " + s.fact()
	if s.name == kept {
		from = "coalesce(sum(sales), 0) FROM bg_part_" + s.aggregate()
	}
	return fmt.Sprintf("SELECT %s WHERE bucket_id BETWEEN %d AND %d", from, s.first, s.last)
}

// retract takes a bucket out, all or nothing, and brings it back.
func (f *fault) retract(ctx context.Context) error {
	s, err := f.pickStretch(ctx, 1)
	if err != nil {
		return err
	}
	id := strconv.Itoa(s.first)
	struck := f.interrupt(ctx, []cue{rowsDeleted, deleteCommit}, "retract", id)
	if err := f.expect(ctx, "after a killed retract", s.countRows(), 0, s.rows); err != nil {
		return err
	}
	if err := f.command(ctx, "retract", id); err != nil {
		return err
	}
	if err := f.expect(ctx, "after retract", s.countRows(), 0); err != nil {
		return err
	}
	if err := f.finishReplay(ctx, s.feed, "replay", s.name, id); err != nil {
		return err
	}
	return cmp.Or(f.expect(ctx, "after the replay of a retracted bucket", s.countRows(), s.rows), struck)
}

// replay replays some buckets while queries run, which must never miss a row.
func (f *fault) replay(ctx context.Context) error {
	s, err := f.pickStretch(ctx, 1+f.random.IntN(8))
	if err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	verdict := make(chan error, 1)
	go func() { verdict <- f.watch(watching, s.countRows(), "SELECT sum(sales) FROM "+s.aggregate()) }()
	args := []string{"replay", s.name, fmt.Sprint(s.first, "-", s.last)}
	struck := f.interrupt(ctx, []cue{copyData, loadCommit, rowsDeleted, deleteCommit}, args...)
	err = f.finishReplay(ctx, s.feed, args...)
	stop()
	seen := <-verdict
	if !errors.Is(seen, errMissed) {
		return cmp.Or(errors.Join(seen, err), struck)
	}
	return cmp.Or(err, seen)
}

// finishReplay stops the feed's producer if the command takes long. A replay also delivers and drops whatever else
// its feed has staged, and on a slow machine would never catch up.
func (s *site) finishReplay(ctx context.Context, f *feed, args ...string) error {
	result := make(chan error, 1)
	go func() { result <- s.command(ctx, args...) }()
	select {
	case err := <-result:
		return err
	case <-time.After(patience / 2):
	}
	defer pause(f)()
	return <-result
}

// watch repeats some queries until ctx ends, and fails if a result ever falls.
func (s *site) watch(ctx context.Context, queries ...string) error {
	highest, compared := map[string]int{}, false
	for ; ctx.Err() == nil; sleep(ctx, pollInterval) {
		for _, query := range queries {
			n, err := s.number(ctx, query)
			if err != nil {
				continue // another fault is in the way
			}
			before, known := highest[query]
			if n < before {
				return fmt.Errorf("a query missed rows: %s fell from %d to %d", query, before, n)
			}
			highest[query], compared = n, compared || known
		}
	}
	if !compared {
		return missed(errors.New("no query got through twice"))
	}
	return nil
}
