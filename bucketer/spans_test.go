package bucketer_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/bucketer"
)

func TestStoredSpansHoldJustTheNumbersAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const highest = 40
		numbers := rapid.SliceOf(rapid.Uint64Range(1, highest)).Draw(t, "numbers")
		var receipts bucketer.Receipts
		for _, n := range numbers {
			receipts.Add(bucketer.Receipt{Scope: "s", Seq: n, Stamp: rapid.Int64Range(0, 3).Draw(t, "stamp")})
		}
		stored := bucketer.EncodeSpans(receipts.Spans("s"))
		spans, err := bucketer.DecodeSpans(stored)
		if err != nil {
			t.Fatal(err)
		}
		for n := range uint64(highest + 2) {
			if found := slices.ContainsFunc(spans, func(s bucketer.Span) bool { return s.Contains(n) }); found != slices.Contains(numbers, n) {
				t.Fatalf("%d: found is %t in %v", n, found, spans)
			}
		}
		if _, err := bucketer.DecodeSpans(stored[:len(stored)-1]); err == nil {
			t.Fatal("spans that were cut short were read")
		}
	})
}
