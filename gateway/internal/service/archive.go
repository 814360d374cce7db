package service

import (
	"context"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
)

// newArchive returns nil without ARCHIVE_DIR.
func newArchive(dir, feed string, log *zap.Logger) *archive.Archive {
	files := archive.New(dir, feed)
	if files != nil {
		files.Behind = func() {
			log.Warn("the archive has buckets that this database lacks; `bucketgate replay --all --missing` loads them")
		}
	}
	return files
}

// tidyArchive settles the files that crashes have left pending, and removes those past their retention.
// It runs until ctx ends, or once more after cleaned is closed.
func (f *feedRunner) tidyArchive(ctx context.Context, cleaned <-chan struct{}) error {
	files, retrier := f.archive, f.health.retrier("archive")
	return retrier.Run(ctx, func(ctx context.Context) error {
		for ctx.Err() == nil {
			last := loop.Closed(cleaned)
			if err := files.Open(ctx, f.Store); err != nil {
				return err
			}
			if err := files.Settle(ctx, f.stored); err != nil {
				return err
			}
			if err := f.expireArchive(files); err != nil {
				return err
			}
			if retrier.Working(); last {
				break
			}
			loop.Rest(ctx, f.Settings.CleanInterval, nil, cleaned)
		}
		return nil
	})
}

func (f *feedRunner) expireArchive(files *archive.Archive) error {
	if f.Settings.ArchiveRetain == 0 {
		return nil
	}
	removed, err := files.Expire(f.Store.Now().Add(-f.Settings.ArchiveRetain))
	if removed > 0 {
		f.log.Debug("archived buckets removed", zap.Int("buckets", removed))
	}
	return err
}
