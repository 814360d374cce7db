package dedupe

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// maxCopyKeys bounds the memory of a copyIndex. The archive is read once more for the rejects beyond it.
const maxCopyKeys = 1 << 19

// copyIndex has the copies of the rejects of some archived buckets. A producer may send a reject again at any time,
// and a warehouse that is being rebuilt gets the reject first.
type copyIndex struct {
	first, last int64 // the buckets whose rejects it covers
	byKey       map[bucketer.Digest][]bucketer.Sighting
}

// MendedRejects returns the numbers of the messages that were rejected when the bucket was loaded, and can be read now.
func (f *Keys) MendedRejects(original archiving.Original, contents *bucketer.Bucket) (numbers []int) {
	// Release 0.1.0 only counted them, so any message may be one. Its event time keeps it from giving way to another.
	unlisted := len(original.Rejects) == 0 && original.Rejected > contents.Tally().Rejected && f.ComesFromBody(f.EventTime)
	for i, verdict := range contents.Verdicts() {
		if verdict == bucketer.Loaded && (unlisted || HasNumber(original.Rejects, i+1)) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func HasNumber(ordered []int, number int) bool {
	_, found := slices.BinarySearch(ordered, number)
	return found
}

// copiesOfRejects returns what later buckets have loaded under the keys of a bucket's rejects, if the warehouse may lack those.
func (k *Recaller) copiesOfRejects(ctx context.Context, f *Keys, replay Rereading, missing bool) (map[bucketer.Digest][]bucketer.Sighting, error) {
	if len(f.MendedRejects(replay.Original, replay.Contents)) == 0 {
		return nil, nil
	}
	if behind, err := archiving.IsBehind(ctx, f.Feed, f.Feed.Store.Read); err != nil || !behind && !missing {
		return nil, err
	}
	if replay.ID < k.copies.first || replay.ID > k.copies.last {
		if err := k.indexCopies(ctx, f, replay.ID); err != nil {
			return nil, err
		}
	}
	return k.copies.byKey, nil
}

// indexCopies reads the archive from a bucket to its end.
func (k *Recaller) indexCopies(ctx context.Context, f *Keys, first int64) error {
	rule := bucketer.NewKeyRule(f.Feed.Feed, f.Feed.Feed)
	index := copyIndex{first: first, byKey: map[bucketer.Digest][]bucketer.Sighting{}}
	var rejected bucketer.Receipts
	start, _ := findBucket(k.Archive, first)
	for _, b := range k.Archive[start:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		original, contents, err := b.Read()
		if err != nil {
			continue // its own replay says why
		}
		entries, verdicts := slices.Collect(contents.Entries()), contents.Verdicts()
		loaded := contents.Sightings(rule, func(number int) bool {
			// A reject that was replayed or redelivered is no copy of itself.
			receipt := entries[number-1].Receipt
			return !b.Retracted && verdicts[number-1] == bucketer.Loaded && !HasNumber(original.Rejects, number) &&
				!reject.IsReplay(receipt.Scope) && !rejected.Contains(receipt)
		})
		for _, s := range loaded {
			if copies, wanted := index.byKey[s.Key]; wanted {
				s.Bucket, s.At = b.ID, original.EndedAt
				index.byKey[s.Key] = append(copies, s)
			}
		}
		if len(index.byKey) >= maxCopyKeys {
			continue
		}
		index.last = b.ID
		mended := f.MendedRejects(original, contents)
		for _, number := range mended {
			rejected.Add(entries[number-1].Receipt)
		}
		for _, s := range contents.Sightings(rule, func(number int) bool { return HasNumber(mended, number) }) {
			if _, wanted := index.byKey[s.Key]; !wanted {
				index.byKey[s.Key] = nil
			}
		}
	}
	maps.DeleteFunc(index.byKey, func(_ bucketer.Digest, copies []bucketer.Sighting) bool { return copies == nil })
	k.copies = index
	return nil
}
