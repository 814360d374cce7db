package natsjs

import (
	"context"
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
)

func TestCoveredTo(t *testing.T) {
	const restored = 10 * minRestoreTime
	// The stream was restored from a copy that ended at 10. It has lost 4 and 5, and ends at 30.
	stamp := func(seq uint64) int64 { return int64(seq) + map[bool]int64{true: restored}[seq > 10] }
	stored := func(_ context.Context, seq uint64) (bucketer.Receipt, error) {
		if seq == 4 || seq == 5 {
			seq = 6
		}
		if seq > 30 {
			return bucketer.Receipt{}, nil
		}
		return bucketer.Receipt{Seq: seq, Stamp: stamp(seq)}, nil
	}
	run := func(first, last uint64) bucketer.Run {
		return bucketer.Run{First: first, Last: last, MinStamp: stamp(first), MaxStamp: stamp(last)}
	}
	beforeRestore := bucketer.Run{First: 1, Last: 20, MinStamp: 1, MaxStamp: 20}
	for name, c := range map[string]struct {
		runs []bucketer.Run
		want uint64
	}{
		"nothing":                    {nil, 0},
		"the first is missing":       {[]bucketer.Run{run(2, 9)}, 0},
		"one between is missing":     {[]bucketer.Run{run(1, 6), run(8, 9)}, 6},
		"only deleted ones missing":  {[]bucketer.Run{run(1, 3), run(6, 7), run(8, 9)}, 9},
		"the last was deleted":       {[]bucketer.Run{run(1, 5)}, 3},
		"old numbers are no cover":   {[]bucketer.Run{beforeRestore, run(21, 25)}, 10},
		"old numbers bridge no hole": {[]bucketer.Run{beforeRestore, run(11, 12), run(14, 25)}, 12},
		"not beyond the delivered":   {[]bucketer.Run{beforeRestore, run(11, 30)}, 28},
	} {
		if got, err := coveredTo(t.Context(), stored, c.runs, 0, 28); got != c.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}
