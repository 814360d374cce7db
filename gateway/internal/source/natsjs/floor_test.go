package natsjs

import (
	"context"
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
)

func TestHowFarACumulativeAcknowledgementReaches(t *testing.T) {
	// The stream was restored from a copy that ended at 10, under a clock that gives the old times again.
	// It has lost 4 and 5, and ends at 30.
	before := func(seq uint64) bucketer.Receipt {
		return bucketer.Receipt{Scope: "s", Seq: seq, Stamp: int64(10 * seq)}
	}
	now := func(seq uint64) bucketer.Receipt {
		r := before(seq)
		if seq > 10 {
			r.Stamp--
		}
		return r
	}
	stored := func(_ context.Context, seq uint64) (bucketer.Receipt, error) {
		if seq == 4 || seq == 5 {
			seq = 6
		}
		if seq > 30 {
			return bucketer.Receipt{}, nil
		}
		return now(seq), nil
	}
	commit := func(of func(uint64) bucketer.Receipt, first, last uint64) *bucketer.Receipts {
		receipts := new(bucketer.Receipts)
		for seq := first; seq <= last; seq++ {
			receipts.Add(of(seq))
		}
		return receipts
	}
	type commits = []*bucketer.Receipts
	old := commit(before, 1, 20)
	for name, c := range map[string]struct {
		batch   bucketer.Spans
		commits commits
		want    uint64
	}{
		"nothing":                    {nil, nil, 0},
		"the batch alone":            {bucketer.Spans{{First: 1, Last: 3}, {First: 6, Last: 8}}, nil, 8},
		"the batch after another's":  {bucketer.Spans{{First: 7, Last: 8}}, commits{commit(now, 1, 6), commit(now, 9, 9)}, 9},
		"the first is missing":       {nil, commits{commit(now, 2, 9)}, 0},
		"one between is missing":     {bucketer.Spans{{First: 8, Last: 9}}, commits{commit(now, 1, 6)}, 6},
		"only deleted ones missing":  {nil, commits{commit(now, 1, 3), commit(now, 6, 7), commit(now, 8, 9)}, 9},
		"the last was deleted":       {nil, commits{commit(now, 1, 5)}, 3},
		"old numbers are no cover":   {nil, commits{old, commit(now, 21, 25)}, 10},
		"old numbers bridge no hole": {nil, commits{old, commit(now, 11, 12), commit(now, 14, 25)}, 12},
		"not beyond the delivered":   {nil, commits{old, commit(now, 11, 30)}, 28},
	} {
		if got, err := newFloorFinder(stored, "s", c.batch, c.commits).reach(t.Context(), 0, 28); got != c.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}
