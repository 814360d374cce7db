package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

// sighting is since when a file has been seen unchanged.
type sighting struct {
	stamp
	first time.Time // under this path, with any stamp
	since time.Time
}

// sightings says when files are complete.
type sightings map[string]sighting

// complete reports whether nobody seems to be writing a file. It goes by the file's own time or by ours, whichever
// says that it has been quiet for longer, so that a file server's clock cannot hold it up.
func (seen sightings) complete(e entry, p pace, lines bool) bool {
	now, s := time.Now(), seen[e.path]
	if s.first.IsZero() {
		s.first = now
	}
	if s.since.IsZero() || s.stamp != e.stamp {
		s.stamp, s.since = e.stamp, now
	}
	seen[e.path] = s
	quiet := max(now.Sub(s.since), now.Sub(time.Unix(0, e.modified)))
	if quiet < p.quiet {
		return false
	}
	file, err := os.Open(e.name)
	if err != nil {
		return true // reading it reports the cause
	}
	defer file.Close()
	return !hasWriter(file) && (quiet >= p.unended || !lines || endsCleanly(file, e.size))
}

func hasLines(feed *schema.Feed) bool {
	return feed.Format != schema.XML && feed.Options.RecordLength == 0
}

// overdue reports whether a drain has waited long enough for a file.
func (seen sightings) overdue(e entry, p pace) bool { return time.Since(seen[e.path].first) >= p.drain }

// endsCleanly allows for the zero after a line end in UTF-16.
func endsCleanly(file *os.File, size int64) bool {
	end := make([]byte, min(size, 2))
	_, err := file.ReadAt(end, size-int64(len(end)))
	return err != nil || isGzip(file) || bytes.HasSuffix(bytes.TrimSuffix(end, []byte{0}), []byte("\n")) || end[len(end)-1] == '\r'
}

func isGzip(file *os.File) bool {
	var magic [2]byte
	_, err := file.ReadAt(magic[:], 0)
	return err == nil && magic == [2]byte{0x1f, 0x8b}
}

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
	sum, starts, err := sumUp(s.paced(steady(file, e.stamp)), slices.Concat(s.byPath[e.path], s.followed))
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
	s.note(f)
	return err
}

func (s *session) takeAll(e entry, f *bucketer.File) error {
	file, err := e.open()
	if err != nil {
		return err
	}
	defer file.Close()
	var failed error
	from := s.paced(steady(file, e.stamp))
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
