package replayer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

// feedReplay is the replay of one feed.
type feedReplay struct {
	*Replayer
	feed      *sink.Feed
	archive   *archive.Archive
	inherited int64
	forgotten int64
	files     []archive.File
	replayer  sink.ArchiveReplayer

	transfers map[int64]sink.Transfers // by the bucket that had the rejects
	broken    bool                     // the warehouse may lack a bucket that the replay has gone past
	tooOld    IDs                      // the selected buckets that the log has forgotten
}

func (r *Replayer) open(ctx context.Context, feed *sink.Feed) (f *feedReplay, err error) {
	f = &feedReplay{Replayer: r, feed: feed, archive: archive.New(r.Dir, feed.Name)}
	f.replayer = sink.ArchiveReplayer{Feed: feed, Resent: f.resent}
	if err := f.archive.Join(ctx, feed); err != nil {
		return nil, err
	}
	if err := f.archive.Settle(ctx, feed); err != nil {
		return nil, err
	}
	if f.inherited, err = r.Store.Inherited(ctx); err != nil {
		return nil, err
	}
	if f.forgotten, err = feed.Forgotten(ctx); err != nil {
		return nil, err
	}
	if f.files, err = f.archive.Files(); err != nil {
		return nil, err
	}
	// A pending file of this warehouse is a load under way. A pending one of mended rejects is never needed,
	// since the files of the buckets that rejected them have them too.
	f.files = slices.DeleteFunc(f.files, func(file archive.File) bool { return file.Pending && (file.ID > f.inherited || file.Mended) })
	f.transfers = transfersIn(f.files)
	f.replayer.Keys = keysIn(feed, f.files)
	return f, nil
}

// errPassed says that a bucket needs no replay.
var errPassed = errors.New("the bucket is not selected")

// fileError is a bucket's file that cannot be read.
type fileError struct{ error }

func (f *feedReplay) replay(ctx context.Context, file archive.File) (done sink.Replayed, err error) {
	unbroken := !f.broken
	f.broken = true // until the warehouse turns out to have this bucket
	if taken, err := f.takes(file); err != nil {
		return done, fileError{err}
	} else if !taken {
		return done, errPassed
	}
	if pass, err := f.passesOver(ctx, file); err != nil {
		return done, err
	} else if pass {
		f.broken = !unbroken
		return done, errPassed
	}
	replay := sink.Replay{Deliverer: f.Deliverer, Revive: f.names(file.ID), Transfers: f.transfers[file.ID], Retracted: file.Retracted, Unbroken: unbroken}
	if replay.Original, replay.Contents, err = loader.Reread(f.feed, file); err != nil {
		return done, fileError{err}
	}
	done, err = f.replayer.Replay(ctx, replay)
	if errors.Is(err, sink.ErrRetracted) {
		done.Retracted, err = true, nil
	}
	if err != nil {
		return done, err
	}
	f.broken = !unbroken
	return done, file.MarkRetracted(done.Retracted)
}

// passesOver reports whether a selected bucket is not missing after all, or is too old to be replayed.
func (f *feedReplay) passesOver(ctx context.Context, file archive.File) (bool, error) {
	switch {
	case file.ID <= f.forgotten:
		if !f.Missing || f.Deliverer != "" { // the warehouse has had it, but nothing says which deliverers have
			f.tooOld = IDs{cmp.Or(f.tooOld.First, file.ID), file.ID}
		}
		return true, nil
	case f.Missing:
		return f.feed.Has(ctx, file.ID, file.StartedAt, f.Deliverer)
	default:
		return false, nil
	}
}

// transfersIn says which of each bucket's rejects were mended in later buckets.
func transfersIn(files []archive.File) map[int64]sink.Transfers {
	transfers := map[int64]sink.Transfers{}
	for _, file := range files {
		if !file.Mended {
			continue
		}
		found := map[int64][]int{}
		_, err := file.Read(func(e bucketer.Entry, _ *source.Message) {
			if from, number, ok := sink.RejectOf(e.Receipt); ok {
				found[from] = append(found[from], number)
			}
		})
		if err != nil {
			continue // its messages stay with the buckets that first had them, and its own replay reports it
		}
		for from, numbers := range found {
			if transfers[from] == nil {
				transfers[from] = sink.Transfers{}
			}
			for _, number := range numbers {
				if transfers[from][number] == 0 {
					transfers[from][number] = file.ID
				}
			}
		}
	}
	return transfers
}

// resent implements sink.ArchiveReplayer.Resent.
func (f *feedReplay) resent(ctx context.Context) (*bucketer.Receipts, error) {
	digests := new(bucketer.Receipts)
	if f.inherited == 0 {
		return digests, nil
	}
	if err := f.archive.Settle(ctx, f.feed); err != nil {
		return nil, err
	}
	files, err := f.archive.Files()
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file archive.File) bool { return file.ID <= f.inherited || file.Pending })
	for _, file := range files[:min(len(files), sink.DigestReach)] {
		_, err := file.Read(func(e bucketer.Entry, _ *source.Message) {
			if e.Receipt.Scope == "" {
				digests.Add(e.Receipt)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return digests, nil
}
