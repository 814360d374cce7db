package files

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
)

// steady reads a file for as long as it is as it was seen. It looks after each read, so no changed byte gets out.
func steady(file *os.File, seen stamp) io.Reader {
	return readerFunc(func(data []byte) (int, error) {
		n, err := file.Read(data)
		info, statErr := file.Stat()
		if statErr != nil {
			return 0, statErr
		}
		if stampOf(info) != seen {
			return 0, errChanged
		}
		return n, err
	})
}

// identify hashes a whole file. One that has grown from a file of its path, or from a followed one, goes on from there.
func (s *session) identify(e entry) (f bucketer.File, _ error) {
	file, err := e.open()
	if err != nil {
		return f, err
	}
	defer file.Close()
	sum, starts, err := sumUp(s.breathing(steady(file, e.stamp)), slices.Concat(s.byPath[e.path], s.followed))
	if err != nil {
		return f, err
	}
	f.Path, f.Modified = e.path, e.modified
	sum.describe(&f)
	passes := s.passes(f.Hash)
	if f.Scope = wholeScope(f.Hash, passes); passes <= 1 {
		skipPast(&f, starts...)
	}
	return f, nil
}

// readWhole takes the records that are left in a file.
func (s *session) readWhole(e entry, f *bucketer.File) error {
	err := s.takeAll(e, f)
	if s.closed {
		return errClosed
	}
	if f.Finished = err == nil; err != nil {
		f.Problem = cause(err)
	}
	s.markMoved(f)
	return err
}

func (s *session) takeAll(e entry, f *bucketer.File) error {
	file, err := e.open()
	if err != nil {
		return err
	}
	defer file.Close()
	var failed error
	from := s.breathing(steady(file, e.stamp))
	r := s.newRecords(f, e.name, readerFunc(func(data []byte) (int, error) {
		n, err := from.Read(data)
		if s.onRead(n); !errors.Is(err, io.EOF) {
			failed = err
		}
		return n, err
	}))
	for {
		m, err := r.reader.Next()
		switch {
		case failed != nil: // a record that the failure has cut short must not be taken
			return failed
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !r.take(m):
			return errClosed
		}
	}
}

// twin returns the path under which the content of a finished file was first loaded.
func (s *session) twin(f *bucketer.File) string { return s.byScope[f.Scope][0].Path }
