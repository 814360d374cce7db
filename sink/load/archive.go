package load

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Archiver keeps one bucket outside the database.
type Archiver interface {
	// ArchiveID is the id of the archive that it writes to.
	ArchiveID() string
	// Prepare comes before each try to commit, with what that try would store. So the last call is the truth about
	// a bucket that commits.
	Prepare(archiving.Original, *bucketer.Bucket) error
	// Committed follows a commit whose answer has come.
	Committed() error
}

func (l *Pending) archived() bool { return l.Archive != nil && l.Summary.Messages > 0 }

func (w *Writer) prepareArchive(ctx context.Context) error {
	load, s := w.Load, w.Feed.Store
	if !load.archived() {
		return nil
	}
	reserved, err := bucketlog.Read(ctx, s.Read, "bucket_id = ? AND status = 'loading'", load.ID)
	if err != nil {
		return err
	}
	if len(reserved) == 0 {
		return errSwept
	}
	b := reserved[0]
	b.Status, b.Tally, b.Size, b.ClosedBy = bucketlog.Loaded, load.Summary.Tally, int64(w.Bucket.Limits.Size), string(w.Bucket.Reason)
	b.Earliest, b.Latest, b.EndedAt, b.SampleRate = load.Summary.Earliest, load.Summary.Latest, s.Now(), float64(w.Bucket.Sample)
	original := archiving.Original{Bucket: b, FeedVersion: w.Feed.Version, OpenedAt: s.OnClock(w.Bucket.OpenedAt), Files: load.Files}
	for number := range w.Bucket.Rejects() {
		original.Rejects = append(original.Rejects, number)
	}
	return load.Archive.Prepare(original, w.Bucket)
}

func (w *Writer) confirmArchive() error {
	if !w.Load.archived() {
		return nil
	}
	return w.Load.Archive.Committed()
}

// checkArchive catches a loader that began before the warehouse had its archive.
func (w *Writer) checkArchive(ctx context.Context, tx *sqldb.Tx) error {
	a, err := archiving.Read(ctx, tx.Runner)
	if err != nil || !a.On() || w.Load.Summary.Messages == 0 {
		return err
	}
	if w.Load.Archive == nil || w.Load.Archive.ArchiveID() != a.ID {
		return fmt.Errorf("the warehouse is archived in %s, and this bucket would be missing there", a.Folder)
	}
	return nil
}
