package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// inheritedCounter is the row of ctrl_counter with the highest id that an archive had before this warehouse gave it out.
const inheritedCounter = "bg_inherited"

// Original is what an archive keeps of a bucket beside its messages: all that a lost warehouse knew of it.
// A bucket is told from another warehouse's by its ID and StartedAt together.
type Original struct {
	Bucket
	FeedVersion int64           `json:"feed_version"`
	OpenedAt    time.Time       `json:"opened_at"`
	Files       []bucketer.File `json:"files,omitempty"`
	// Rejects has the numbers of the rejected messages, in order. Release 0.1.0 did not store it.
	Rejects []int `json:"rejected_messages,omitempty"`
}

// Archiver keeps one bucket outside the database.
type Archiver interface {
	// ArchiveID is the id of the archive that it writes to.
	ArchiveID() string
	// Prepare comes before each try to commit, with what that try would store. So the last call is the truth about
	// a bucket that commits.
	Prepare(Original, *bucketer.Bucket) error
	// Committed follows a commit whose answer has come.
	Committed() error
}

func (l *Load) archived() bool { return l.Archive != nil && l.Summary.Messages > 0 }

func (w *loadWriter) prepareArchive(ctx context.Context) error {
	load, s := w.load, w.feed.store
	if !load.archived() {
		return nil
	}
	reserved, err := readBuckets(ctx, s.read, "bucket_id = ? AND status = 'loading'", load.ID)
	if err != nil {
		return err
	}
	if len(reserved) == 0 {
		return errSwept
	}
	b := reserved[0]
	b.Status, b.Tally, b.Size, b.ClosedBy = Loaded, load.Summary.Tally, int64(w.bucket.Limits.Size), string(w.bucket.Reason)
	b.Earliest, b.Latest, b.EndedAt, b.SampleRate = load.Summary.Earliest, load.Summary.Latest, s.Now(), float64(w.bucket.Sample)
	original := Original{Bucket: b, FeedVersion: w.feed.Version, OpenedAt: s.onClock(w.bucket.OpenedAt), Files: load.Files}
	for number := range w.bucket.Rejects() {
		original.Rejects = append(original.Rejects, number)
	}
	return load.Archive.Prepare(original, w.bucket)
}

func (w *loadWriter) confirmArchive() error {
	if !w.load.archived() {
		return nil
	}
	return w.load.Archive.Committed()
}

// Fate is what became of a bucket that was archived.
type Fate int

// The fates.
const (
	Committed   Fate = iota
	Undecided        // it is being loaded, or a crash has left it and no cleaner has come yet
	Uncommitted      // and never will be
	Unknown          // it is an earlier warehouse's, or older than the log
)

// Fate asks the bucket log about an archived bucket.
func (f *Feed) Fate(ctx context.Context, id int64, startedAt time.Time) (Fate, error) {
	s := f.store
	rows, err := readBuckets(ctx, s.read, "bucket_id = ? AND feed = ?", id, f.Name)
	if err != nil {
		return Unknown, err
	}
	ours := len(rows) == 1 && rows[0].StartedAt.Equal(startedAt)
	if ours && !rows[0].EndedAt.IsZero() {
		return Committed, nil
	}
	inherited, err := s.Inherited(ctx)
	if err != nil {
		return Unknown, err
	}
	forgotten, err := f.forgotten(ctx, s.read)
	switch {
	case err != nil || id <= max(inherited, forgotten) || len(rows) == 1 && !ours:
		return Unknown, err
	case ours && rows[0].Status == Loading:
		return Undecided, nil
	default:
		return Uncommitted, nil
	}
}

// Find returns an archived bucket's row of the log. That is zero if the warehouse lacks the bucket, or has forgotten it.
func (f *Feed) Find(ctx context.Context, id int64, startedAt time.Time) (Bucket, error) {
	b, err := logged(ctx, f.store.read, id)
	if errors.Is(err, ErrNotLogged) || err == nil && !b.StartedAt.Equal(startedAt) {
		return Bucket{}, nil
	}
	return b, err
}

// WasGiven reports whether a deliverer has a bucket, or is about to get it.
func (f *Feed) WasGiven(ctx context.Context, id int64, deliverer string) (bool, error) {
	given, err := column[int64](ctx, f.store.read, `SELECT x.bucket_id FROM ctrl_bucket_deliverer x JOIN ctrl_deliverer d ON d.deliverer_id = x.deliverer_id
		WHERE x.bucket_id = ? AND d.name = ?`, id, deliverer)
	return len(given) > 0, err
}

// Inherited returns the id up to which an archive's buckets may be an earlier warehouse's. It is zero if none is.
func (s *Store) Inherited(ctx context.Context) (id int64, err error) {
	err = s.read.one(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", args{inheritedCounter}, &id)
	return id, err
}

var errNotBehind = errors.New("the warehouse is not behind its archive")

// Inherit keeps the ids of archived buckets from being given out again, by a warehouse that is new or was set back.
// It takes the archive's highest id of this feed and of any, and reports whether the warehouse was behind them.
func (f *Feed) Inherit(ctx context.Context, ofFeed, ofAny int64) (behind bool, err error) {
	check := func(r sqlRunner) error {
		var given, unused int64
		err := r.one(ctx, `SELECT n, (SELECT COUNT(*) FROM ctrl_bucket WHERE feed = ? AND status = 'created' AND bucket_id <= ?)
			FROM ctrl_counter WHERE name = ?`, args{f.Name, ofFeed, bucketCounter}, &given, &unused)
		if err == nil && given >= ofAny && unused == 0 {
			return errNotBehind
		}
		return err
	}
	if err = check(f.store.read); err == nil {
		err = f.store.transact(ctx, patient, func(tx *transaction) error {
			if err := tx.lock(ctx, bucketCounter); err != nil {
				return err
			}
			if err := check(tx.sqlRunner); err != nil {
				return err
			}
			if err := tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'abandoned' WHERE status = 'created' AND bucket_id <= ?", ofAny); err != nil {
				return err
			}
			return tx.exec(ctx, "UPDATE ctrl_counter SET n = ? WHERE name IN (?, ?) AND n < ?", ofAny, bucketCounter, inheritedCounter, ofAny)
		})
	}
	if errors.Is(err, errNotBehind) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("set the archive's ids aside: %w", err)
	}
	return true, nil
}
