// Package archive keeps every bucket's messages as they were received, in a file for each bucket.
//
// A file is on disk before its bucket commits, so no committed bucket lacks one. It waits in the folder "pending"
// until the commit is known, and then moves to the folder of its day. If a crash leaves a file pending, the bucket log
// decides whether it is kept. The package touches BUCKETGATE_ARCHIVE_DIR, and the database through sink.
package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
)

const (
	pendingFolder = "pending"
	rejectsMark   = ".mended"
	fileEnding    = ".bucket"
	startLayout   = "20060102T150405.000000Z"

	// The group may read, as with the files of package durable.
	folderMode, fileMode = 0o750, 0o640
)

var namePattern = regexp.MustCompile(`^(\d+)-(\d{8}T\d{6}\.\d{6}Z)(\.mended)?(\..+)$`)

// Archive is one feed's part of the archive.
type Archive struct {
	root, feed string
	// Behind, if set, is called when the warehouse turns out to lack archived buckets.
	Behind func()

	id atomic.Pointer[string] // of the whole archive; nil until Open has found it
}

// New returns a feed's archive within a folder, or nil if no folder is given. It touches nothing.
func New(root, feed string) *Archive {
	if root == "" {
		return nil
	}
	return &Archive{root: root, feed: feed}
}

func (a *Archive) folder(name ...string) string {
	return filepath.Join(append([]string{a.root, a.feed}, name...)...)
}

// File is a bucket in the archive. Its name has the bucket's start as well as its id, so that no warehouse can
// overwrite another's.
type File struct {
	ID        int64
	StartedAt time.Time
	// OfRejects says that the bucket is a replay of earlier buckets' rejects. The file's name has ".mended".
	OfRejects bool
	// Pending says that the archive does not know whether the bucket committed.
	Pending bool
	// Absent says that the bucket has committed, but has no file. With a zero StartedAt it also stands for the buckets
	// before it, which the log had forgotten when archiving began.
	Absent bool

	archive *Archive
}

func (a *Archive) fileOf(b bucketlog.Bucket) File {
	return File{ID: b.ID, StartedAt: b.StartedAt, archive: a}
}

func compare(a, b File) int { return cmp.Or(cmp.Compare(a.ID, b.ID), a.StartedAt.Compare(b.StartedAt)) }

// distinct sorts files by id, and keeps the first of each bucket.
func distinct(files []File) []File {
	slices.SortStableFunc(files, compare)
	return slices.CompactFunc(files, func(a, b File) bool { return compare(a, b) == 0 })
}

func (f File) name() string {
	name := fmt.Sprintf("%012d-%s", f.ID, f.StartedAt.UTC().Format(startLayout))
	if f.OfRejects {
		name += rejectsMark
	}
	return name
}

func (f File) day() string { return f.StartedAt.UTC().Format(time.DateOnly) }

// Path says where the file is.
func (f File) Path() string {
	if f.Pending {
		return f.archive.folder(pendingFolder, f.name()+fileEnding)
	}
	return f.archive.folder(f.day(), f.name()+fileEnding)
}

func (f File) confirmed() File {
	f.Pending = false
	return f
}

// confirm moves the file of a bucket that has committed to its day, unless another gateway was first.
func (f File) confirm() error {
	if err := f.archive.enter(f); err != nil {
		return err
	}
	to := f.confirmed().Path()
	err := durable.Rename(f.Path(), to)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(to)
	}
	return err
}

// Files lists the feed's buckets by id.
func (a *Archive) Files() ([]File, error) {
	// Pending files come first, so that one which moves meanwhile is seen twice rather than never.
	files, err := a.filesIn(pendingFolder)
	if err != nil {
		return nil, err
	}
	days, err := a.days()
	if err != nil {
		return nil, err
	}
	for _, day := range days {
		ofDay, err := a.filesIn(day)
		if err != nil {
			return nil, err
		}
		files = append(files, ofDay...)
	}
	slices.Reverse(files)
	return distinct(files), nil
}

// Find looks for one bucket's file, which may be Absent.
func (a *Archive) Find(b bucketlog.Bucket) (File, error) {
	wanted := a.fileOf(b)
	for _, folder := range []string{pendingFolder, wanted.day()} {
		files, err := a.filesIn(folder)
		if err != nil {
			return File{}, failure(err)
		}
		if i := slices.IndexFunc(files, func(f File) bool { return compare(f, wanted) == 0 }); i >= 0 {
			return files[i], nil
		}
	}
	wanted.Absent = true
	return wanted, nil
}

// days lists the days that have a folder, oldest first.
func (a *Archive) days() ([]string, error) {
	names, err := list(a.folder())
	return slices.DeleteFunc(names, func(name string) bool { return !isDay(name) }), err
}

func isDay(name string) bool {
	_, err := time.Parse(time.DateOnly, name)
	return err == nil
}

// filesIn ignores whatever else somebody has put in the folder.
func (a *Archive) filesIn(folder string) (files []File, err error) {
	names, err := list(a.folder(folder))
	for _, name := range names {
		if f, ending, ok := a.parse(name); ok && ending == fileEnding {
			f.Pending = folder == pendingFolder
			files = append(files, f)
		}
	}
	return files, err
}

// parse reads the name of a bucket's file or mark.
func (a *Archive) parse(name string) (f File, ending string, ok bool) {
	parts := namePattern.FindStringSubmatch(name)
	if parts == nil {
		return File{}, "", false
	}
	id, idErr := strconv.ParseInt(parts[1], 10, 64)
	startedAt, timeErr := time.Parse(startLayout, parts[2])
	return File{ID: id, StartedAt: startedAt, OfRejects: parts[3] != "", archive: a}, parts[4], idErr == nil && timeErr == nil
}

// list returns the sorted names in a folder, which may be missing.
func list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
