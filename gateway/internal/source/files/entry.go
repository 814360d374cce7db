package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

var errChanged = errors.New("it changed while it was read")

// entry is a file as one scan found it.
type entry struct {
	name string // the path as the user gave it
	path string // the absolute path
	stamp
}

// stamp identifies one state of a file. It changes when the file is written to or replaced.
type stamp struct {
	inode          uint64
	size, modified int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{inode: inode(info), size: info.Size(), modified: info.ModTime().UnixNano()}
}

func statFile(name string) (entry, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return entry{}, err
	case info.IsDir():
		return entry{}, errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return entry{}, errors.New("it is a pipe or a device, which cannot be read twice; save it to a file first")
	}
	return entry{name: name, path: absolute(name), stamp: stampOf(info)}, nil
}

// entries stats each name, and skips those that are not regular files.
func entries(names []string) (found []entry) {
	for _, name := range names {
		if e, err := statFile(name); err == nil {
			found = append(found, e)
		}
	}
	return found
}

// beside lists the files in the folder that contains the named file.
func beside(name string) []entry {
	listed, _ := os.ReadDir(filepath.Dir(name)) // a missing folder counts as empty
	names := make([]string, len(listed))
	for i, item := range listed {
		names[i] = filepath.Join(filepath.Dir(name), item.Name())
	}
	return entries(names)
}

// open opens the file. It fails with errChanged if the file was replaced since the scan.
func (e entry) open() (*os.File, error) {
	file, err := os.Open(e.name)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && inode(info) != e.inode {
		err = errChanged
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (e entry) tryOpening() error {
	file, err := os.Open(e.name)
	if err != nil {
		return err
	}
	return file.Close()
}

func absolute(name string) string {
	if path, err := filepath.Abs(name); err == nil {
		return path
	}
	return name
}
