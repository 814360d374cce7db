package files

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// pace is how long a source waits for things. Tests shorten it.
type pace struct {
	scan    time.Duration // between scans of the pattern
	quiet   time.Duration // that a file must be unchanged before it is taken whole
	unended time.Duration // the same, for a file of lines whose last has no end
	drain   time.Duration // that a drain waits for a file which is still being written
	retry   time.Duration // between tries of a file that cannot be read
	idle    time.Duration // that a followed file stays open without growing
}

var usualPace = pace{
	scan: 500 * time.Millisecond, quiet: 2 * time.Second, unended: 10 * time.Second, drain: 12 * time.Second,
	retry: 30 * time.Second, idle: 10 * time.Minute,
}

var errClosed = errors.New("the session has ended")

// session runs the reading as a coroutine, so that it can be written as a plain loop and still stop at any record.
type session struct {
	*reading
	*catalog
	feed  *schema.Feed // the version that the loader runs, which need not be this gateway's file
	next  func() (source.Pause, bool)
	stop  func()
	yield func(source.Pause) bool

	into     source.Intake
	deadline time.Time
	closed   bool
	waited   bool             // for room, so that what a scan saw before may be out of date
	moved    []*bucketer.File // since the last bucket
	failures map[string]failure

	onRead func(bytes int)         // of whole files
	onNote func(file, note string) // from a format's reader
}

// failure is why a file could not be read, when it was last tried.
type failure struct {
	stamp
	cause   string
	retryAt time.Time // zero if only another feed file or content can fix it
}

func newSession(r *reading) *session {
	s := &session{reading: r, feed: r.feed, catalog: newCatalog(nil), failures: map[string]failure{}}
	s.onRead, s.onNote = func(int) {}, func(file, note string) { r.log.Info(note, zap.String("file", file)) }
	s.next, s.stop = iter.Pull(func(yield func(source.Pause) bool) {
		s.yield = yield
		r.read(s)
	})
	return s
}

// Resume implements source.FileSession.
func (s *session) Resume(feed *schema.Feed, files []bucketer.File) {
	s.feed, s.catalog = feed, newCatalog(files)
}

// Progress implements source.FileSession.
func (s *session) Progress() (files []bucketer.File) {
	seen := map[*bucketer.File]bool{}
	for _, f := range s.moved {
		if !seen[f] {
			files, seen[f] = append(files, *f), true
		}
	}
	s.moved = nil
	return files
}

// markMoved makes the next bucket store the file's position.
func (s *session) markMoved(f *bucketer.File) {
	if len(s.moved) == 0 || s.moved[len(s.moved)-1] != f {
		s.moved = append(s.moved, f)
	}
}

// Receive implements source.Session.
func (s *session) Receive(ctx context.Context, into source.Intake) (source.Pause, error) {
	s.into, s.deadline = into, time.Now().Add(source.PollInterval)
	pause, running := s.next()
	return source.Pause{Empty: pause.Empty || !running, Progress: len(s.moved) > 0}, ctx.Err()
}

// Cut implements source.Session.
func (*session) Cut() source.Batch { return source.Settled{} }

// Mark implements source.Session.
func (*session) Mark(context.Context) (bucketer.Mark, bool, error) {
	return bucketer.Mark{}, false, nil
}

// Close implements source.Session.
func (s *session) Close() error {
	s.stop()
	return nil
}

// pause makes Receive return, and reports whether it has been called again.
func (s *session) pause(p source.Pause) bool {
	s.closed = s.closed || !s.yield(p)
	return !s.closed
}

// yieldIfDue pauses if Receive has used its time, and reports whether to go on.
func (s *session) yieldIfDue() bool {
	return !s.closed && (time.Now().Before(s.deadline) || s.pause(source.Pause{}))
}

// rest pauses until it is time for the next scan.
func (s *session) rest(empty bool) bool {
	for until := time.Now().Add(s.pace.scan); s.pause(source.Pause{Empty: empty}); {
		if time.Sleep(min(time.Until(until), source.PollInterval)); !time.Now().Before(until) {
			return true
		}
	}
	return false
}

// readerFunc is an io.Reader.
type readerFunc func(data []byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

// yielding wraps a reader so that a long read does not block Receive.
func (s *session) yielding(file io.Reader) io.Reader {
	return readerFunc(func(data []byte) (int, error) {
		if !s.yieldIfDue() {
			return 0, errClosed
		}
		return file.Read(data)
	})
}

// failed logs why a file cannot be read, once for each cause.
func (s *session) failed(e entry, err error) {
	if s.closed {
		return
	}
	if s.failures[e.path].cause != cause(err) {
		s.log.Error("cannot read a file; the others go on", zap.String("file", e.name), zap.String("cause", cause(err)))
	}
	f := failure{stamp: e.stamp, cause: cause(err)}
	if _, mayPass := errors.AsType[*os.PathError](err); mayPass {
		f.retryAt = time.Now().Add(s.pace.retry)
	}
	s.failures[e.path] = f
}

// failing reports whether a file has failed as it is now, and is not due for another try.
func (s *session) failing(e entry) bool {
	f, failed := s.failures[e.path]
	return failed && f.stamp == e.stamp && (f.retryAt.IsZero() || time.Now().Before(f.retryAt))
}

// keepOnly drops what is remembered of files that are gone.
func keepOnly[T any](byPath map[string]T, found []entry) {
	if len(byPath) == 0 {
		return
	}
	there := make(map[string]bool, len(found))
	for _, e := range found {
		there[e.path] = true
	}
	maps.DeleteFunc(byPath, func(path string, _ T) bool { return !there[path] })
}
