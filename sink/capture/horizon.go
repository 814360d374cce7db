package capture

import (
	"slices"
	"time"
)

// horizonInterval is how often a busy reader asks who is writing to its queue.
const horizonInterval = 250 * time.Millisecond

// horizon decides whether a missing entry was rolled back, or may still be committed. Numbers are assigned in order. So
// once an entry has been read, any transaction with a lower number has either ended or is among the current writers.
type horizon struct {
	seen   int64 // the highest number read
	closed int64 // no entry up to this number can still be committed

	next    int64 // becomes closed once the awaited writers have ended
	awaited []string
	askedAt time.Time
}

func (h *horizon) due() bool { return h.seen > h.closed && time.Since(h.askedAt) >= horizonInterval }

// advance updates closed from the list of current writers, which must have been fetched after seen was read.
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
