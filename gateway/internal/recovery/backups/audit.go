package backups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// proofTTL is how long the check of an untouched file stays valid, so that a drop which is blocked by a lock
// does not read the file on every pass.
const proofTTL = 10 * time.Minute

// isLost reports whether an error says that a backup is missing, damaged or outdated, so that a new one may replace it.
func isLost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, durable.ErrDamaged) || errors.Is(err, backup.ErrBehind)
}

// lost adds the remedy to the error about a file whose rows the table no longer has.
func lost(feed *control.Feed, p timepart.Partition, loss error) error {
	return fmt.Errorf("%w; put a good copy in its place, or run `bucketgate backup %s --forget %s` to do without",
		loss, feed.Name, p.Name)
}

// isUntouched reports whether a file is as it was when it was last known to be whole.
func isUntouched(p timepart.Partition, path string) bool {
	info, err := os.Stat(path)
	return err == nil && stamp(info) == p.BackupStamp
}

// read reads a partition's file through, and reports whether it is up to date.
func (dir Folder) read(ctx context.Context, feed *control.Feed, p timepart.Partition) (current bool, err error) {
	path := dir.path(feed.Name, p.Name)
	file, err := Open(path)
	if err == nil {
		defer file.Close()
		current, err = backup.Check(ctx, feed, p, file.Backup)
	}
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return current, err
}

// Proof returns the check that must pass before a partition is dropped: the gateways' folder has an intact and current
// backup of it. One goroutine calls it at a time.
func (dir Folder) Proof(feed *control.Feed) timepart.BackupProof {
	var last struct {
		partition timepart.Partition
		until     time.Time
	}
	return func(ctx context.Context, p timepart.Partition) error {
		theirs, err := dir.locate(ctx, feed)
		if err != nil {
			return err
		}
		if p == last.partition && time.Now().Before(last.until) && isUntouched(p, theirs.path(feed.Name, p.Name)) {
			return nil
		}
		switch current, err := theirs.read(ctx, feed, p); {
		case isLost(err):
			loss := fmt.Errorf("its backup is lost: %w; a gateway writes it again, and so does `bucketgate backup %s`",
				err, feed.Name)
			return errors.Join(loss, p.DoubtBackup(ctx, feed.Store))
		case err != nil:
			return err
		case !current:
			return timepart.ErrChanged
		}
		last.partition, last.until = p, time.Now().Add(proofTTL)
		return nil
	}
}

// Audit is what is wrong with the scheduled backups of a feed.
type Audit struct {
	// Problems are by fact.
	Problems map[string][]string
	// Unchecked says why the files could not be checked, if so.
	Unchecked string
}

// Audit checks each scheduled backup that the warehouse has recorded, and changes nothing. It reads a file through
// if that has been touched, and with whole set in any case.
func (dir Folder) Audit(ctx context.Context, feed *control.Feed, whole bool) (Audit, error) {
	audit := Audit{Problems: map[string][]string{}}
	for _, fact := range Facts(feed.Feed) {
		if !IsScheduled(fact) {
			continue
		}
		partitions, err := backup.BackedUpPartitions(ctx, feed, fact.Name)
		if err != nil {
			return audit, err
		}
		if len(partitions) == 0 {
			continue
		}
		theirs, err := dir.locate(ctx, feed)
		switch {
		case errors.Is(err, errUnmarked):
			audit.Problems[fact.Name] = []string{err.Error()}
			continue
		case errors.Is(err, ErrElsewhere) || errors.Is(err, fs.ErrPermission):
			audit.Unchecked = "the backups, since the gateways' folder cannot be read from here"
			continue
		case err != nil:
			return audit, err
		}
		for _, p := range partitions {
			if !whole && isUntouched(p, theirs.path(feed.Name, p.Name)) {
				continue
			}
			_, err := theirs.read(ctx, feed, p)
			if ctx.Err() != nil || sink.IsDatabaseError(err) {
				return audit, errors.Join(err, ctx.Err())
			}
			if isLost(err) && p.Status == timepart.Dropped {
				err = lost(feed, p, err)
			}
			if err != nil {
				audit.Problems[fact.Name] = append(audit.Problems[fact.Name], fmt.Sprintf("the backup of %s: %v", p.Name, err))
			}
		}
	}
	return audit, nil
}

// Forget gives up the lost backups of the partitions whose names match a pattern, and counts them.
// A damaged file stays beside its place, with the ending .damaged.
func (dir Folder) Forget(ctx context.Context, feed *control.Feed, pattern string) (forgotten int, err error) {
	for _, fact := range Facts(feed.Feed) {
		partitions, err := backup.BackedUpPartitions(ctx, feed, fact.Name)
		if err != nil {
			return forgotten, err
		}
		for _, p := range partitions {
			if matches, _ := path.Match(pattern, p.Name); !matches && pattern != p.Name { // a name need not be a valid pattern
				continue
			}
			_, err := dir.read(ctx, feed, p)
			switch file := dir.path(feed.Name, p.Name); {
			case err == nil:
				continue
			case errors.Is(err, durable.ErrDamaged):
				err = durable.Rename(file, file+".damaged")
			case isLost(err):
				err = nil
			}
			if err == nil {
				err = p.ForgetBackup(ctx, feed.Store)
			}
			if err != nil {
				return forgotten, err
			}
			forgotten++
		}
	}
	return forgotten, nil
}
