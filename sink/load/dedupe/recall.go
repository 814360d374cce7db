package dedupe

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
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// ArchivedBucket is a file of the feed's archive.
type ArchivedBucket struct {
	ID        int64
	StartedAt time.Time
	Retracted bool
	// Read fills a bucket from it, through the current feed.
	Read func() (archiving.Original, *bucketer.Bucket, error)
}

const (
	// RecallTime is how long the cleaner spares keys that a replay has asked for.
	RecallTime = time.Hour
	// recallStep is how many buckets' keys are asked for at a time.
	recallStep = 100
	// longestLoad is how long before its commit a bucket is taken to have started.
	longestLoad = 10 * time.Minute
)

// KeyWindow is the time in which the originals of a bucket's resends were loaded.
type KeyWindow struct {
	FirstCame       time.Time // the bucket's oldest message
	from, to        time.Time
	unreadable      bool // the archive has a bucket in it that cannot be read
	precedesArchive bool
	// Copies is what the buckets after it have loaded under the keys of its rejects.
	Copies map[bucketer.Digest][]bucketer.Sighting
}

// Recaller brings keys back from a feed's archive that were pruned, or that another version of the feed made.
// It is not safe for concurrent use.
type Recaller struct {
	// Archive is in the order of ids.
	Archive []ArchivedBucket

	sweep     *keySweep
	firstCame map[int64]time.Time
	copies    copyIndex
}

// Rereading is an archived bucket that is about to be replayed.
type Rereading struct {
	archiving.Original
	Contents *bucketer.Bucket
	Revive   bool
	Yielded  Yielded
}

// Prepare stores the keys of the buckets around one that is to be replayed.
func (k *Recaller) Prepare(ctx context.Context, f *Keys, replay Rereading) (KeyWindow, error) {
	window := KeyWindow{FirstCame: replay.EndedAt}
	if f.Dedupe == nil {
		return window, nil
	}
	verdicts, err := readVerdicts(ctx, f.Store.Read, replay.ID, int(replay.Contents.Tally().Messages))
	if err != nil {
		return window, err
	}
	window.FirstCame, window.unreadable = k.oldestMessage(replay.Original, replay.Contents)
	reach := f.Dedupe.Within + clockSlack
	window.from, window.to = window.FirstCame.Add(-reach), replay.EndedAt.Add(reach)
	b, err := bucketlog.Get(ctx, f.Store.Read, replay.ID)
	if err != nil && !errors.Is(err, bucketlog.ErrNotLogged) {
		return window, err
	}
	if window.Copies, err = k.copiesOfRejects(ctx, f, replay, b.ID == 0); err != nil {
		return window, err
	}
	// A copy of such a message may have come at any time since.
	if slices.Contains(verdicts, bucketer.LateResend) || replay.Revive && MayBeCorrected(f.Feed, b) {
		window.to = sqldb.Later(window.to, f.Store.Now())
	}
	// The copies that its messages have given way to may be in buckets that the warehouse has yet to get.
	lackedUpTo := replay.ID
	if len(replay.Yielded.Messages) > 0 {
		window.to, lackedUpTo = sqldb.Later(window.to, replay.Yielded.At), math.MaxInt64
	}
	window.precedesArchive = len(k.Archive) == 0 || k.Archive[0].StartedAt.After(window.from)
	unreadable, err := k.recall(ctx, f, window.from, window.to, replay.ID, lackedUpTo)
	window.unreadable = window.unreadable || unreadable
	return window, err
}

