package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
)

// Files at the top of the folder. No feed's name has a dot.
const (
	// idFile tells the archive from any other folder. The warehouse has the same id.
	idFile = "archive.id"
	// stoppedFile has the time from which a warehouse has loaded without the archive.
	stoppedFile = "archive.stopped"
)

const toStop = "To go on without that archive, run `bucketgate archive stop`"

// Check fails unless a folder, which may be empty for none, is the one that the warehouse is archived in.
// Any folder is accepted for a warehouse that is not archived.
func Check(ctx context.Context, store *sink.Store, root string) error {
	bound, err := archiving.Read(ctx, store.Read)
	if err != nil {
		return err
	}
	return check(root, bound)
}

func check(root string, bound archiving.Binding) error {
	if !bound.On() {
		return nil
	}
	if root == "" {
		return source.SetupErrorf("this warehouse is archived in %s, but BUCKETGATE_ARCHIVE_DIR is not set; set it. %s",
			bound.Folder, toStop)
	}
	id, err := readID(root)
	if err != nil || id == bound.ID {
		return failure(err)
	}
	found := "is another archive"
	if id == "" {
		found = "has no " + idFile
	}
	return source.SetupErrorf("this warehouse is archived in %s, but BUCKETGATE_ARCHIVE_DIR is %s, which %s; mount or name the right folder. %s",
		bound.Folder, root, found, toStop)
}

// Exists reports whether a folder is an archive. One that an earlier release wrote has no id.
func Exists(root string) (bool, error) {
	id, err := readID(root)
	if err != nil || id != "" {
		return id != "", failure(err)
	}
	feeds, err := feedsIn(root)
	return len(feeds) > 0, failure(err)
}

// readID returns nothing for a folder that has no id.
func readID(root string) (string, error) {
	id, err := os.ReadFile(filepath.Join(root, idFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(id)), err
}

// Open makes sure that this is the warehouse's archive.
// The first call starts archiving if the warehouse has none; later ones respect an operator who has stopped it since.
func (a *Archive) Open(ctx context.Context, store *sink.Store) error {
	bound, err := archiving.Read(ctx, store.Read)
	if err != nil {
		return err
	}
	if !bound.On() && a.openedID() == "" {
		bound, err = a.start(ctx, store)
		if err != nil {
			return err
		}
	}
	if err := check(a.root, bound); err != nil || !bound.On() {
		return err
	}
	if bound.Status == archiving.Starting {
		if err := learnOfEarlierBuckets(ctx, store, a.root, bound); err != nil {
			return err
		}
	}
	a.id.Store(&bound.ID)
	return nil
}

func (a *Archive) openedID() string {
	if id := a.id.Load(); id != nil {
		return *id
	}
	return ""
}

// checkStillThere notices a volume that has gone from under the folder since Open.
func (a *Archive) checkStillThere() error {
	id, err := readID(a.root)
	if err == nil && id != a.openedID() {
		return fmt.Errorf("%s has changed or gone", filepath.Join(a.root, idFile))
	}
	return err
}

func (a *Archive) start(ctx context.Context, store *sink.Store) (archiving.Binding, error) {
	if err := checkNotForeign(ctx, store, a.root); err != nil {
		return archiving.Binding{}, err
	}
	folder, err := filepath.Abs(a.root)
	if err != nil {
		return archiving.Binding{}, failure(err)
	}
	return archiving.Start(ctx, store, folder, func() (string, error) {
		id, err := readID(a.root)
		if err == nil && id == "" {
			id = rand.Text()
			err = writeFile(filepath.Join(a.root, idFile), id+"\n")
		}
		return id, failure(err)
	})
}

// checkNotForeign refuses a folder that has other buckets under the warehouse's ids, and none of its own.
func checkNotForeign(ctx context.Context, store *sink.Store, root string) error {
	feeds, err := control.FeedNames(ctx, store)
	if err != nil {
		return err
	}
	started := map[int64]time.Time{}
	for _, feed := range feeds {
		buckets, err := archiving.Archivable(ctx, store, feed)
		if err != nil {
			return err
		}
		for _, b := range buckets {
			started[b.ID] = b.StartedAt
		}
	}
	if len(started) == 0 {
		return nil
	}
	feeds, err = feedsIn(root)
	if err != nil {
		return failure(err)
	}
	var clash error
	for _, feed := range feeds {
		files, err := New(root, feed).Files()
		if err != nil {
			return failure(err)
		}
		for _, f := range files {
			switch at, logged := started[f.ID]; {
			case logged && at.Equal(f.StartedAt):
				return nil
			case logged && clash == nil:
				clash = source.SetupErrorf("BUCKETGATE_ARCHIVE_DIR is %s, which is another warehouse's archive: its bucket %d is not this database's. "+
					"Give this warehouse a folder of its own; to get that archive's buckets, rebuild in an empty database", root, f.ID)
			}
		}
	}
	return clash
}

// learnOfEarlierBuckets tells the archive what the warehouse has done without it. It may be repeated.
func learnOfEarlierBuckets(ctx context.Context, store *sink.Store, root string, bound archiving.Binding) error {
	names, err := control.FeedNames(ctx, store)
	if err != nil {
		return err
	}
	for _, name := range names {
		feed, err := control.OpenFeed(ctx, store, name)
		if err != nil {
			return err
		}
		if err := New(root, name).learnFromLog(ctx, feed); err != nil {
			return err
		}
	}
	// A note of another warehouse's stop is kept, since this one does not know what that one loaded.
	stoppedAt, err := readTime(filepath.Join(root, stoppedFile))
	if err == nil && !stoppedAt.IsZero() && stoppedAt.Equal(bound.StoppedAt) {
		err = durable.Remove(filepath.Join(root, stoppedFile))
	}
	if err != nil {
		return failure(err)
	}
	return archiving.Started(ctx, store, bound.ID)
}

// Stop lets a warehouse load without its archive. If root is that archive, it leaves a note there for a rebuild, and reports so.
func Stop(ctx context.Context, store *sink.Store, root string, bound archiving.Binding) (noted bool, err error) {
	now := store.Now()
	noted = check(root, bound) == nil
	if noted {
		path := filepath.Join(root, stoppedFile)
		earlier, err := readTime(path)
		if err == nil && earlier.IsZero() {
			err = writeTime(path, now)
		}
		if err != nil {
			return false, failure(err)
		}
	}
	return noted, archiving.Stop(ctx, store, now)
}

// Stopped returns since when a warehouse has loaded without the archive, or zero, and the file that says so.
func Stopped(root string) (since time.Time, path string, err error) {
	path = filepath.Join(root, stoppedFile)
	since, err = readTime(path)
	return since, path, failure(err)
}
