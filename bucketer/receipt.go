package bucketer

import (
	"encoding/hex"
	"fmt"
)

// Receipt is the identity of a message: either a number in a sequence, or a digest.
type Receipt struct {
	// Scope names the sequence. It is empty for a digest.
	Scope string
	Seq   uint64
	// Stamp distinguishes two messages with the same number, as in a stream that was recreated or restored. Stamps are
	// compared only for equality, so no clock needs to be right. It is zero for sources that never reuse numbers.
	Stamp int64
	// Digest is the identity if Scope is empty. If Scope is set, Digest is the identity that an earlier release gave
	// the same message.
	Digest Digest
}

// Digest identifies a message that has no number in a sequence. It also serves as a hash of a key or a file.
type Digest [16]byte

func (r Receipt) String() string {
	if r.Scope == "" {
		return hex.EncodeToString(r.Digest[:])
	}
	return fmt.Sprintf("%s #%d", r.Scope, r.Seq)
}