// RecallForRejects stores the keys around those rejects that the cleaner has not always kept keys for.
func (k *Recaller) RecallForRejects(ctx context.Context, feed *control.Feed) error {
	f := NewKeys(feed)
	rules, err := f.readKeyRules(ctx, f.Store.Read)
	if err != nil || f.Dedupe == nil || rules.pinnedSince.IsZero() {
		return err
	}
	within := f.Dedupe.Within
	times, err := sqldb.Column[time.Time](ctx, f.Store.Read.Bulk(), "SELECT DISTINCT "+reject.FirstRejectedAt+" FROM ctrl_reject WHERE feed = ? AND "+reject.FirstRejectedAt+" < ? ORDER BY 1",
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
func (k *Recaller) oldestMessage(original archiving.Original, contents *bucketer.Bucket) (at time.Time, unsure bool) {
	sources := map[int64]bool{}
	for e := range contents.Entries() {
		if bucket, _, ok := reject.Of(e.Receipt); ok && bucket < original.ID {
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
func (k *Recaller) firstCameOf(id int64) time.Time {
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
func (k *Recaller) recall(ctx context.Context, f *Keys, from, to time.Time, replayed, lackedUpTo int64) (unreadable bool, err error) {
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

func (k *Recaller) recallAll(ctx context.Context, f *Keys, due []ArchivedBucket, lackedUpTo int64) error {
	s, values := f.Store, sqldb.Args{f.Version}
	// Without the feed, which the ids imply, no database prefers the index that reads all of the feed's buckets.
	complete := " WHERE keys_version = ? AND bucket_id IN (?" + strings.Repeat(", ?", len(due)-1) + ")"
	for _, b := range due {
		values = append(values, b.ID)
	}
	var stored []int64
	err := s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) (err error) {
		if err := tx.Exec(ctx, "UPDATE ctrl_dedupe_bucket SET kept_until = ?"+complete, append(sqldb.Args{s.Now().Add(RecallTime)}, values...)...); err != nil {
			return err
		}
		stored, err = sqldb.Column[int64](ctx, tx.Runner, "SELECT bucket_id FROM ctrl_dedupe_bucket"+complete, values...)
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

func (k *Recaller) recallBucket(ctx context.Context, f *Keys, archived ArchivedBucket, lackedUpTo int64) error {
	if archived.ID > lackedUpTo {
		if _, err := bucketlog.Get(ctx, f.Store.Read, archived.ID); errors.Is(err, bucketlog.ErrNotLogged) {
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
	return f.Store.Transact(ctx, sqldb.ForLedgerLock, func(tx *sqldb.Tx) error {
		if err := control.LockLedger(ctx, tx, f.Name); err != nil {
			return err
		}
		if err := f.CheckVersion(ctx, tx.Runner); err != nil {
			return err
		}
		return f.restoreKeys(ctx, tx, original, contents)
	})
}

// restoreKeys stores the keys of the messages that an archived bucket has loaded. It changes no verdict.
func (f *Keys) restoreKeys(ctx context.Context, tx *sqldb.Tx, original archiving.Original, contents *bucketer.Bucket) error {
	b, err := bucketlog.Get(ctx, tx.Runner, original.ID)
	switch {
	case errors.Is(err, bucketlog.ErrNotLogged):
		b = bucketlog.Bucket{ID: original.ID}
	case err != nil:
		return err
	case !b.StartedAt.Equal(original.StartedAt): // another warehouse's
		return nil
	}
	held, err := f.ReadHolding(ctx, tx.Runner, b, contents)
	if err != nil {
		return err
	}
	rules, err := f.readKeyRules(ctx, tx.Runner)
	if err != nil {
		return err
	}
	sightings := contents.Sightings(rules.current, func(number int) bool { return held.Verdicts[number-1] == bucketer.Loaded })
	keys := make([]bucketer.Digest, len(sightings))
	for i := range sightings {
		s := &sightings[i]
		s.Bucket, s.At, s.Absent, keys[i] = b.ID, original.EndedAt, !held.Certain, s.Key
	}
	found, err := rules.find(ctx, tx.Runner, keys, true)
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
	err = eachChunk(tx, replaced, func(where string, values sqldb.Args) error {
		if err := tx.Exec(ctx, "DELETE FROM ctrl_dedupe WHERE "+where, values...); err != nil {
			return err
		}
		return tx.Exec(ctx, "DELETE FROM ctrl_dedupe_past WHERE "+where, values...)
	})
	if err != nil {
		return err
	}
	if err := f.StoreSightings(ctx, tx, sightings, found); err != nil {
		return err
	}
	if !held.stored {
		held.Verdicts = nil
	}
	return f.StoreVerdicts(ctx, tx, b.ID, original.EndedAt, f.Store.Now().Add(RecallTime), held.Verdicts)
}

// Yielded are the rejected or retracted messages of a bucket that have given way to copies, which may be in later buckets.
type Yielded struct {
	Messages []int
	At       time.Time // the copies were loaded by then
}
