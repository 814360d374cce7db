package files

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
)

// steady reads a file from its start, as long as the file is unchanged. It checks after each read, so it never returns
// a changed byte.
func steady(file *os.File, seen stamp) io.Reader {
	whole := io.NewSectionReader(file, 0, seen.size)
	return readerFunc(func(data []byte) (int, error) {
		n, err := whole.Read(data)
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

// watchedReader keeps the failure of a read, which a format's reader may take for the end of a record.
type watchedReader struct {
	from    io.Reader
	failure error
}

func (w *watchedReader) Read(data []byte) (int, error) {
	n, err := w.from.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// identify hashes a whole file. If it has grown from an earlier or a followed file of its path, loading goes on from
// there. A file that must not be loaded without the user's consent gets a Problem.
func (s *session) identify(e entry) (f bucketer.File, _ error) {
	file, err := e.open()
	if err != nil {
		return f, err
	}
	defer file.Close()
	fromStart := func() io.Reader { return s.yielding(steady(file, e.stamp)) }
	known := slices.Concat(s.byPath[e.path], s.followed)
	sum, starts, err := sumUp(fromStart(), known)
	if err != nil {
		return f, err
	}
	f.Path, f.Modified = e.path, e.modified
	sum.describe(&f)
	hash := f.Hash
	// Release 0.1.0 knew a compressed file by its own bytes.
	if isGzip(file) && s.passes(hash) == 0 {
		packed := &watchedReader{from: fromStart()}
		if text, textStarts, err := sumUpGzip(packed, known); err == nil {
			hash, starts = text.digest(), append(starts, textStarts...)
		} else if packed.failure != nil {
			return f, packed.failure
		}
	}
	passes := s.passes(hash)
	f.Scope = wholeScope(hash, passes)
	if passes > 1 {
		return f, nil
	}
	skipPast(&f, slices.Concat(starts, s.byScope[f.Scope])...)
	if earlier := s.predecessor(&f); earlier != nil && f.Records == 0 {
		if err = s.compare(&f, earlier, e.name, fromStart()); errors.Is(err, errRevised) {
			f.Problem, err = err.Error(), nil
		}
	}
	return f, err
}

func sumUpGzip(packed io.Reader, known []*bucketer.File) (*content, []*bucketer.File, error) {
	text, err := gzip.NewReader(packed)
	if err != nil {
		return nil, nil, err
	}
	return sumUp(text, known)
}

// readWhole takes the records that are left in a file.
func (s *session) readWhole(e entry, f *bucketer.File) error {
	err := s.takeAll(e, f)
	if s.closed {
		return errClosed
	}
	f.Finished = err == nil
	if err != nil {
		f.Problem = cause(err)
	}
	s.markMoved(f)
	return err
}

func (s *session) takeAll(e entry, f *bucketer.File) error {
	if f.Problem == errRevised.Error() {
		return errRevised
	}
	file, err := e.open()
	if err != nil {
		return err
	}
	defer file.Close()
	from := &watchedReader{from: s.yielding(steady(file, e.stamp))}
	r := s.newRecords(f, e.name, readerFunc(func(data []byte) (int, error) {
		n, err := from.Read(data)
		s.onRead(n)
		return n, err
	}))
	for {
		m, err := r.reader.Next()
		switch {
		case from.failure != nil: // a record that the failure has cut short must not be taken
			return from.failure
		case errors.Is(err, io.EOF):
			return r.finish()
		case err != nil:
			return err
		}
		if err := r.take(m); err != nil {
			return err
		}
	}
}

// twin returns the path under which the content of a finished file was first loaded.
func (s *session) twin(f *bucketer.File) string { return s.byScope[f.Scope][0].Path }
