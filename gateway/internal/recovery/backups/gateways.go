package backups

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control"
)

// The gateways' backup folder is identified by an empty marker file, whose name has an id that the warehouse stores. A
// path is not enough: machines may mount one folder at different paths, or different folders at one path.
const markPrefix = ".gateways-"

var (
	// ErrElsewhere says that a folder is not the one that has a feed's scheduled backups.
	ErrElsewhere = errors.New("it is not the gateways' backup folder")
	// errUnmarked is the cause of ErrElsewhere when a folder has the recorded path but no marker file.
	errUnmarked = errors.New("it has been emptied, is not mounted, or is on another machine")
)

func (dir Folder) mark(feed *control.Feed, id string) string {
	return filepath.Join(string(dir), feed.Name, markPrefix+id)
}

// CheckGateways fails with ErrElsewhere if the gateways write their backups to a different folder.
func (dir Folder) CheckGateways(ctx context.Context, feed *control.Feed) error {
	theirs, err := backup.ReadFolder(ctx, feed)
	if err != nil {
		return err
	}
	return dir.compare(feed, theirs)
}

func (dir Folder) compare(feed *control.Feed, theirs backup.Folder) error {
	if theirs.ID == "" {
		return nil
	}
	if _, err := os.Stat(dir.mark(feed, theirs.ID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	path, err := filepath.Abs(string(dir))
	if err != nil {
		return err
	}
	cause := fmt.Errorf("theirs is %s", theirs.Path)
	if path == theirs.Path {
		cause = errUnmarked
	}
	return fmt.Errorf("BUCKETGATE_BACKUP_DIR (%s): %w: %w; if it is to be theirs, run `bucketgate backup %s --adopt`",
		path, ErrElsewhere, cause, feed.Name)
}

// locate returns the gateways' backup folder: dir if it has their marker file, or else the recorded path if that has
// it.
func (dir Folder) locate(ctx context.Context, feed *control.Feed) (Folder, error) {
	theirs, err := backup.ReadFolder(ctx, feed)
	if err != nil {
		return "", err
	}
	err = dir.compare(feed, theirs)
	if errors.Is(err, ErrElsewhere) && Folder(theirs.Path).compare(feed, theirs) == nil {
		return Folder(theirs.Path), nil
	}
	return dir, err
}

// claim records dir as the gateways' backup folder if none is recorded. It fails with ErrElsewhere if a different one
// is.
func (dir Folder) claim(ctx context.Context, feed *control.Feed) error {
	theirs, err := backup.ReadFolder(ctx, feed)
	if err != nil {
		return err
	}
	if theirs.ID == "" {
		return dir.replace(ctx, feed, theirs)
	}
	return dir.compare(feed, theirs)
}

// Adopt records dir as the gateways' backup folder, replacing any other.
func (dir Folder) Adopt(ctx context.Context, feed *control.Feed) error {
	theirs, err := backup.ReadFolder(ctx, feed)
	if err != nil {
		return err
	}
	return dir.replace(ctx, feed, theirs)
}

func (dir Folder) replace(ctx context.Context, feed *control.Feed, old backup.Folder) error {
	path, err := filepath.Abs(string(dir))
	if err != nil {
		return err
	}
	id := rand.Text()
	mark, err := durable.Create(dir.mark(feed, id))
	if err != nil {
		return err
	}
	defer mark.Discard()
	if err := mark.Commit(); err != nil {
		return err
	}
	replaced, err := backup.ReplaceFolder(ctx, feed, old, backup.Folder{ID: id, Path: path})
	if err != nil || replaced {
		return err
	}
	// Another gateway recorded its folder first.
	return errors.Join(durable.Remove(dir.mark(feed, id)), dir.CheckGateways(ctx, feed))
}
