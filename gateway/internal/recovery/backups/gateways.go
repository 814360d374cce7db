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

// The gateways' folder is known by an empty file, whose id the warehouse has. A path would not do: machines may
// mount one folder at different paths, or different folders at one path.
const markPrefix = ".gateways-"

var (
	// ErrElsewhere says that a folder is not the one that has a feed's scheduled backups.
	ErrElsewhere = errors.New("it is not the gateways' backup folder")
	// errUnmarked is ErrElsewhere for a folder that has the gateways' path but not their file.
	errUnmarked = errors.New("it has been emptied, is not mounted, or is on another machine")
)

func (dir Folder) mark(feed *control.Feed, id string) string {
	return filepath.Join(string(dir), feed.Name, markPrefix+id)
}

// CheckGateways fails with ErrElsewhere if the gateways have another folder.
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

// locate returns the gateways' folder: this one, or the one at the path that they have recorded.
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

// claim makes this the gateways' folder if they have none, and fails with ErrElsewhere if they have another.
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

// Adopt makes this the gateways' folder.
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
	// Another gateway was first.
	return errors.Join(durable.Remove(dir.mark(feed, id)), dir.CheckGateways(ctx, feed))
}
