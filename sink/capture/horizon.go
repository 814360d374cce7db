package capture

import (
	"slices"
	"time"
)

// horizonInterval is how often a busy reader asks who is writing to its queue.
const horizonInterval = 250 * time.Millisecond

// horizon tells a number that was rolled back from one whose transaction is still open. Numbers are given in order,
// so whoever has one below a number that was seen is among the writers of any later moment, or has ended.
type horizon struct {
	seen   int64 // the highest number read
	closed int64 // every entry up to it that will ever be committed has been

	next    int64 // closed, once awaited have ended
	awaited []string
	askedAt time.Time
}

func (h *horizon) due() bool { return h.seen > h.closed && time.Since(h.askedAt) >= horizonInterval }

// advance is given the writers of a moment after seen was read.
func (h *horizon) advance(writers []string) {
	h.askedAt = time.Now()
	if slices.ContainsFunc(h.awaited, func(writer string) bool { return slices.Contains(writers, writer) }) {
		return
	}
	h.closed, h.next, h.awaited = h.next, h.seen, writers
	if len(writers) == 0 {
		h.closed = h.seen
	}
}
