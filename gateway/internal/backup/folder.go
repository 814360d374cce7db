// Package backup keeps the complete partitions of facts in files: one for each, in a folder for each feed.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/bucketgate/bucketgate/gateway/internal/durable"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	extension = ".backup"
	// tries is how often a partition is read while late rows keep changing it. Then it is left for the next time.
	tries = 3
)

// Folder holds backups.
type Folder string

// Outcome is what became of a partition.
type Outcome string

// The outcomes.
const (
	Written   Outcome = "written"
	Unchanged Outcome = "unchanged"
	Changing  Outcome = "changing" // late rows came during every try
	Failed    Outcome = "failed"
)

// Result is the backup of one partition.
type Result struct {
	Feed      string  `json:"feed"`
	Fact      string  `json:"fact"`
	Partition string  `json:"partition"`
	File      string  `json:"file"`
	Outcome   Outcome `json:"outcome"`
	sink.RowCounts
	Error string `json:"error,omitempty"`
}

// Facts lists the deliverers of a feed that can be backed up.
func Facts(feed *schema.Feed) (facts []schema.Deliverer) {
	for _, d := range feed.Deliverers {
		if d.Fact != nil && d.Fact.Partition != "" {
			facts = append(facts, d)
		}
	}
	return facts
}

// path escapes the partition's name, since a fact's may hold anything.
func (dir Folder) path(feed, partition string) string {
	return filepath.Join(string(dir), feed, url.QueryEscape(partition)+extension)
}

// Find returns the paths of the backups of a partition, in the folders of all feeds.
func (dir Folder) Find(partition string) (paths []string, err error) {
	feeds, err := os.ReadDir(string(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, feed := range feeds {
		path := dir.path(feed.Name(), partition)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// Update writes the complete partitions of a fact that have no backup, or have changed since. With check, it reads the
// other backups through, and writes damaged ones again. A partition that fails holds up no other.
func (dir Folder) Update(ctx context.Context, feed *sink.Feed, fact string, check bool) (results []Result, err error) {
	partitions, err := feed.CompletePartitions(ctx, fact)
	if err != nil {
		return nil, fmt.Errorf("list the partitions of %s: %w", fact, err)
	}
	if err := durable.Sweep(filepath.Join(string(dir), feed.Name)); err != nil {
		return nil, err
	}
	var failures []error
	for _, p := range partitions {
		result := Result{Feed: feed.Name, Fact: fact, Partition: p.Name, File: dir.path(feed.Name, p.Name)}
		err := result.update(ctx, feed, p, check)
		if errors.Is(err, errNothingLeft) {
			continue
		}
		if err != nil {
			result.Outcome, result.RowCounts, result.Error = Failed, sink.RowCounts{}, err.Error()
			failures = append(failures, fmt.Errorf("back up %s to %s: %w", p.Name, result.File, err))
		}
		if results = append(results, result); ctx.Err() != nil || errors.Is(err, sink.ErrFeedChanged) {
			break
		}
	}
	return results, errors.Join(failures...)
}

var errNothingLeft = errors.New("the partition was dropped, and has no backup")

func (r *Result) update(ctx context.Context, feed *sink.Feed, p sink.Partition, check bool) error {
	for range tries {
		if err := r.try(ctx, feed, p, check); !errors.Is(err, sink.ErrPartitionChanged) {
			return err
		}
	}
	r.Outcome, r.RowCounts = Changing, sink.RowCounts{}
	return nil
}

func (r *Result) try(ctx context.Context, feed *sink.Feed, p sink.Partition, check bool) error {
	var earlier *sink.Backup
	old, openErr := Open(r.File)
	switch {
	case openErr == nil:
		defer old.Close()
		current, err := feed.IsBackedUp(ctx, p, old.BackupHeader)
		if err != nil {
			return err
		}
		if current && (!check || old.check() == nil) {
			r.Outcome = Unchanged
			return nil
		}
		earlier = &old.Backup
	case errors.Is(openErr, durable.ErrDamaged):
	case !errors.Is(openErr, fs.ErrNotExist):
		return openErr
	case p.Status == sink.PartitionDropped:
		return errNothingLeft
	}
	file, err := durable.Create(r.File)
	if err != nil {
		return err
	}
	defer file.Discard()
	r.Outcome = Written
	r.RowCounts, err = feed.Backup(ctx, p, newFile{file}, func() (*sink.Backup, error) {
		if errors.Is(openErr, durable.ErrDamaged) {
			return nil, openErr
		}
		return earlier, nil
	})
	return err
}
