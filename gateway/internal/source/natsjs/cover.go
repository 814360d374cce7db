package natsjs

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// minRestoreTime is less than it takes to replace a stream. Runs that lie closer together in time share a history.
const minRestoreTime = int64(2 * time.Millisecond)

// lookup returns the receipt of the first message that the stream holds at or after seq, or a zero one.
type lookup func(ctx context.Context, seq uint64) (bucketer.Receipt, error)

// coveredTo returns the last message up to limit such that the runs hold every stored message from floor to it,
// or floor if there is none. That is how far a cumulative acknowledgement may go.
//
// The runs alone cannot tell. A number that they lack may be a deleted message, and one that they have may have been
// given again by a restored stream. So each stretch of runs is held against the stream at both of its ends.
func coveredTo(ctx context.Context, storedFrom lookup, runs []bucketer.Run, floor, limit uint64) (uint64, error) {
	covered := floor
	for covered < limit {
		first, err := storedFrom(ctx, covered+1)
		if err != nil {
			return 0, err
		}
		for len(runs) > 0 && runs[0].Last < first.Seq {
			runs = runs[1:]
		}
		stretch, found := stretchFrom(runs, first)
		if !found || first.Seq > limit {
			break
		}
		stretch.Last = min(stretch.Last, limit)
		if covered, err = lastStoredIn(ctx, storedFrom, stretch); err != nil {
			return 0, err
		}
	}
	return covered, nil
}

// stretchFrom joins the run that holds a message with those that follow it without a break in numbers or in time.
func stretchFrom(runs []bucketer.Run, first bucketer.Receipt) (bucketer.Run, bool) {
	start := slices.IndexFunc(runs, func(r bucketer.Run) bool { return contains(r, first) })
	if start < 0 {
		return bucketer.Run{}, false
	}
	stretch := bucketer.Run{First: first.Seq, Last: runs[start].Last, MinStamp: first.Stamp, MaxStamp: runs[start].MaxStamp}
	for _, r := range runs[start+1:] {
		if r.First > stretch.Last+1 {
			break
		}
		if r.Last > stretch.Last && r.MaxStamp >= stretch.MinStamp && r.MinStamp <= stretch.MaxStamp+minRestoreTime {
			stretch.Last, stretch.MaxStamp = r.Last, max(stretch.MaxStamp, r.MaxStamp)
		}
	}
	return stretch, true
}

// lastStoredIn finds the last message of a stretch that the stream still holds; its first is known to be one.
// It tries the end, and bisects only if that was deleted or belongs to a later history.
func lastStoredIn(ctx context.Context, storedFrom lookup, stretch bucketer.Run) (uint64, error) {
	low, high := stretch.First, stretch.Last
	for seq := high; low < high; seq = high - (high-low)/2 {
		stored, err := storedFrom(ctx, seq)
		if err != nil {
			return 0, err
		}
		if contains(stretch, stored) {
			low = stored.Seq
		} else {
			high = seq - 1
		}
	}
	return low, nil
}

func contains(r bucketer.Run, m bucketer.Receipt) bool {
	return m.Seq > 0 && r.First <= m.Seq && m.Seq <= r.Last && r.MinStamp <= m.Stamp && m.Stamp <= r.MaxStamp
}
