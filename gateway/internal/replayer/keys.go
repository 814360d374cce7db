package replayer

import (
	"context"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/load/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/recovery/archive"
	"github.com/bucketgate/bucketgate/sink"
)

// RecallKeys brings back from an archive the dedupe keys that a replay of the feed's rejects may need.
func RecallKeys(ctx context.Context, feed *sink.Feed, dir string) error {
	files, err := archive.New(dir, feed.Name).Files()
	if err != nil {
		return err
	}
	keys := keysIn(feed, files)
	return keys.RecallForRejects(ctx, feed)
}

// keysIn offers a feed's archive as the source of the dedupe keys that the warehouse does not have.
func keysIn(feed *sink.Feed, files []archive.File) (keys sink.KeyRecaller) {
	if feed.Dedupe == nil {
		return keys
	}
	for _, file := range files {
		marks, _ := file.Marks() // if they cannot be read, the bucket's own replay says why
		read := func() (sink.Original, *bucketer.Bucket, error) { return loader.Reread(feed, file) }
		bucket := sink.ArchivedBucket{ID: file.ID, StartedAt: file.StartedAt, Retracted: marks.Retracted, Read: read}
		keys.Archive = append(keys.Archive, bucket)
	}
	return keys
}
