package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// ArchivedBucket is a file of the feed's archive.
type ArchivedBucket struct {
	ID        int64
	StartedAt time.Time
	Retracted bool
	// Read fills a bucket from it, through the current feed.
	Read func() (Original, *bucketer.Bucket, error)
}

const (
	// recallTime is how long the cleaner spares keys that a replay has asked for.
	recallTime = time.Hour
	// recallStep is how many buckets' keys are asked for at a time.
	recallStep = 100
	// longestLoad is how long before its commit a bucket is taken to have started.
	longestLoad = 10 * time.Minute
)

// keyWindow is the time in which the originals of a bucket's resends were loaded.
type keyWindow struct {
	firstCame       time.Time // the bucket's oldest message
	from, to        time.Time
	unreadable      bool // the archive has a bucket in it that cannot be read
	precedesArchive bool
	// copies is what the buckets after it have loaded under the keys of its rejects.
	copies map[bucketer.Digest][]bucketer.Sighting
}

// KeyRecaller brings keys back from a feed's archive that were pruned, or that another version of the feed made.
// It is not safe for concurrent use.
type KeyRecaller struct {
	// Archive is in the order of ids.
	Archive []ArchivedBucket

	sweep     *keySweep
	firstCame map[int64]time.Time
	copies    copyIndex
}

// prepare stores the keys of the buckets around one that is to be replayed.
func (k *KeyRecaller) prepare(ctx context.Context, f *Feed, replay Replay) (keyWindow, error) {
	window := keyWindow{firstCame: replay.EndedAt}
	if f.Dedupe == nil {
		return window, nil
	}
	verdicts, err := readVerdicts(ctx, f.store.read, replay.ID, int(replay.Contents.Tally().Messages))
	if err != nil {
		return window, err
	}
	window.firstCame, window.unreadable = k.oldestMessage(replay.Original, replay.Contents)
	reach := f.Dedupe.Within + clockSlack
	window.from, window.to = window.firstCame.Add(-reach), replay.EndedAt.Add(reach)
	b, err := logged(ctx, f.store.read, replay.ID)
	if err != nil && !errors.Is(err, ErrNotLogged) {
		return window, err
	}
	if window.copies, err = k.copiesOfRejects(ctx, f, replay, b.ID == 0); err != nil {
		return window, err
	}
	// A copy of such a message may have come at any time since.
	if slices.Contains(verdicts, bucketer.LateResend) || replay.Revive && f.mayBeCorrected(b) {
		window.to = later(window.to, f.store.Now())
	}
	// The copies that its messages have given way to may be in buckets that the warehouse has yet to get.
	lackedUpTo := replay.ID
	if len(replay.Yielded.Messages) > 0 {
		window.to, lackedUpTo = later(window.to, replay.Yielded.At), math.MaxInt64
	}
	window.precedesArchive = len(k.Archive) == 0 || k.Archive[0].StartedAt.After(window.from)
	unreadable, err := k.recall(ctx, f, window.from, window.to, replay.ID, lackedUpTo)
	window.unreadable = window.unreadable || unreadable
	return window, err
}

// RecallForRejects stores the keys around those rejects that the cleaner has not always kept keys for.
func (k *KeyRecaller) RecallForRejects(ctx context.Context, f *Feed) error {
	rules, err := f.readKeyRules(ctx, f.store.read)
	if err != nil || f.Dedupe == nil || rules.pinnedSince.IsZero() {
		return err
	}
	within := f.Dedupe.Within
	times, err := column[time.Time](ctx, f.store.read.bulk(), "SELECT DISTINCT "+firstRejectedAt+" FROM ctrl_reject WHERE feed = ? AND "+firstRejectedAt+" < ? ORDER BY 1",
		f.Name, rules.pinnedSince.Add(within))
	if err != nil {
		return err
	}
	for _, at := range times {
		if _, err := k.recall(ctx, f, at.Add(-within), at.Add(within), 0, 0); err != nil {
			return err
		}
	}
	return nil
}

// oldestMessage follows replayed rejects back to the buckets that first had them. It is unsure if the archive lacks one.
func (k *KeyRecaller) oldestMessage(original Original, contents *bucketer.Bucket) (at time.Time, unsure bool) {
	sources := map[int64]bool{}
	for e := range contents.Entries() {
		if bucket, _, ok := RejectOf(e.Receipt); ok && bucket < original.ID {
			sources[bucket] = true
		}
	}
	at = original.EndedAt
	for _, id := range slices.Sorted(maps.Keys(sources)) {
		first := k.firstCameOf(id)
		if first.IsZero() {
			unsure = true
		} else if first.Before(at) {
			at = first
		}
	}
	return at, unsure
}

// firstCameOf is zero if the archive cannot tell.
func (k *KeyRecaller) firstCameOf(id int64) time.Time {
	if at, known := k.firstCame[id]; known {
		return at
	}
	i, found := findBucket(k.Archive, id)
	if !found {
		return time.Time{}
	}
	original, contents, err := k.Archive[i].Read()
	if err != nil {
		return time.Time{}
	}
	at, unsure := k.oldestMessage(original, contents)
	if unsure {
		at = time.Time{}
	}
	if k.firstCame == nil {
		k.firstCame = map[int64]time.Time{}
	}
	k.firstCame[id] = at
	return at
}

