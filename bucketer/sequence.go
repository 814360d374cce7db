package bucketer

import (
	"cmp"
	"slices"
	"sort"
)

// runs is ordered by First, and no two of its runs share a number.
type runs []Run

// from returns the index of the first run that reaches seq.
func (rs runs) from(seq uint64) int {
	if len(rs) == 0 || rs[len(rs)-1].Last < seq {
		return len(rs)
	}
	return sort.Search(len(rs), func(i int) bool { return rs[i].Last >= seq })
}

func (rs runs) within(span Span) runs {
	rs = rs[rs.from(span.First):]
	return rs[:sort.Search(len(rs), func(i int) bool { return rs[i].First > span.Last })]
}

func (rs runs) covers(r Run) bool {
	i := rs.from(r.First)
	return i < len(rs) && rs[i].First <= r.First && r.Last <= rs[i].Last &&
		rs[i].MinStamp <= r.MinStamp && r.MaxStamp <= rs[i].MaxStamp
}

// with adds a run, and joins it with those that it touches.
func (rs runs) with(r Run) runs {
	lo := rs.from(max(r.First, 1) - 1)
	hi := lo
	for ; hi < len(rs) && rs[hi].First <= r.Last+1; hi++ {
		r = Run{
			First: min(r.First, rs[hi].First), Last: max(r.Last, rs[hi].Last),
			MinStamp: min(r.MinStamp, rs[hi].MinStamp), MaxStamp: max(r.MaxStamp, rs[hi].MaxStamp),
		}
	}
	if hi == lo+1 {
		rs[lo] = r
		return rs
	}
	return slices.Replace(rs, lo, hi, r)
}

// sequence is the receipts of one scope.
//
// Stamped runs of different buckets are never joined just because their numbers touch: a queue restored from an
// older copy reuses numbers, and the joined stamps would then vouch for new messages that nobody has committed.
// They stay in layers until a Mark says that the queue is past them.
type sequence struct {
	settled runs   // vouch for every stamp from born to their MaxStamp
	layers  []runs // one for each bucket, and for each earlier numbering
	highest uint64 // no run reaches past it, which settles most look-ups at once

	passed   uint64 // Last of the highest mark
	markedAt int64  // its Stamp; zero before the first mark
	born     int64  // when the numbering last started again; zero if it never has
}

func (s *sequence) reborn(m Mark) bool { return m.Born > s.markedAt }

// stale reports whether a mark is no news, or is from an earlier numbering.
func (s *sequence) stale(m Mark) bool {
	return !s.reborn(m) && (m.Last <= s.passed || m.Stamp < s.born)
}

func (s *sequence) contains(seq uint64, stamp int64) bool {
	if seq > s.highest {
		return false
	}
	r := Run{seq, seq, stamp, stamp}
	for _, layer := range s.layers {
		if layer.covers(r) {
			return true
		}
	}
	return s.settled.covers(r)
}

func (s *sequence) add(seq uint64, stamp int64) {
	r := Run{seq, seq, stamp, stamp}
	s.highest = max(s.highest, seq)
	if stamp == 0 {
		s.settled = s.settled.with(r)
		return
	}
	if len(s.layers) == 0 {
		s.layers = make([]runs, 1)
	}
	top := &s.layers[len(s.layers)-1]
	*top = top.with(r)
}

func (s *sequence) union(other *sequence) {
	for _, r := range other.settled {
		s.settled = s.settled.with(r)
	}
	for _, layer := range other.layers {
		s.layers = append(s.layers, slices.Clone(layer))
	}
	s.highest = max(s.highest, other.highest)
	if other.markedAt > s.markedAt {
		s.passed, s.markedAt, s.born = other.passed, other.markedAt, other.born
	}
}

// within returns the runs of the present numbering that reach into a span, ordered by First.
func (s *sequence) within(span Span) []Run {
	all := slices.Clone(s.settled.within(span))
	for _, layer := range s.layers {
		all = append(all, layer.within(span)...)
	}
	all = slices.DeleteFunc(all, func(r Run) bool { return r.MaxStamp < s.born })
	slices.SortFunc(all, func(a, b Run) int { return cmp.Compare(a.First, b.First) })
	return all
}

// missing returns the parts of a span that no run has.
func (s *sequence) missing(span Span) []Span {
	var holes []Span
	next := span.First
	for _, r := range s.within(span) {
		if r.First > next {
			holes = append(holes, Span{next, r.First - 1})
		}
		next = max(next, r.Last+1)
	}
	if next <= span.Last {
		holes = append(holes, Span{next, span.Last})
	}
	return holes
}

// pass settles what lies between the last mark and this one. Gaps stay open, so that a late copy is still loaded.
func (s *sequence) pass(m Mark) (gaps []Span) {
	if s.stale(m) {
		return nil
	}
	if s.markedAt > 0 && s.reborn(m) {
		// The old receipts stay, for a gateway that still holds copies of those messages.
		s.layers = append(s.layers, s.settled)
		s.settled, s.passed, s.born = nil, 0, m.Born
	}
	next := s.passed + 1
	gaps = s.missing(Span{next, min(m.DenseTo, m.Last)})
	for _, gap := range append(slices.Clone(gaps), Span{m.Last + 1, m.Last + 1}) {
		if next < gap.First {
			s.settled = s.settled.with(Run{First: next, Last: gap.First - 1, MinStamp: s.born, MaxStamp: m.Stamp})
		}
		next = gap.Last + 1
	}
	s.highest = max(s.highest, m.Last)
	s.passed, s.markedAt = m.Last, max(s.markedAt, m.Stamp, m.Born)
	for i, layer := range s.layers {
		s.layers[i] = slices.DeleteFunc(layer, s.settled.covers)
	}
	s.layers = slices.DeleteFunc(s.layers, func(layer runs) bool { return len(layer) == 0 })
	return gaps
}

func (s *sequence) recall(m Mark) {
	var passed []Run
	for i, layer := range s.layers {
		s.layers[i] = slices.DeleteFunc(layer, func(r Run) bool {
			behind := r.Last <= m.Last && m.Born <= r.MinStamp && r.MaxStamp <= m.Stamp
			if behind {
				passed = append(passed, r)
			}
			return behind
		})
	}
	var joined runs
	for _, r := range passed {
		joined = joined.with(r)
	}
	// Past DenseTo, the numbers between two runs were other feeds' messages.
	if i := joined.from(m.DenseTo); i < len(joined) {
		joined = joined.with(Run{First: joined[i].First, Last: joined[len(joined)-1].Last, MinStamp: joined[i].MinStamp, MaxStamp: joined[i].MaxStamp})
	}
	s.layers = slices.DeleteFunc(append(s.layers, joined), func(layer runs) bool { return len(layer) == 0 })
}
