// Package dedupe stores business keys, and decides by them which of a bucket's messages a producer has sent twice. It
// touches only the ctrl_dedupe tables and the rejects' key version.
package dedupe

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// sightingColumns are a bucketer.Sighting. Format 1 stored only the required ones.
var sightingColumns = slices.Concat(
	layout.Required(layout.Word, "key_hash"), layout.Required(layout.Name, "feed"), layout.Required(layout.Timestamp, "seen_at"), layout.Required(layout.Number, "bucket_id"),
	layout.Optional(layout.Number, "feed_version, amounts_hash, event_time_hash, details_hash"),
)

var (
	// dedupeTable has one sighting of each key. Its primary key lets only one of two loads of a key commit.
	dedupeTable = dialect.Table{Name: "ctrl_dedupe", PrimaryKey: []string{"key_hash"}, Indexes: [][]string{{"feed", "seen_at"}}, Columns: sightingColumns}
	// pastKeyTable has the other sightings, which a reject or a replay may need.
	pastKeyTable = dialect.Table{
		Name: "ctrl_dedupe_past", PrimaryKey: []string{"key_hash", "bucket_id"}, Indexes: [][]string{{"feed", "seen_at"}},
		Columns: slices.Concat(sightingColumns, layout.Optional(layout.Number, "absent")),
	}
	// verdictTable says which of a bucket's messages are loaded, and which are resends. Unless keys_version is zero, all of
	// its keys are stored, as that version of the feed reads them; a replay keeps them so until kept_until.
	verdictTable = dialect.Table{Name: "ctrl_dedupe_bucket", PrimaryKey: []string{"bucket_id"}, Indexes: [][]string{{"feed", "keys_version", "seen_at"}}, Columns: slices.Concat(
		layout.Required(layout.Number, "bucket_id"), layout.Required(layout.Name, "feed"), layout.Required(layout.Timestamp, "seen_at"), layout.Required(layout.Number, "keys_version"),
		layout.Optional(layout.Timestamp, "kept_until"), layout.Required(layout.Receipts, "verdicts"),
	)}
)

// clockSlack is far more than two gateways' readings of the database's clock differ by.
const clockSlack = time.Minute

// Judgement is how a bucket was judged, and what it adds to the tables of dedupe.
type Judgement struct {
	bucketer.Dedupe
	Found    foundKeys
	Fresh    []bucketer.Sighting
	Verdicts bucketer.Verdicts // nil if there is nothing to store
}

// MarkRepeated judges a bucket without a lock. A key committed afterwards is caught by storeKeys.
func (f *Keys) MarkRepeated(ctx context.Context, id int64, b *bucketer.Bucket) (keys Judgement, err error) {
	read := f.Store.Read
	if keys.History, err = historyOfRejects(ctx, read, b); err != nil || f.Dedupe == nil {
		return keys, err
	}
	keys.Bucket, keys.At = id, f.Store.Now()
	if _, err = f.Judge(ctx, read, b, &keys); err != nil {
		return keys, err
	}
	if b.Tally().Messages == 0 {
		keys.Verdicts = nil
	}
	return keys, nil
}

// Judge looks up a bucket's keys and decides its messages. It returns how many resends stay out for lack of proof.
func (f *Keys) Judge(ctx context.Context, r sqldb.Runner, b *bucketer.Bucket, keys *Judgement) (unproven int, err error) {
	if f.Dedupe != nil {
		rules, err := f.readKeyRules(ctx, r)
		if err != nil {
			return 0, err
		}
		keys.Rules = rules.since(earliest(keys.At, keys.History).Add(-f.Dedupe.Within))
		withPast := keys.Replay || len(keys.History) > 0 || len(keys.Rules) > 1
		if keys.Found, err = rules.find(ctx, r, b.Keys(keys.Rules...), withPast); err != nil {
			return 0, err
		}
		keys.Seen = keys.Found.all
	}
	keys.Fresh, unproven = b.Judge(keys.Dedupe)
	keys.Verdicts = b.Verdicts()
	return unproven, nil
}

// earliest returns when the oldest message of a bucket first came.
func earliest(at time.Time, history map[int]bucketer.History) time.Time {
	for _, h := range history {
		if !h.FirstCame.IsZero() && h.FirstCame.Before(at) {
			at = h.FirstCame
		}
	}
	return at
}

// foundKeys are the stored sightings of some keys.
type foundKeys struct {
	asked []bucketer.Digest
	all   map[bucketer.Digest][]bucketer.Sighting
	main  map[bucketer.Digest]bucketer.Sighting // those in ctrl_dedupe
}

