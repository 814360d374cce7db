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
	// Stamps are only compared for equality, so no clock needs to be right. It is zero where numbers are never reused.
	Stamp int64
	// Digest beside a Scope is what an earlier format knew the same message by.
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
