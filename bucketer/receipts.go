package bucketer

import (
	"maps"
	"slices"
)

// Receipts is a set of receipts that keeps sequences as runs. The zero value is empty.
type Receipts struct {
	sequences map[string]*sequence
	digests   map[Digest]struct{}
}

// Add puts a receipt in the set.
func (rs *Receipts) Add(r Receipt) {
	if r.Scope != "" {
		rs.sequence(r.Scope).add(r.Seq, r.Stamp)
		return
	}
	if rs.digests == nil {
		rs.digests = map[Digest]struct{}{}
	}
	rs.digests[r.Digest] = struct{}{}
}

// Contains reports whether the set holds a receipt.
func (rs *Receipts) Contains(r Receipt) bool {
	if r.Scope == "" {
		_, found := rs.digests[r.Digest]
		return found
	}
	s := rs.sequences[r.Scope]
	return s != nil && s.contains(r.Seq, r.Stamp)
}

// Forget takes digests out of the set.
func (rs *Receipts) Forget(digests []Digest) {
	for _, digest := range digests {
		delete(rs.digests, digest)
	}
}

// Scopes lists the sequences that the set has receipts of.
func (rs *Receipts) Scopes() []string { return slices.Sorted(maps.Keys(rs.sequences)) }

// HasDigests reports whether any receipt is a digest.
func (rs *Receipts) HasDigests() bool { return len(rs.digests) > 0 }

// Runs returns the runs of a scope that reach past a sequence number, ordered by First. They may overlap.
func (rs *Receipts) Runs(scope string, after uint64) []Run {
	if s := rs.sequences[scope]; s != nil {
		return s.within(Span{after + 1, s.highest})
	}
	return nil
}

// Spans returns the numbers that the set has of a scope, in order and without their stamps.
func (rs *Receipts) Spans(scope string) []Span {
	var spans []Span
	for _, run := range rs.Runs(scope, 0) {
		if n := len(spans); n > 0 && run.First <= spans[n-1].Last+1 {
			spans[n-1].Last = max(spans[n-1].Last, run.Last)
			continue
		}
		spans = append(spans, Span{run.First, run.Last})
	}
	return spans
}

// Missing returns the parts of a span that the set has no receipt for.
func (rs *Receipts) Missing(scope string, span Span) []Span {
	if s := rs.sequences[scope]; s != nil {
		return s.missing(span)
	}
	return []Span{span}
}

// AddScope copies what another set holds of one scope.
func (rs *Receipts) AddScope(scope string, from *Receipts) {
	if s := from.sequences[scope]; s != nil {
		rs.sequence(scope).union(s)
	}
}

// Marked reports whether the set has passed any mark.
func (rs *Receipts) Marked() bool {
	for _, s := range rs.sequences {
		if s.markedAt > 0 {
			return true
		}
	}
	return false
}

// Passed reports whether a mark says nothing new.
func (rs *Receipts) Passed(m Mark) bool {
	s := rs.sequences[m.Scope]
	return s != nil && s.stale(m)
}

// Born returns when a sequence's numbering last started again, or zero. It tells one life's gaps from another's.
func (rs *Receipts) Born(scope string) int64 { return rs.sequence(scope).born }

// EndsLife reports whether a mark says that its sequence's numbering has started again.
func (rs *Receipts) EndsLife(m Mark) bool { return rs.sequence(m.Scope).reborn(m) }

// StartAt takes a feed's first mark: what the queue had before it was never the feed's to lose.
func (rs *Receipts) StartAt(m Mark) {
	s := rs.sequence(m.Scope)
	s.passed, s.markedAt = m.Last, max(m.Stamp, m.Born)
}

// Pass merges the runs up to a mark, and returns the messages that the queue has dropped unread since the last one.
func (rs *Receipts) Pass(m Mark) (gaps []Span) { return rs.sequence(m.Scope).pass(m) }

// Recall joins the runs that a mark from the past has passed, for a ledger that is being rebuilt. Unlike Pass, it
// leaves the set's own last mark alone, and vouches for no number before the first run or after the last.
func (rs *Receipts) Recall(m Mark) {
	if s := rs.sequences[m.Scope]; s != nil {
		s.recall(m)
	}
}

func (rs *Receipts) sequence(scope string) *sequence {
	s := rs.sequences[scope]
	if s == nil {
		if rs.sequences == nil {
			rs.sequences = map[string]*sequence{}
		}
		s = new(sequence)
		rs.sequences[scope] = s
	}
	return s
}
