package dedupe

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// keySweep remembers which buckets' keys have been recalled. The window of a long replay moves on by about a bucket at
// a time, so it looks only at those that enter.
type keySweep struct {
	byTime     []ArchivedBucket // the archive, by StartedAt
	start, end int              // the part of byTime that has been given out
	since      time.Time        // none of that part was recalled earlier

	// These are the exceptions in that part.
	replayed   []ArchivedBucket // a replay has written its keys anew, or has failed to
	lacked     []ArchivedBucket // the warehouse did not have them; in the order of ids
	unreadable map[int64]time.Time
}

func newKeySweep(archive []ArchivedBucket) *keySweep {
	byTime := slices.Clone(archive)
	slices.SortFunc(byTime, func(a, b ArchivedBucket) int { return a.StartedAt.Compare(b.StartedAt) })
	return &keySweep{byTime: byTime}
}

func (s *keySweep) isStale() bool { return time.Since(s.since) > RecallTime/2 }

// advance returns the buckets of some time whose keys are due, in the order of ids. They count as recalled from now on.
func (s *keySweep) advance(from, to time.Time, replayed, lackedUpTo int64) []ArchivedBucket {
	start := sort.Search(len(s.byTime), func(i int) bool { return !s.byTime[i].StartedAt.Before(from) })
	end := sort.Search(len(s.byTime), func(i int) bool { return s.byTime[i].StartedAt.After(to) })
	if s.isStale() || start > s.end || end < s.start {
		*s = keySweep{byTime: s.byTime, start: start, end: start, since: time.Now(), unreadable: map[int64]time.Time{}}
	}
	start, end = min(start, s.start), max(end, s.end)
	reached := sort.Search(len(s.lacked), func(i int) bool { return s.lacked[i].ID > lackedUpTo })
	due := slices.Concat(s.byTime[start:s.start], s.byTime[s.end:end], s.lacked[:reached], s.replayed)
	s.start, s.end, s.lacked, s.replayed = start, end, s.lacked[reached:], nil

	slices.SortFunc(due, func(a, b ArchivedBucket) int { return cmp.Compare(a.ID, b.ID) })
	due = slices.CompactFunc(due, func(a, b ArchivedBucket) bool { return a.ID == b.ID })
	return slices.DeleteFunc(due, func(b ArchivedBucket) bool { return b.ID == replayed })
}

func (s *keySweep) noteLacked(b ArchivedBucket) {
	if i, found := findBucket(s.lacked, b.ID); !found {
		s.lacked = slices.Insert(s.lacked, i, b)
	}
}

// hasUnreadable reports whether the keys of some time are incomplete.
func (s *keySweep) hasUnreadable(from, to time.Time, replayed int64) bool {
	for id, at := range s.unreadable {
		if id != replayed && !at.Before(from) && !at.After(to) {
			return true
		}
	}
	return false
}

func findBucket(byID []ArchivedBucket, id int64) (i int, found bool) {
	return slices.BinarySearchFunc(byID, id, func(b ArchivedBucket, id int64) int { return cmp.Compare(b.ID, id) })
}