func (rules *keyRules) find(ctx context.Context, r sqldb.Runner, keys []bucketer.Digest, withPast bool) (foundKeys, error) {
	found := foundKeys{asked: keys, all: map[bucketer.Digest][]bucketer.Sighting{}, main: map[bucketer.Digest]bucketer.Sighting{}}
	add := func(s bucketer.Sighting) {
		if !slices.ContainsFunc(found.all[s.Key], func(other bucketer.Sighting) bool { return other.Bucket == s.Bucket }) {
			found.all[s.Key] = append(found.all[s.Key], s)
		}
	}
	// In this order, a sighting that moves meanwhile is seen twice rather than never.
	err := rules.read(ctx, r, dedupeTable.Name, "0", keys, func(s bucketer.Sighting) { found.main[s.Key] = s; add(s) })
	if err == nil && withPast {
		err = rules.read(ctx, r, pastKeyTable.Name, "absent", keys, add)
	}
	return found, err
}

func (rules *keyRules) read(ctx context.Context, r sqldb.Runner, table, absentColumn string, keys []bucketer.Digest, visit func(bucketer.Sighting)) error {
	var s bucketer.Sighting
	var text string
	var version, absent int64
	dests := []any{&text, &s.Bucket, &s.At, &s.Amounts, &s.EventTime, &s.Details, &version, &absent}
	query := `SELECT key_hash, bucket_id, seen_at, amounts_hash, event_time_hash, details_hash,
		COALESCE(k.feed_version, (SELECT b.feed_version FROM ctrl_bucket b WHERE b.bucket_id = k.bucket_id)), ` + absentColumn + " FROM " + table + " k WHERE "
	for chunk := range slices.Chunk(keys, r.Dialect.Traits().Markers) {
		in, values := keyIn(chunk)
		err := r.Each(ctx, query+in, values, dests, func() error {
			if _, err := hex.Decode(s.Key[:], []byte(text)); err != nil {
				return err
			}
			if s.Rule, s.Absent = rules.byVersion[version], absent != 0; s.Rule == nil {
				s.Rule, s.Fingerprint = rules.current, bucketer.Fingerprint{}
			}
			visit(s)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func keyIn(keys []bucketer.Digest) (condition string, values sqldb.Args) {
	for _, key := range keys {
		values = append(values, hex.EncodeToString(key[:]))
	}
	return "key_hash IN (?" + strings.Repeat(", ?", len(keys)-1) + ")", values
}

// StoreKeys is for a load, under the ledger's lock. It fails with errOverlap if the bucket must be judged again.
func (f *Keys) StoreKeys(ctx context.Context, tx *sqldb.Tx, keys Judgement) error {
	if keys.Verdicts == nil {
		return nil
	}
	if len(keys.History) > 0 { // a reject also yields to past sightings, which no primary key guards
		rules, err := f.readKeyRules(ctx, tx.Runner)
		if err != nil {
			return err
		}
		found, err := rules.find(ctx, tx.Runner, keys.Found.asked, true)
		if err != nil {
			return err
		}
		if !maps.EqualFunc(found.all, keys.Found.all, sameBuckets) {
			return ErrOverlap
		}
	}
	seenAt := f.Store.Now()
	for i := range keys.Fresh {
		keys.Fresh[i].At = seenAt
	}
	if err := f.StoreSightings(ctx, tx, keys.Fresh, keys.Found); sqldb.HasFault(err, dialect.Duplicate) {
		return ErrOverlap
	} else if err != nil {
		return err
	}
	return f.StoreVerdicts(ctx, tx, keys.Bucket, seenAt, time.Time{}, keys.Verdicts)
}

func sameBuckets(a, b []bucketer.Sighting) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(s bucketer.Sighting) bool {
		return !slices.ContainsFunc(b, func(other bucketer.Sighting) bool { return other.Bucket == s.Bucket })
	})
}

// StoreSightings puts each sighting in ctrl_dedupe, unless it is absent or a later one of its key is there.
func (f *Keys) StoreSightings(ctx context.Context, tx *sqldb.Tx, fresh []bucketer.Sighting, found foundKeys) error {
	var main, past, displaced []bucketer.Sighting
	for _, s := range fresh {
		other, taken := found.main[s.Key]
		switch {
		case s.Absent || taken && other.At.After(s.At):
			past = append(past, s)
		case taken:
			main, displaced = append(main, s), append(displaced, other)
		default:
			main = append(main, s)
		}
	}
	columns := strings.Join(layout.Names(sightingColumns), ", ")
	err := eachChunk(tx, displaced, func(where string, values sqldb.Args) error {
		if err := tx.Exec(ctx, "INSERT INTO ctrl_dedupe_past ("+columns+") SELECT "+columns+" FROM ctrl_dedupe WHERE "+where, values...); err != nil {
			return err
		}
		return tx.Exec(ctx, "DELETE FROM ctrl_dedupe WHERE "+where, values...)
	})
	if err != nil {
		return err
	}
	if err := f.insertSightings(ctx, tx, dedupeTable, main); err != nil {
		return err
	}
	return f.insertSightings(ctx, tx, pastKeyTable, past)
}

// eachChunk gives conditions that match some sightings, but none that another load has put in their place.
func eachChunk(tx *sqldb.Tx, sightings []bucketer.Sighting, visit func(where string, values sqldb.Args) error) error {
	for chunk := range slices.Chunk(sightings, tx.Dialect.Traits().Markers/2) {
		keys, buckets := make([]bucketer.Digest, len(chunk)), map[int64]bool{}
		for i, s := range chunk {
			keys[i], buckets[s.Bucket] = s.Key, true
		}
		where, values := keyIn(keys)
		for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
			values = append(values, bucket)
		}
		if err := visit(where+" AND bucket_id IN (?"+strings.Repeat(", ?", len(buckets)-1)+")", values); err != nil {
			return err
		}
	}
	return nil
}

func (f *Keys) insertSightings(ctx context.Context, tx *sqldb.Tx, table dialect.Table, sightings []bucketer.Sighting) error {
	return tx.Insert(ctx, table.Name, layout.Names(table.Columns), func(yield func([]any) bool) {
		for _, s := range sightings {
			var absent int64
			if s.Absent {
				absent = 1
			}
			row := sqldb.Args{hex.EncodeToString(s.Key[:]), f.Name, s.At, s.Bucket, f.Version, s.Amounts, s.EventTime, s.Details, absent}
			if !yield(row[:len(table.Columns)]) {
				return
			}
		}
	})
}

// StoreVerdicts also records that all of the bucket's keys are stored.
func (f *Keys) StoreVerdicts(ctx context.Context, tx *sqldb.Tx, bucket int64, seenAt, keptUntil time.Time, verdicts bucketer.Verdicts) error {
	if err := tx.Exec(ctx, "DELETE FROM ctrl_dedupe_bucket WHERE bucket_id = ?", bucket); err != nil {
		return err
	}
	return tx.Insert(ctx, verdictTable.Name, layout.Names(verdictTable.Columns), func(yield func([]any) bool) {
		yield(sqldb.Args{bucket, f.Name, seenAt, f.Version, keptUntil, verdicts.Encode()})
	})
}

// ReleaseKeys forgets a bucket's business keys, so that corrected copies of its messages are no repeats.
// The times are there for the index.
func ReleaseKeys(ctx context.Context, f *control.Feed, tx *sqldb.Tx, b bucketlog.Bucket) error {
	for _, table := range []string{dedupeTable.Name, pastKeyTable.Name} {
		err := tx.Bulk().Exec(ctx, "DELETE FROM "+table+" WHERE feed = ? AND seen_at >= ? AND seen_at <= ? AND bucket_id = ?",
			f.Name, b.StartedAt.Add(-clockSlack), b.EndedAt.Add(clockSlack), b.ID)
		if err != nil {
			return err
		}
	}
	return tx.Exec(ctx, "UPDATE ctrl_dedupe_bucket SET keys_version = 0 WHERE bucket_id = ?", b.ID)
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{dedupeTable, pastKeyTable, verdictTable, pinTable}

var (
	ErrOverlap = errors.New("another gateway has committed some of the bucket's messages or keys")
)

// historyOfRejects is for a bucket of replayed rejects. It is empty for any other.
func historyOfRejects(ctx context.Context, r sqldb.Runner, b *bucketer.Bucket) (_ map[int]bucketer.History, err error) {
	history, times := map[int]bucketer.History{}, map[int64]map[int]time.Time{}
	for e := range b.Entries() {
		if !reject.IsReplay(e.Receipt.Scope) {
			break
		}
		bucket, number, _ := reject.Of(e.Receipt)
		if times[bucket] == nil {
			if times[bucket], err = reject.ReadTimes(ctx, r, bucket); err != nil {
				return nil, err
			}
		}
		history[e.Number] = bucketer.History{Reject: true, FirstCame: times[bucket][number]}
	}
	return history, nil
}
