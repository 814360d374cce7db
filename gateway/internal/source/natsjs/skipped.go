package natsjs

import (
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

const (
	// searchStep is how many numbers the ledger is asked about at a time.
	searchStep = 1 << 20
	// maxLookups is where reading the stream again becomes faster than asking it about each number that the ledger lacks.
	maxLookups      = 200_000
	parallelLookups = 16
)

// firstSkipped returns the number to read the stream again from, or zero if the ledger has every message of the feed
// that the stream holds up to a watermark. A consumer is ahead of the ledger when the database has lost commits, when the
// consumer's filter was widened, or when something else has acknowledged.
func (c *client) firstSkipped(ctx context.Context, ledger source.Ledger, mark bucketer.Mark) (uint64, error) {
	progress, err := ledger.Progress(ctx, c.stream)
	if err != nil {
		return 0, err
	}
	from := progress.Unchecked(mark)
	if progress.Reborn(mark) {
		progress.BornCommit = math.MaxInt64 // none of its receipts is of this stream
	}
	for lookups := 0; from <= mark.Last; from += searchStep {
		holes, err := ledger.Missing(ctx, c.stream, progress, bucketer.Span{First: from, Last: min(from+searchStep-1, mark.Last)})
		if err != nil {
			return 0, err
		}
		lookups += len(holes)
		if lookups > maxLookups {
			return holes[0].First, nil
		}
		for some := range slices.Chunk(holes, parallelLookups) {
			if skipped, err := c.firstSkippedIn(ctx, ledger, some); err != nil || skipped > 0 {
				return skipped, err
			}
		}
	}
	return 0, nil
}

func (c *client) firstSkippedIn(ctx context.Context, ledger source.Ledger, holes bucketer.Spans) (uint64, error) {
	stored := make([]bucketer.Receipt, len(holes))
	var lookups errgroup.Group
	for i, hole := range holes {
		lookups.Go(func() (err error) {
			stored[i], err = c.storedFrom(ctx, hole.First)
			return err
		})
	}
	if err := lookups.Wait(); err != nil {
		return 0, err
	}
	for i, m := range stored {
		if !holes[i].Contains(m.Seq) {
			continue
		}
		// A restored stream can look like a new one, and rewinding for a message that is committed would never end.
		commits, err := ledger.Commits(ctx, c.stream, bucketer.Span{First: m.Seq, Last: m.Seq})
		if err != nil || !slices.ContainsFunc(commits, func(commit *bucketer.Receipts) bool { return commit.Contains(m) }) {
			return m.Seq, err
		}
	}
	return 0, nil
}
