package cli

import (
	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/schema"
)

func (a *app) checkArchive(result *checkReport, feeds []*schema.Feed) {
	dir := a.settings.ArchiveDir
	if dir == "" {
		return
	}
	kept := "kept for ever"
	if a.settings.ArchiveRetain > 0 {
		kept = "kept for " + a.settings.ArchiveRetain.String()
	}
	var err error
	for _, feed := range feeds {
		if err = archive.New(dir, feed.Name).Try(); err != nil {
			err = mistakeError{err}
			break
		}
	}
	result.add("archive", dir+", "+kept, nil, err)
}
