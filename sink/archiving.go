package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// archiveTable has one row once the warehouse has been archived.
var archiveTable = dialect.Table{Name: "ctrl_archive", PrimaryKey: []string{"archive_id"}, Columns: slices.Concat(
	required(wordType, "archive_id, status"), required(noteType, "folder"), optional(timestampType, "stopped_at"),
)}

// ArchiveStatus says whether buckets must be archived.
type ArchiveStatus string

// The statuses. A warehouse that was never archived has none.
const (
	ArchiveStarting ArchiveStatus = "starting" // the archive has yet to learn of the earlier buckets
	ArchiveActive   ArchiveStatus = "active"
	ArchiveStopped  ArchiveStatus = "stopped"
)

// Archiving is what a warehouse knows of its archive.
type Archiving struct {
	ID     string
	Status ArchiveStatus
	// Folder is where the archive was first seen. Other hosts may reach it by another path.
	Folder    string
	StoppedAt time.Time // the last time, even if archiving has started again
}

// On reports whether every bucket must go to the archive.
func (a Archiving) On() bool { return a.Status == ArchiveStarting || a.Status == ArchiveActive }

// Store returns the feed's database.
func (f *Feed) Store() *Store { return f.store }

// Archiving reads which archive the warehouse has.
func (s *Store) Archiving(ctx context.Context) (Archiving, error) { return readArchiving(ctx, s.read) }

func readArchiving(ctx context.Context, r sqlRunner) (a Archiving, err error) {
	err = r.one(ctx, "SELECT archive_id, status, folder, stopped_at FROM ctrl_archive", nil, &a.ID, &a.Status, &a.Folder, &a.StoppedAt)
	if errors.Is(err, errNoRow) {
		return Archiving{}, nil
	}
	return a, err
}

// StartArchiving binds the warehouse to the archive whose id identify returns, unless it has one by now.
// From its return on, no bucket commits without that archive.
func (s *Store) StartArchiving(ctx context.Context, folder string, identify func() (string, error)) (a Archiving, err error) {
	err = s.transact(ctx, dogged, func(tx *transaction) (err error) {
		if err := tx.lockAllLedgers(ctx); err != nil {
			return err
		}
		if a, err = readArchiving(ctx, tx.sqlRunner); err != nil || a.On() {
			return err
		}
		if a.ID, err = identify(); err != nil {
			return err
		}
		a.Status, a.Folder = ArchiveStarting, note(folder)
		return tx.upsert(ctx, "UPDATE ctrl_archive SET archive_id = ?, status = ?, folder = ?",
			"INSERT INTO ctrl_archive (archive_id, status, folder) VALUES (?, ?, ?)", a.ID, string(a.Status), a.Folder)
	})
	return a, err
}

// ArchiveStarted records that the archive knows of the buckets from before it.
func (s *Store) ArchiveStarted(ctx context.Context, id string) error {
	_, err := s.update(ctx, "UPDATE ctrl_archive SET status = 'active' WHERE archive_id = ? AND status = 'starting'", id)
	return err
}

// StopArchiving lets buckets commit without the archive, and gives up those that only the archive has.
func (s *Store) StopArchiving(ctx context.Context, at time.Time) error {
	return s.transact(ctx, dogged, func(tx *transaction) error {
		if err := tx.lockAllLedgers(ctx); err != nil {
			return err
		}
		if err := tx.exec(ctx, "UPDATE ctrl_feed SET behind_since = NULL"); err != nil {
			return err
		}
		return tx.exec(ctx, "UPDATE ctrl_archive SET status = 'stopped', stopped_at = ? WHERE status <> 'stopped'", at)
	})
}

// lockAllLedgers also keeps new feeds out.
func (tx *transaction) lockAllLedgers(ctx context.Context) error {
	if err := tx.lock(ctx, ddlLock); err != nil {
		return err
	}
	return tx.exec(ctx, "UPDATE ctrl_feed SET commit_no = commit_no")
}

// checkArchive catches a loader that began before the warehouse had its archive.
func (w *loadWriter) checkArchive(ctx context.Context, tx *transaction) error {
	a, err := readArchiving(ctx, tx.sqlRunner)
	if err != nil || !a.On() || w.load.Summary.Messages == 0 {
		return err
	}
	if w.load.Archive == nil || w.load.Archive.ArchiveID() != a.ID {
		return fmt.Errorf("the warehouse is archived in %s, and this bucket would be missing there", a.Folder)
	}
	return nil
}

// Archivable lists the logged buckets of a feed that an archive should have, by id.
func (s *Store) Archivable(ctx context.Context, feed string) ([]Bucket, error) {
	return readBuckets(ctx, s.read.bulk(), "feed = ? AND message_count > 0 ORDER BY bucket_id", feed)
}

// Publication is a bucket that a publish deliverer has sent whole.
type Publication struct {
	Bucket    int64
	Deliverer string
	Rows      int64
}

// Publications lists those of the feed's logged buckets.
func (f *Feed) Publications(ctx context.Context) ([]Publication, error) {
	return collect(ctx, f.store.read.bulk(), `SELECT x.bucket_id, d.name, x.row_count FROM ctrl_bucket_deliverer x
		JOIN ctrl_deliverer d ON d.deliverer_id = x.deliverer_id WHERE d.feed = ? AND d.kind = 'publish' AND x.status = 'done' AND x.row_count > 0`,
		args{f.Name}, func(p *Publication) []any { return []any{&p.Bucket, &p.Deliverer, &p.Rows} })
}

// NoteBehind takes the feed's highest id in the archive. A warehouse that lacks that bucket is behind until CaughtUp.
// Meanwhile verify fails, and the log is not pruned, since a replay could not tell missing buckets from forgotten ones.
func (f *Feed) NoteBehind(ctx context.Context, highest int64) (behind bool, err error) {
	s := f.store
	inherited, err := s.Inherited(ctx)
	if err != nil || highest == 0 || highest > inherited {
		return false, err
	}
	_, err = s.update(ctx, `UPDATE ctrl_feed SET behind_since = ? WHERE feed = ? AND behind_since IS NULL AND pruned_bucket_id < ?
		AND NOT EXISTS (SELECT 1 FROM ctrl_bucket b WHERE b.bucket_id = ? AND b.message_count IS NOT NULL)`, s.Now(), f.Name, highest, highest)
	if err != nil {
		return false, err
	}
	return f.isBehind(ctx, s.read)
}

// CaughtUp records that the warehouse has every bucket of the feed that the archive has.
func (f *Feed) CaughtUp(ctx context.Context) error {
	_, err := f.store.update(ctx, "UPDATE ctrl_feed SET behind_since = NULL WHERE feed = ?", f.Name)
	return err
}

// IsBehind reports whether the archive has buckets of the feed that the warehouse lacks.
func (f *Feed) IsBehind(ctx context.Context) (bool, error) { return f.isBehind(ctx, f.store.read) }

func (f *Feed) isBehind(ctx context.Context, r sqlRunner) (bool, error) {
	var since time.Time
	err := r.one(ctx, "SELECT behind_since FROM ctrl_feed WHERE feed = ?", args{f.Name}, &since)
	return !since.IsZero(), err
}

func (f *Feed) verifyCaughtUp(ctx context.Context, r sqlRunner) ([]string, error) {
	if behind, err := f.isBehind(ctx, r); err != nil || !behind {
		return nil, err
	}
	return []string{fmt.Sprintf("the archive has buckets that this database lacks; `bucketgate replay %s --all --missing` loads them", f.Name)}, nil
}
