package bucketer

import (
	"encoding/hex"
	"fmt"
)

// Receipt is the identity of a message: a place in a sequence, or else a digest.
type Receipt struct {
	// Scope names the sequence. It is empty for a digest.
	Scope string
	Seq   uint64
	// Stamp tells apart two messages that were given one number, as a stream that is made again or restored does.
	// It is zero if none can be.
	Stamp  int64
	Digest Digest
}

// Digest identifies a message that has no place in a sequence.
type Digest [16]byte

func (r Receipt) String() string {
	if r.Scope == "" {
		return hex.EncodeToString(r.Digest[:])
	}
	return fmt.Sprintf("%s #%d", r.Scope, r.Seq)
}

// Run stands for the receipts of a scope from First to Last whose stamps lie from MinStamp to MaxStamp.
type Run struct {
	First, Last        uint64
	MinStamp, MaxStamp int64
}

// Span is the sequence numbers from First to Last.
type Span struct{ First, Last uint64 }

// Contains reports whether a number is in the span.
func (s Span) Contains(seq uint64) bool { return s.First <= seq && seq <= s.Last }

// Mark is a queue's word on how far it has got: it will not send Last, or anything before it, again.
// Marks let the ledger merge its runs, and show which messages the queue dropped unread.
type Mark struct {
	Scope string
	Last  uint64
	// Stamp is the queue's clock when it said so.
	Stamp int64
	// Born is when the sequence began. If that is after the last mark, its numbering has started again.
	Born int64
	// DenseTo bounds the numbers that count as lost when the ledger lacks them.
	// It equals Last where every number was a message for this feed, and is lower where feeds share a sequence.
	DenseTo uint64
}