// recall sees to it that the keys of the archived buckets of some time are stored, but for those of the one that is
// replayed, and that they stay for half of recallTime at least. It reports whether a file could not be read.
// It skips the buckets after lackedUpTo that the warehouse lacks.
func (k *KeyRecaller) recall(ctx context.Context, f *Feed, from, to time.Time, replayed, lackedUpTo int64) (unreadable bool, err error) {
	if k.sweep == nil {
		k.sweep = newKeySweep(k.Archive)
	}
	from = from.Add(-longestLoad)
	for again := true; again; again = k.sweep.isStale() {
		for due := range slices.Chunk(k.sweep.advance(from, to, replayed, lackedUpTo), recallStep) {
			if err := k.recallAll(ctx, f, due, lackedUpTo); err != nil {
				k.sweep = nil
				return false, fmt.Errorf("read the dedupe keys of other buckets: %w", err)
			}
		}
	}
	if i, found := findBucket(k.Archive, replayed); found {
		k.sweep.replayed = k.Archive[i : i+1]
	}
	return k.sweep.hasUnreadable(from, to, replayed), nil
}

func (k *KeyRecaller) recallAll(ctx context.Context, f *Feed, due []ArchivedBucket, lackedUpTo int64) error {
	s, values := f.store, args{f.Version}
	// Without the feed, which the ids imply, no database prefers the index that reads all of the feed's buckets.
	complete := " WHERE keys_version = ? AND bucket_id IN (?" + strings.Repeat(", ?", len(due)-1) + ")"
	for _, b := range due {
		values = append(values, b.ID)
	}
	var stored []int64
	err := s.transact(ctx, patient, func(tx *transaction) (err error) {
		if err := tx.exec(ctx, "UPDATE ctrl_dedupe_bucket SET kept_until = ?"+complete, append(args{s.Now().Add(recallTime)}, values...)...); err != nil {
			return err
		}
		stored, err = column[int64](ctx, tx.sqlRunner, "SELECT bucket_id FROM ctrl_dedupe_bucket"+complete, values...)
		return err
	})
	if err != nil {
		return err
	}
	for _, b := range due {
		delete(k.sweep.unreadable, b.ID)
		if slices.Contains(stored, b.ID) {
			continue
		}
		if err := k.recallBucket(ctx, f, b, lackedUpTo); err != nil {
			return err
		}
	}
	return nil
}

func (k *KeyRecaller) recallBucket(ctx context.Context, f *Feed, archived ArchivedBucket, lackedUpTo int64) error {
	if archived.ID > lackedUpTo {
		if _, err := logged(ctx, f.store.read, archived.ID); errors.Is(err, ErrNotLogged) {
			k.sweep.noteLacked(archived) // it is judged against this one when it comes
			return nil
		} else if err != nil {
			return err
		}
	}
	original, contents, unreadable := archived.Read()
	if unreadable != nil {
		k.sweep.unreadable[archived.ID] = archived.StartedAt
		return nil //nolint:nilerr // its own replay says why
	}
	return f.store.transact(ctx, dogged, func(tx *transaction) error {
		if err := tx.lockLedger(ctx, f.Name); err != nil {
			return err
		}
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		return f.restoreKeys(ctx, tx, original, contents)
	})
}

// restoreKeys stores the keys of the messages that an archived bucket has loaded. It changes no verdict.
func (f *Feed) restoreKeys(ctx context.Context, tx *transaction, original Original, contents *bucketer.Bucket) error {
	b, err := logged(ctx, tx.sqlRunner, original.ID)
	switch {
	case errors.Is(err, ErrNotLogged):
		b = Bucket{ID: original.ID}
	case err != nil:
		return err
	case !b.StartedAt.Equal(original.StartedAt): // another warehouse's
		return nil
	}
	held, err := f.readHolding(ctx, tx.sqlRunner, b, contents)
	if err != nil {
		return err
	}
	rules, err := f.readKeyRules(ctx, tx.sqlRunner)
	if err != nil {
		return err
	}
	sightings := contents.Sightings(rules.current, func(number int) bool { return held.verdicts[number-1] == bucketer.Loaded })
	keys := make([]bucketer.Digest, len(sightings))
	for i := range sightings {
		s := &sightings[i]
		s.Bucket, s.At, s.Absent, keys[i] = b.ID, original.EndedAt, !held.certain, s.Key
	}
	found, err := rules.find(ctx, tx.sqlRunner, keys, true)
	if err != nil {
		return err
	}
	// A stored sighting proves that its message has rows. It is written again, for its fingerprint.
	var replaced []bucketer.Sighting
	for i, s := range sightings {
		for _, stored := range found.all[s.Key] {
			if stored.Bucket == b.ID {
				replaced = append(replaced, stored)
				sightings[i].Absent = s.Absent && (stored.Absent || !stored.Rule.SameKey(s.Rule))
			}
		}
		if found.main[s.Key].Bucket == b.ID {
			delete(found.main, s.Key)
		}
	}
	err = eachChunk(tx, replaced, func(where string, values args) error {
		if err := tx.exec(ctx, "DELETE FROM ctrl_dedupe WHERE "+where, values...); err != nil {
			return err
		}
		return tx.exec(ctx, "DELETE FROM ctrl_dedupe_past WHERE "+where, values...)
	})
	if err != nil {
		return err
	}
	if err := f.storeSightings(ctx, tx, sightings, found); err != nil {
		return err
	}
	if !held.stored {
		held.verdicts = nil
	}
	return f.storeVerdicts(ctx, tx, b.ID, original.EndedAt, f.store.Now().Add(recallTime), held.verdicts)
}
