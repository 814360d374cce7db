package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/durable"
	"github.com/bucketgate/bucketgate/sink"
)

// Try finds out whether the archive can be written. It leaves nothing behind.
func (a *Archive) Try() error { return failure(durable.Try(a.folder(pendingFolder))) }

// Join comes before a warehouse gives out any id. It sets the archive's ids aside in one that is new or was restored.
func (a *Archive) Join(ctx context.Context, feed *sink.Feed) error {
	ofFeed, err := a.highest()
	if err != nil {
		return failure(err)
	}
	feeds, err := list(a.root)
	if err != nil {
		return failure(err)
	}
	ofAny := ofFeed
	for _, name := range feeds {
		id, err := New(a.root, name).highest()
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.ENOTDIR) { // no feed's, such as lost+found
			return failure(err)
		}
		ofAny = max(ofAny, id)
	}
	behind, err := feed.Inherit(ctx, ofFeed, ofAny)
	if behind && a.Behind != nil {
		a.Behind()
	}
	return err
}

// highest looks at two days, since ids and times may disagree around midnight.
func (a *Archive) highest() (id int64, err error) {
	days, err := a.days()
	if err != nil {
		return 0, err
	}
	looked := 0
	for _, folder := range slices.Backward(append(days, pendingFolder)) {
		files, err := a.filesIn(folder)
		if err != nil {
			return 0, err
		}
		for _, f := range files {
			id = max(id, f.ID)
		}
		if len(files) > 0 && folder != pendingFolder {
			if looked++; looked == 2 {
				break
			}
		}
	}
	return id, nil
}

// Settle asks the bucket log about each pending file. It keeps those of an earlier warehouse, which may be the only
// copy of their messages: a replay finds out.
func (a *Archive) Settle(ctx context.Context, feed *sink.Feed) error {
	pending, err := a.filesIn(pendingFolder)
	if err != nil {
		return failure(err)
	}
	for _, f := range pending {
		fate, err := a.fate(ctx, feed, f)
		if err != nil {
			return err
		}
		switch fate {
		case sink.Committed:
			err = f.confirm()
		case sink.Uncommitted:
			err = durable.Remove(f.Path())
		case sink.Undecided, sink.Unknown:
		}
		if err != nil {
			return failure(err)
		}
	}
	return failure(durable.Sweep(a.folder(pendingFolder)))
}

// fate makes sure before it condemns a file: to a warehouse that has not joined, an earlier one's look uncommitted.
func (a *Archive) fate(ctx context.Context, feed *sink.Feed, f File) (sink.Fate, error) {
	if fate, err := feed.Fate(ctx, f.ID, f.StartedAt); err != nil || fate != sink.Uncommitted {
		return fate, err
	}
	if err := a.Join(ctx, feed); err != nil {
		return sink.Unknown, err
	}
	return feed.Fate(ctx, f.ID, f.StartedAt)
}

// Expire removes the buckets that were started before a time, oldest first, and counts them.
func (a *Archive) Expire(before time.Time) (removed int, err error) {
	days, err := a.days()
	if err != nil {
		return 0, failure(err)
	}
	lastDay := File{StartedAt: before}.day()
	days = slices.DeleteFunc(days, func(day string) bool { return day > lastDay })
	for _, folder := range append(days, pendingFolder) {
		files, err := a.filesIn(folder)
		if err != nil {
			return removed, failure(err)
		}
		for _, f := range files {
			if !f.StartedAt.Before(before) {
				continue
			}
			// The mark goes last, or a crash would bring a retracted bucket back.
			if err := durable.Remove(f.Path()); err != nil {
				return removed, failure(err)
			}
			if err := f.MarkRetracted(false); err != nil {
				return removed, failure(err)
			}
			removed++
		}
		if folder < lastDay {
			_ = os.Remove(a.folder(folder)) // fails if somebody keeps other files there
		}
	}
	return removed, nil
}
