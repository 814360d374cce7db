package bucketer_test

import (
	"flag"
	"maps"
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

func reread(t *rapid.T, rs *bucketer.Receipts) (read bucketer.Receipts) {
	if err := read.DecodeScope("s", rs.EncodeScope("s")); err != nil {
		t.Fatal(err)
	}
	return read
}

func members(spans []bucketer.Span) (seqs []uint64) {
	for _, span := range spans {
		for seq := span.First; seq <= span.Last; seq++ {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

func TestUnstampedReceiptsAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs bucketer.Receipts
		added := rapid.SliceOf(rapid.IntRange(1, 40)).Draw(t, "added")
		for _, seq := range added {
			rs.Add(place(seq))
		}
		rs = reread(t, &rs)
		var missing []uint64
		runs := 0
		for seq := 1; seq <= 41; seq++ {
			has := slices.Contains(added, seq)
			if rs.Contains(place(seq)) != has || rs.Contains(bucketer.Receipt{Scope: "other", Seq: uint64(seq)}) {
				t.Fatalf("the set is wrong about %d", seq)
			}
			if !has {
				missing = append(missing, uint64(seq))
			} else if !slices.Contains(added, seq-1) {
				runs++
			}
		}
		if got := members(rs.Missing("s", bucketer.Span{First: 1, Last: 41})); !slices.Equal(got, missing) || len(rs.Runs("s", 0)) != runs {
			t.Fatalf("%v are missing from %v, want %v missing from %d runs", got, rs.Runs("s", 0), missing, runs)
		}
	})
}

// stream is a queue that may drop messages, be restored from an older copy or be made anew, beside a naive ledger.
type stream struct {
	ledger    bucketer.Receipts
	committed map[bucketer.Receipt]bool
	messages  []bucketer.Receipt
	clock     int64
	born      int64
	floor     int // the queue sends nothing up to here
	passed    int // the highest floor so far
}

func (s *stream) publish(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "count") {
		s.clock++
		s.messages = append(s.messages, bucketer.Receipt{Scope: "s", Seq: uint64(len(s.messages) + 1), Stamp: s.clock})
	}
}

func (s *stream) commit(t *rapid.T) {
	var bucket bucketer.Receipts
	for _, r := range rapid.Permutation(s.messages[s.floor:]).Draw(t, "order") {
		if !s.committed[r] && rapid.Bool().Draw(t, "received") {
			bucket.Add(r)
			s.committed[r] = true
		}
	}
	s.ledger.AddScope("s", &bucket)
	s.ledger = reread(t, &s.ledger)
}

func (s *stream) mark(t *rapid.T) {
	s.floor = rapid.IntRange(s.floor, len(s.messages)).Draw(t, "floor")
	var lost []uint64
	for seq := uint64(s.passed + 1); seq <= uint64(s.floor); seq++ {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(s.committed)), func(r bucketer.Receipt) bool { return r.Seq == seq && r.Stamp > s.born }) {
			lost = append(lost, seq)
		}
	}
	s.passed = max(s.passed, s.floor)
	mark := bucketer.Mark{Scope: "s", Last: uint64(s.floor), DenseTo: uint64(s.floor), Stamp: s.clock, Born: s.born}
	if gaps := s.ledger.Pass(mark); !slices.Equal(members(gaps), lost) || !s.ledger.Passed(mark) {
		t.Fatalf("the gaps are %v, want %v", gaps, lost)
	}
	for _, seq := range lost {
		if s.ledger.Contains(s.messages[seq-1]) {
			t.Fatalf("the ledger vouches for %d, which was lost", seq)
		}
	}
}

func (s *stream) restore(t *rapid.T) {
	s.messages = s.messages[:rapid.IntRange(0, len(s.messages)).Draw(t, "kept")]
	s.floor = min(s.floor, len(s.messages))
}

func (s *stream) recreate(*rapid.T) {
	s.clock++
	s.born, s.messages, s.floor, s.passed = s.clock, nil, 0, 0
}

func (s *stream) check(t *rapid.T) {
	for r := range s.committed {
		if !s.ledger.Contains(r) {
			t.Fatalf("%v is forgotten, and would be loaded twice", r)
		}
	}
	for _, r := range s.messages[s.floor:] {
		if !s.committed[r] && s.ledger.Contains(r) {
			t.Fatalf("%v counts as committed, and would be lost", r)
		}
	}
}

func TestStampedReceiptsNeitherLoseNorRepeat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := stream{committed: map[bucketer.Receipt]bool{}, clock: 1, born: 1}
		s.ledger.StartAt(bucketer.Mark{Scope: "s", Stamp: 1, Born: 1})
		t.Repeat(map[string]func(*rapid.T){
			"publish": s.publish, "commit": s.commit, "mark": s.mark, "restore": s.restore, "recreate": s.recreate, "": s.check,
		})
	})
}

func TestAMarkSpansOtherFeedsMessages(t *testing.T) {
	var rs bucketer.Receipts
	for seq := uint64(2); seq <= 100; seq += 2 {
		rs.Add(bucketer.Receipt{Scope: "s", Seq: seq, Stamp: 5})
	}
	equal(t, "gaps", rs.Pass(bucketer.Mark{Scope: "s", Last: 100, Stamp: 9}), nil)
	equal(t, "runs", rs.Runs("s", 0), []bucketer.Run{{First: 1, Last: 100, MaxStamp: 9}})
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

func TestDamagedReceiptsAreRefusedAndChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rs bucketer.Receipts
		for _, seq := range rapid.SliceOf(rapid.Uint64Range(1, 1<<40)).Draw(t, "added") {
			rs.Add(bucketer.Receipt{Scope: "s", Seq: seq, Stamp: rapid.Int64Min(0).Draw(t, "stamp")})
		}
		data := rs.EncodeScope("s")
		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		for _, damaged := range [][]byte{data[:at], append(slices.Clone(data), 0), append([]byte{2}, data[1:]...)} {
			if rs.DecodeScope("s", damaged) == nil || !slices.Equal(rs.EncodeScope("s"), data) {
				t.Fatalf("took %x for %x", damaged, data)
			}
		}
		data[at] = rapid.Byte().Draw(t, "byte")
		_ = rs.DecodeScope("s", data) // may be other receipts, but must not panic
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
