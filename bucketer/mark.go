package bucketer

import "time"

// Mark is a queue's word on how far it has got: it will not send Last, or anything before it, again.
// Marks show which messages the queue dropped unread. They never make a message count as committed.
type Mark struct {
	Scope string
	Last  uint64
	// First is the lowest number that the queue still holds, and Stored the highest that it has given.
	First, Stored uint64
	// Stamp is the queue's clock when it said so.
	Stamp int64
	// Created is when the queue was made. Born is the same, unless it was restored with older messages.
	Created, Born int64
	// Filter is a hash of what selects the feed's messages among the queue's.
	Filter int64

	// Dense says that every number was a message for this feed, so that one which the ledger lacks is lost.
	Dense bool
	// Dropped is how far the queue may have removed unread messages, where not every number is known to be the feed's.
	Dropped uint64
	// Deleted counts the messages missing from the middle of such a queue, where that may mean a loss.
	// None had a number above DeletedTo.
	Deleted   int64
	DeletedTo uint64
}

// Progress is what a ledger keeps of a sequence beside its receipts. The zero value is that of a sequence never seen.
type Progress struct {
	// No receipt has a number above Highest, or a stamp above Newest.
	Highest uint64
	Newest  int64

	// Passed is the number up to which gaps have been looked for.
	Passed uint64
	// SharedTo is how far the queue had got when the feed last changed its filter. Up to there Dense does not hold.
	SharedTo uint64
	// DoubtTo is how far messages that the ledger lacks may have been dropped unread.
	DoubtTo uint64
	// Born is when the numbering last started again, or zero. Its receipts are those from commit BornCommit on.
	Born, BornCommit int64

	// The rest is from the last mark, which commit MarkCommit stored. MarkedAt is zero before the first.
	MarkedAt, MarkCommit int64
	Created, Filter      int64 // zero if tables of format 1 had the mark
	Stored               uint64
	Dense                bool
	Deleted              int64
}

// creationSlack is more than the servers of a cluster differ by on when a queue was made.
const creationSlack = int64(time.Second)

// MayHave reports whether a stamped receipt needs looking up.
func (p Progress) MayHave(r Receipt) bool { return r.Seq <= p.Highest && r.Stamp <= p.Newest }

// Marked reports whether any mark has been passed.
func (p Progress) Marked() bool { return p.MarkedAt != 0 }

// Reborn reports whether a mark is of a queue that was made again, so that its numbering has started anew.
func (p Progress) Reborn(m Mark) bool {
	given := max(p.Passed, p.Stored)
	switch {
	case !p.Marked() || m.Created == p.Created:
		return false
	case m.Born < m.Created: // restored, so it is another only if a message since the last mark has a number from before
		return m.Born > p.MarkedAt && m.First <= given
	case m.Born > p.MarkedAt:
		return true
	default:
		// Its clock may have been set back. The date alone is no proof: a restart of NATS 2.10 or 2.11 can change it.
		redated := p.Created != 0 && max(m.Created-p.Created, p.Created-m.Created) > creationSlack
		return redated && (m.Stored < given || m.Stamp < p.MarkedAt)
	}
}

// Unchecked returns the lowest number that the queue holds and no mark has passed for the feed's present filter.
func (p Progress) Unchecked(m Mark) uint64 {
	if p.Reborn(m) || p.refiltered(m) {
		return max(m.First, 1)
	}
	return max(m.First, p.Passed+1)
}

func (p Progress) refiltered(m Mark) bool { return p.Filter != 0 && p.Filter != m.Filter }

// IsNews reports whether a mark is worth a commit.
func (p Progress) IsNews(m Mark) bool {
	return !p.Marked() || m.Last > p.Passed || m.Stored > p.Stored || m.Created != p.Created || m.Filter != p.Filter || m.Deleted != p.Deleted
}

// Outdates reports whether a mark must be ignored: one that was read when the last commit known was since,
// and that a later mark of another queue or filter has overtaken.
func (p Progress) Outdates(m Mark, since int64) bool {
	return since < p.MarkCommit && (m.Created != p.Created || m.Filter != p.Filter)
}

// Unread returns the numbers that are lost, if the ledger lacks them, once the queue has been made again.
func (p Progress) Unread() Span {
	if !p.Dense {
		return Span{First: 1}
	}
	return Span{max(p.Passed, p.SharedTo) + 1, p.Stored}
}

// Pass takes a mark as part of a commit. Of the numbers that the ledger lacks, those in lost were the feed's messages,
// and those in doubtful may have been.
func (p *Progress) Pass(m Mark, commit int64) (lost, doubtful Span) {
	switch {
	case !p.Marked(): // what the queue dropped before the feed first ran was never the feed's to lose
		p.Passed, p.Deleted = m.Last, m.Deleted
	case p.Reborn(m):
		*p = Progress{Highest: p.Highest, Newest: p.Newest, Born: m.Born, BornCommit: commit}
	case p.refiltered(m):
		p.SharedTo, p.Passed = m.Stored, min(p.Passed, max(m.First, 1)-1)
	}
	p.DoubtTo = max(p.DoubtTo, m.Dropped)
	if m.Deleted > p.Deleted {
		p.DoubtTo = max(p.DoubtTo, m.DeletedTo)
	}
	passing := Span{p.Passed + 1, m.Last}
	lost, doubtful = Span{First: 1}, passing.Clip(Span{1, p.DoubtTo})
	if m.Dense {
		lost, doubtful = passing.Clip(Span{p.SharedTo + 1, m.Last}), doubtful.Clip(Span{1, p.SharedTo})
	}
	p.Passed, p.Stored = max(p.Passed, m.Last), max(p.Stored, m.Stored)
	p.MarkedAt, p.MarkCommit = max(p.MarkedAt, m.Stamp, m.Born), commit
	p.Created, p.Filter, p.Dense, p.Deleted = m.Created, m.Filter, m.Dense, m.Deleted
	return lost, doubtful
}
