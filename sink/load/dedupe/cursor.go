package dedupe

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// recallCursor remembers which buckets' keys have been restored from the archive. In a long replay the dedupe window
// moves by about one bucket at a time, so only the buckets that enter it need work.
type recallCursor struct {
	byTime     []ArchivedBucket // the archive's buckets, sorted by StartedAt
	start, end int              // the range of byTime that advance has returned
	since      time.Time        // when the first bucket of that range was recalled

	// The buckets below are in that range, but their keys still need recalling.
	replayed   []ArchivedBucket // buckets whose keys a replay has rewritten, or tried to
	missing    []ArchivedBucket // not in the warehouse when they were tried; sorted by id
	unreadable map[int64]time.Time
}

func newRecallCursor(archive []ArchivedBucket) *recallCursor {
	byTime := slices.Clone(archive)
	slices.SortFunc(byTime, func(a, b ArchivedBucket) int { return a.StartedAt.Compare(b.StartedAt) })
	return &recallCursor{byTime: byTime}
}

func (c *recallCursor) isStale() bool { return time.Since(c.since) > recallTime/2 }

// advance returns the buckets of a period whose keys must be recalled now, in the order of their ids. From then on they
// count as recalled.
func (c *recallCursor) advance(from, to time.Time, replayed, missingUpTo int64) []ArchivedBucket {
	start := sort.Search(len(c.byTime), func(i int) bool { return !c.byTime[i].StartedAt.Before(from) })
	end := sort.Search(len(c.byTime), func(i int) bool { return c.byTime[i].StartedAt.After(to) })
	if c.isStale() || start > c.end || end < c.start {
		*c = recallCursor{byTime: c.byTime, start: start, end: start, since: time.Now(), unreadable: map[int64]time.Time{}}
	}
	start, end = min(start, c.start), max(end, c.end)
	reached := sort.Search(len(c.missing), func(i int) bool { return c.missing[i].ID > missingUpTo })
	due := slices.Concat(c.byTime[start:c.start], c.byTime[c.end:end], c.missing[:reached], c.replayed)
	c.start, c.end, c.missing, c.replayed = start, end, c.missing[reached:], nil

	slices.SortFunc(due, func(a, b ArchivedBucket) int { return cmp.Compare(a.ID, b.ID) })
	due = slices.CompactFunc(due, func(a, b ArchivedBucket) bool { return a.ID == b.ID })
	return slices.DeleteFunc(due, func(b ArchivedBucket) bool { return b.ID == replayed })
}

func (c *recallCursor) noteMissing(b ArchivedBucket) {
	if i, found := findBucket(c.missing, b.ID); !found {
		c.missing = slices.Insert(c.missing, i, b)
	}
}

// hasUnreadable reports whether a bucket of a period could not be read, so that its keys are missing.
func (c *recallCursor) hasUnreadable(from, to time.Time, replayed int64) bool {
	for id, at := range c.unreadable {
		if id != replayed && !at.Before(from) && !at.After(to) {
			return true
		}
	}
	return false
}

func findBucket(byID []ArchivedBucket, id int64) (i int, found bool) {
	return slices.BinarySearchFunc(byID, id, func(b ArchivedBucket, id int64) int { return cmp.Compare(b.ID, id) })
}
