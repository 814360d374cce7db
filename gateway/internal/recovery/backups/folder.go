// Package backups keeps the complete partitions of facts in files: one for each, in a folder for each feed.
package backups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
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
	backup.RowCounts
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

// IsScheduled reports whether a deliverer is a fact that the gateways back up.
func IsScheduled(d schema.Deliverer) bool { return d.Fact != nil && !d.Fact.Backup.IsZero() }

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

// Scope says how much an update does.
type Scope int

// Each scope includes those before it.
const (
	// Mend writes the backups again whose files are gone, or have been damaged by a write.
	Mend Scope = iota
	// Changed also writes the partitions that have no backup, or have changed since.
	Changed
	// Check also reads the files through that seem untouched.
	Check
)

// Update brings the backups of a fact's complete partitions up to date. A partition that fails holds up no other.
// In another folder than the gateways', a scheduled fact's files are only copies, of which the warehouse takes no note.
func (dir Folder) Update(ctx context.Context, feed *control.Feed, fact schema.Deliverer, scope Scope) (results []Result, err error) {
	u := update{feed: feed, scope: scope, noted: true, promised: scope == Check}
	if IsScheduled(fact) {
		err := dir.CheckGateways(ctx, feed)
		if err != nil && !errors.Is(err, ErrElsewhere) {
			return nil, err
		}
		u.noted, u.promised = err == nil, err == nil
	}
	partitions, err := backup.CompletePartitions(ctx, feed, fact.Name)
	if err != nil {
		return nil, fmt.Errorf("list the partitions of %s: %w", fact.Name, err)
	}
	if err := durable.Sweep(filepath.Join(string(dir), feed.Name)); err != nil {
		return nil, err
	}
	var failures []error
	for _, p := range partitions {
		result := Result{Feed: feed.Name, Fact: fact.Name, Partition: p.Name, File: dir.path(feed.Name, p.Name)}
		result.Outcome, result.RowCounts, err = u.partition(ctx, p, result.File)
		if errors.Is(err, errNothingToDo) {
			continue
		}
		if err != nil {
			result.Outcome, result.RowCounts, result.Error = Failed, backup.RowCounts{}, err.Error()
			failures = append(failures, fmt.Errorf("back up %s to %s: %w", p.Name, result.File, err))
		}
		results = append(results, result)
		if ctx.Err() != nil || errors.Is(err, sink.ErrFeedChanged) {
			break
		}
	}
	return results, errors.Join(failures...)
}

var errNothingToDo = errors.New("the partition needs no backup")

type update struct {
	feed  *control.Feed
	scope Scope
	// noted says that the warehouse takes note of the files.
	noted bool
	// promised says that the folder must have each backup that the warehouse has noted.
	promised bool
}

func (u update) partition(ctx context.Context, p timepart.Partition, path string) (Outcome, backup.RowCounts, error) {
	if u.scope == Mend && !p.HasBackup() {
		return "", backup.RowCounts{}, errNothingToDo
	}
	if u.scope != Check && isUntouched(p, path) && (u.scope == Mend || p.IsBackedUp()) {
		return Unchanged, backup.RowCounts{}, nil
	}
	for range tries {
		if outcome, counts, err := u.try(ctx, p, path); !errors.Is(err, timepart.ErrChanged) {
			return outcome, counts, err
		}
	}
	return Changing, backup.RowCounts{}, nil
}

func (u update) try(ctx context.Context, p timepart.Partition, path string) (outcome Outcome, counts backup.RowCounts, err error) {
	var earlier *backup.Backup
	old, flaw := Open(path)
	if flaw == nil {
		defer old.Close()
		earlier = &old.Backup
		var current bool
		current, flaw = backup.Check(ctx, u.feed, p, old.Backup)
		if flaw == nil && (current || u.scope == Mend) {
			return Unchanged, counts, u.note(ctx, p, old)
		}
	}
	switch {
	case flaw == nil:
	case !isFlaw(flaw):
		return "", counts, flaw
	case u.promised && p.HasBackup():
		if err := p.DoubtBackup(ctx, u.feed.Store); err != nil {
			return "", counts, err
		}
		flaw = lost(u.feed, p, flaw)
	case errors.Is(flaw, durable.ErrDamaged):
		flaw = fmt.Errorf("%w; put a good copy in its place, or remove it to do without them", flaw)
	case earlier == nil && p.Status == timepart.Dropped:
		return "", counts, errNothingToDo
	default:
		flaw = nil
	}
	counts, err = u.write(ctx, p, path, func() (*backup.Backup, error) { return earlier, flaw })
	return Written, counts, err
}

func (u update) write(ctx context.Context, p timepart.Partition, path string, earlier func() (*backup.Backup, error)) (counts backup.RowCounts, err error) {
	file, err := durable.Create(path)
	if err != nil {
		return counts, err
	}
	defer file.Discard()
	counts, err = backup.Write(ctx, u.feed, p, newFile{file}, earlier)
	if err != nil {
		return counts, err
	}
	written, err := Open(path)
	if err != nil {
		return counts, err
	}
	defer written.Close()
	return counts, u.note(ctx, p, written)
}

func (u update) note(ctx context.Context, p timepart.Partition, f *File) error {
	if !u.noted {
		return nil
	}
	return p.RecordBackup(ctx, u.feed.Store, f.ChangedAt, f.stamp)
}
