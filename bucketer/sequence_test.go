package bucketer

import (
	"slices"
	"testing"
)

func TestRecallJoinsWhatAMarkHasPassed(t *testing.T) {
	at := func(seq uint64) Receipt { return Receipt{Scope: "s", Seq: seq, Stamp: int64(100 + seq)} }
	for name, c := range map[string]struct {
		denseTo uint64
		want    []Span // missing
	}{"a stream of its own": {8, []Span{{1, 1}, {5, 5}, {8, 8}, {10, 10}}}, "a shared stream": {0, []Span{{1, 1}, {8, 8}, {10, 10}}}} {
		t.Run(name, func(t *testing.T) {
			var ledger Receipts
			for _, seq := range []uint64{2, 3, 4, 6, 7, 9} {
				var bucket Receipts
				bucket.Add(at(seq))
				ledger.AddScope("s", &bucket)
			}
			ledger.Recall(Mark{Scope: "s", Last: 8, DenseTo: c.denseTo, Born: 100, Stamp: 200})
			if got := ledger.Missing("s", Span{1, 10}); !slices.Equal(got, c.want) {
				t.Errorf("missing %v, want %v", got, c.want)
			}
			if layers := len(ledger.sequences["s"].layers); layers != 2 {
				t.Errorf("%d layers, want the joined one and the one past the mark", layers)
			}
			if !ledger.Contains(at(3)) || ledger.Contains(Receipt{Scope: "s", Seq: 3, Stamp: 300}) || ledger.Marked() {
				t.Error("it must vouch for what was there, for no later life of the stream, and leave the mark alone")
			}
		})
	}
}
