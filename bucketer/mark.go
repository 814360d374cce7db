package bucketer

import "time"

// Mark is a queue's watermark: the queue will not send Last, or anything before it, again. Marks reveal which messages
// the queue dropped unread. They never make a message count as committed.
type Mark struct {
	Scope string
	Last  uint64
	// First is the lowest sequence number that the queue still has, and Stored the highest that it has assigned.
	First, Stored uint64
	// Stamp is the time on the queue's clock when the mark was read.
	Stamp int64
	// Created is when the queue was created. Born is the same, or the time of its oldest message if it was restored
	// from a backup.
	Created, Born int64
	// Filter is a hash of the subject filter that selects the feed's messages.
	Filter int64

	// Dense is true if every sequence number belongs to this feed, so any number without a receipt is a lost message.
	Dense bool
	// Dropped is the number up to which a queue that is not Dense may have removed unread messages.
	Dropped uint64
	// Deleted counts the messages removed from the middle of a queue that is not Dense, where that may be a loss. None
	// had a number above DeletedTo.
	Deleted   int64
	DeletedTo uint64
}

// Progress is the ledger's state for one sequence, apart from its receipts. It is zero for a sequence that was never
// seen.
type Progress struct {
	// No receipt has a number above Highest, or a stamp above Newest.
	Highest uint64
	Newest  int64

	// Passed is the sequence number up to which gaps have been searched for.
	Passed uint64
	// SharedTo is the queue's last sequence number when the feed last changed its filter. Numbers up to it may belong
	// to other subjects.
	SharedTo uint64
	// DoubtTo is the number up to which messages without a receipt may have been dropped unread.
	DoubtTo uint64
	// Born is when the numbering last restarted, or zero. BornCommit is the first commit with receipts from the new
	// numbering.
	Born, BornCommit int64

	// The fields below describe the last stored [Mark]. MarkCommit is the commit that stored it. MarkedAt is zero if
	// there has been no mark.
	MarkedAt, MarkCommit int64
	Created, Filter      int64 // zero if release 0.1.0 stored the mark
	Stored               uint64
	Dense                bool
	Deleted              int64
}

// creationSlack is how much the servers of a cluster may disagree about a queue's creation time.
const creationSlack = int64(time.Second)

// MayHave reports whether a receipt with a Stamp may be committed, and so must be looked up.
func (p Progress) MayHave(r Receipt) bool { return r.Seq <= p.Highest && r.Stamp <= p.Newest }

// Marked reports whether any mark has been committed.
func (p Progress) Marked() bool { return p.MarkedAt != 0 }

// Reborn reports whether a mark comes from a recreated queue, whose numbering has started again.
func (p Progress) Reborn(m Mark) bool {
	given := max(p.Passed, p.Stored)
	switch {
	case !p.Marked() || m.Created == p.Created:
		return false
	case m.Born < m.Created:
		// The queue was restored. Its numbering has restarted only if a message newer than the last mark has an
		// already-used number.
		return m.Born > p.MarkedAt && m.First <= given
	case m.Born > p.MarkedAt:
		return true
	default:
		// The queue's clock may have been set back. A new creation time alone proves nothing, because a restart of NATS
		// 2.10 or 2.11 can change it.
		redated := p.Created != 0 && max(m.Created-p.Created, p.Created-m.Created) > creationSlack
		return redated && (m.Stored < given || m.Stamp < p.MarkedAt)
	}
}

// Unchecked returns the lowest sequence number in the queue that has not been checked for gaps under the feed's current
// filter.
func (p Progress) Unchecked(m Mark) uint64 {
	if p.Reborn(m) || p.refiltered(m) {
		return max(m.First, 1)
	}
	return max(m.First, p.Passed+1)
}

func (p Progress) refiltered(m Mark) bool { return p.Filter != 0 && p.Filter != m.Filter }

// IsNews reports whether a mark differs from the stored one enough to be worth a commit.
func (p Progress) IsNews(m Mark) bool {
	return !p.Marked() || m.Last > p.Passed || m.Stored > p.Stored ||
		m.Created != p.Created || m.Filter != p.Filter || m.Deleted != p.Deleted
}

// Outdates reports whether m is stale: after it was read, a mark from a different queue or filter was committed. since
// is the latest commit that was known when m was read.
func (p Progress) Outdates(m Mark, since int64) bool {
	return since < p.MarkCommit && (m.Created != p.Created || m.Filter != p.Filter)
}

// Unread returns the sequence numbers that were not yet checked. If the queue is recreated, those without a receipt are
// lost.
func (p Progress) Unread() Span {
	if !p.Dense {
		return Span{First: 1}
	}
	return Span{max(p.Passed, p.SharedTo) + 1, p.Stored}
}

// Pass advances the progress to a mark, as part of a commit, and returns the sequence numbers to search for gaps. A
// number in lost that has no receipt is a lost message. One in doubtful may be.
func (p *Progress) Pass(m Mark, commit int64) (lost, doubtful Span) {
	switch {
	case !p.Marked(): // what the queue dropped before the feed first ran is not a loss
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
