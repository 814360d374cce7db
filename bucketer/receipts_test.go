package bucketer_test

import (
	"errors"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/bucketer"
)

// TestMain seeds the properties. The flag -rapid.seed still picks another seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func members(spans []bucketer.Span) (seqs []uint64) {
	for _, span := range spans {
		for seq := span.First; seq <= span.Last; seq++ {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

func TestSpansAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs bucketer.Receipts
		added := rapid.SliceOf(rapid.IntRange(1, 40)).Draw(t, "added")
		for _, seq := range added {
			rs.Add(place(seq))
		}
		spans, err := bucketer.DecodeUnstamped(bucketer.EncodeUnstamped(rs.Unstamped("s")))
		if err != nil {
			t.Fatal(err)
		}
		asked := bucketer.Span{First: rapid.Uint64Range(1, 41).Draw(t, "first"), Last: rapid.Uint64Range(0, 41).Draw(t, "last")}
		var within, missing []uint64
		stretches := 0
		for seq := 1; seq <= 41; seq++ {
			has := slices.Contains(added, seq)
			if rs.Contains(place(seq)) != has || rs.Contains(bucketer.Receipt{Scope: "other", Seq: uint64(seq)}) {
				t.Fatalf("the set is wrong about %d", seq)
			}
			if has && !slices.Contains(added, seq-1) {
				stretches++
			}
			if asked.Contains(uint64(seq)) && has {
				within = append(within, uint64(seq))
			} else if asked.Contains(uint64(seq)) {
				missing = append(missing, uint64(seq))
			}
		}
		if !slices.Equal(members(spans.Missing(asked)), missing) || !slices.Equal(members(spans.Within(asked)), within) || len(spans) != stretches {
			t.Fatalf("%v lack %v and have %v of %v", spans, spans.Missing(asked), spans.Within(asked), asked)
		}
	})
}

// stampedReceipts generates few distinct receipts, so that they collide. Their numbers lie around the end of a page.
var stampedReceipts = rapid.Custom(func(t *rapid.T) bucketer.Receipt {
	seq := rapid.Uint64Range(65_528, 65_543).Draw(t, "seq")
	return bucketer.Receipt{Scope: "s", Seq: seq, Stamp: rapid.SampledFrom([]int64{-1, 1, 2, 3, 1 << 62}).Draw(t, "stamp")}
})

func TestStoredPagesHoldJustTheReceiptsAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs, read bucketer.Receipts
		added := rapid.SliceOf(stampedReceipts).Draw(t, "added")
		for _, r := range added {
			rs.Add(r)
		}
		for _, page := range rs.Pages("s") {
			var alone bucketer.Receipts
			if err := errors.Join(read.AddPage("s", page.Data), alone.AddPage("s", page.Data)); err != nil {
				t.Fatal(err)
			}
			numbers := alone.Spans("s")
			if !bucketer.PageOf(page.First).Contains(page.Last) || page.Dense && len(numbers) > 1 ||
				page.Span != (bucketer.Span{First: numbers[0].First, Last: numbers[len(numbers)-1].Last}) {
				t.Fatalf("%+v has the numbers %v", page, numbers)
			}
		}
		for _, r := range append(rapid.SliceOfN(stampedReceipts, 20, 20).Draw(t, "asked"), added...) {
			if has := slices.Contains(added, r); rs.Contains(r) != has || read.Contains(r) != has {
				t.Fatalf("wrong about %+v", r)
			}
		}
	})
}

func TestDigestsSurviveStorageUntilForgotten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs bucketer.Receipts
		added := rapid.SliceOfDistinct(rapid.Make[bucketer.Digest](), rapid.ID).Draw(t, "added")
		for _, digest := range added {
			rs.Add(bucketer.Receipt{Digest: digest})
		}
		data := rs.EncodeDigests()
		read, err := bucketer.DecodeDigests(data)
		if _, cut := bucketer.DecodeDigests(data[:len(data)-1]); err != nil || cut == nil || len(read) != len(added) {
			t.Fatalf("read %d of %d digests with the error %v, and %v when cut short", len(read), len(added), err, cut)
		}
		rs.Forget(added[:len(added)/2])
		for i, digest := range added {
			if !slices.Contains(read, digest) || rs.Contains(bucketer.Receipt{Digest: digest}) != (i >= len(added)/2) {
				t.Fatalf("digest %d is misplaced", i)
			}
		}
	})
}

func TestDamagedReceiptsAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs bucketer.Receipts
		for seq := range rapid.Uint64Range(1, 20).Draw(t, "count") {
			rs.Add(bucketer.Receipt{Scope: "s", Seq: seq + 1, Stamp: rapid.Int64Min(1).Draw(t, "stamp")})
			rs.Add(bucketer.Receipt{Scope: "s", Seq: rapid.Uint64Range(1, 1<<40).Draw(t, "unstamped")})
		}
		readPage := func(data []byte) error { return new(bucketer.Receipts).AddPage("s", data) }
		readUnstamped := func(data []byte) error { _, err := bucketer.DecodeUnstamped(data); return err }
		for _, c := range []struct {
			data []byte
			read func([]byte) error
		}{{rs.Pages("s")[0].Data, readPage}, {bucketer.EncodeUnstamped(rs.Unstamped("s")), readUnstamped}} {
			at := rapid.IntRange(0, len(c.data)-1).Draw(t, "at")
			for _, damaged := range [][]byte{c.data[:at], append(slices.Clone(c.data), 0), append([]byte{2}, c.data[1:]...)} {
				if c.read(damaged) == nil {
					t.Fatalf("took %x for %x", damaged, c.data)
				}
			}
			c.data[at] = rapid.Byte().Draw(t, "byte")
			_ = c.read(c.data) // may be other receipts, but must not panic
		}
	})
}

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

func TestSuspectsAreTheReceiptsThatMayBeCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seqs, stamps := rapid.Uint64Range(1, 30), rapid.Int64Range(1, 5)
		p := bucketer.Progress{Highest: seqs.Draw(t, "highest"), Newest: stamps.Draw(t, "newest")}
		var set bucketer.Receipts
		var want []uint64
		for _, seq := range rapid.SliceOf(seqs).Draw(t, "numbers") {
			r := bucketer.Receipt{Scope: "s", Seq: seq, Stamp: stamps.Draw(t, "stamp")}
			set.Add(r)
			if p.MayHave(r) {
				want = append(want, seq)
			}
		}
		slices.Sort(want)
		want = slices.Compact(want)
		if got := members(set.Suspects("s", p)); !slices.Equal(got, want) {
			t.Fatalf("suspects are %v, want %v", got, want)
		}
	})
}

func TestSpansOverlapIfTheyShareANumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() (spans []bucketer.Span) {
			for _, seq := range rapid.SliceOf(rapid.Uint64Range(1, 30)).Draw(t, "numbers") {
				spans = append(spans, bucketer.Span{First: seq, Last: seq})
			}
			return spans
		}
		a, b := bucketer.Union(draw()), bucketer.Union(draw())
		want := slices.ContainsFunc(members(a), func(seq uint64) bool { return slices.Contains(members(b), seq) })
		if got := a.Overlaps(b); got != want {
			t.Fatalf("%v overlaps %v: %t", a, b, got)
		}
	})
}
