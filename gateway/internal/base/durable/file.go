// Package durable writes the files that must outlast a crash: the archive, exports and backups.
// A File appears whole or not at all, and a container inside it shows any damage since.
// It touches only the file system, and imports none of our other packages.
package durable

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// A file that is not whole yet is hidden, and has an ending that no reader's pattern matches.
const (
	partialPrefix = ".bucketgate-"
	partialSuffix = ".partial"
)

// abandonedAfter is how long a partial file must lie untouched to count as left by a crash: gateways share folders.
// Removing one in use loses nothing, since its Commit then fails.
const abandonedAfter = time.Hour

// File is a file that nobody sees until it is committed. It is not buffered.
type File struct {
	partial *os.File
	path    string
}

// Create starts the file at path, and makes its folder if that is missing. The caller defers Discard.
func Create(path string) (*File, error) {
	dir := filepath.Dir(path)
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	name := filepath.Join(dir, partialPrefix+rand.Text()+partialSuffix)
	partial, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640) //nolint:gosec // the group may read, as whoever collects exports must
	if err != nil {
		return nil, err
	}
	return &File{partial: partial, path: path}, nil
}

func (f *File) Write(p []byte) (int, error) { return f.partial.Write(p) }

// Commit puts the file on disk under its name, in place of any that had it.
func (f *File) Commit() error {
	if err := errors.Join(f.partial.Sync(), f.partial.Close()); err != nil {
		return err
	}
	return Rename(f.partial.Name(), f.path)
}

// Discard removes a file that was not committed, and does nothing to one that was.
func (f *File) Discard() {
	_ = f.partial.Close()
	_ = os.Remove(f.partial.Name()) // if this fails, Sweep removes the file later
}

// Rename moves a file within its file system, and returns once the new name is on disk.
func Rename(from, to string) error {
	if err := makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(to))
}

// Remove removes a file if it is there, and returns once that is on disk.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return unlessMissing(err)
	}
	return unlessMissing(syncFolder(filepath.Dir(path)))
}

// Sweep removes the partial files that crashes have left in a folder, which may be missing.
func Sweep(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unlessMissing(err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), partialPrefix) || !strings.HasSuffix(entry.Name(), partialSuffix) {
			continue
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > abandonedAfter {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

// Try finds out whether files can be written in a folder, or the folder be made. It leaves nothing behind.
func Try(dir string) error {
	nearest := filepath.Clean(dir)
	for nearest != filepath.Dir(nearest) {
		if _, err := os.Stat(nearest); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		nearest = filepath.Dir(nearest)
	}
	f, err := Create(filepath.Join(nearest, "try"))
	if err == nil {
		defer f.Discard()
		_, err = f.Write([]byte{0})
		err = errors.Join(err, f.partial.Sync())
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write in %s: %w", nearest, cause.Err)
	}
	return err
}

// makeFolder also puts each new folder's name on disk, without which its files could vanish with it.
func makeFolder(dir string) error {
	_, err := os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(dir))
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
