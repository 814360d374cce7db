package replayer

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/recovery/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sqlite"
	"github.com/bucketgate/bucketgate/sink/status/verify"
)

const countsFeed = `
name: counts
source: {mq: {queue: COUNTS}}
columns: {n: int}
deliver: {fact_count: {kind: fact, columns: [n]}}`

// warehouse is an empty database beside an archive, and a gateway whose messages have digests for receipts.
type warehouse struct {
	*testing.T
	dir     string
	archive *archive.Archive
	store   *sink.Store
	feed    *control.Feed
}

func newWarehouse(t *testing.T, dir string) *warehouse {
	t.Helper()
	w := &warehouse{T: t, dir: dir}
	file, err := builtin.Parser.Parse("counts.yaml", []byte(countsFeed))
	w.must(err)
	w.store, err = sink.Open([]sink.Database{sqlite.Database}, "sqlite:"+filepath.Join(t.TempDir(), "warehouse.db"), sink.ReadWrite, builtin.Parser)
	w.must(err)
	t.Cleanup(func() { _ = w.store.Close() })
	w.must(migrate.Prepare(t.Context(), w.store))
	w.feed, err = migrate.Register(t.Context(), w.store, file)
	w.must(err)
	w.archive = archive.New(dir, file.Name)
	w.must(w.archive.Join(t.Context(), w.feed))
	return w
}

func (w *warehouse) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// load archives, commits and acknowledges a bucket of one message.
func (w *warehouse) load(n int) {
	w.Helper()
	ctx, feed := w.Context(), w.feed.Feed
	ledger, err := load.OpenLedger(ctx, w.feed)
	w.must(err)
	load, journal := ledger.Begin(bucketer.New(feed, schema.Limits{})), w.archive.NewJournal(feed)
	m := &source.Message{Receipt: bucketer.Receipt{Digest: bucketer.Digest{byte(n)}}, Payload: []byte(`{"n":` + strconv.Itoa(n) + "}")}
	m.Body = m.Payload
	decoded, err := format.New(feed).Decode(m)
	w.must(err)
	journal.Add(m)
	load.Bucket.AddRows(m.Receipt, len(m.Payload), decoded.Rows, decoded.NoLines)
	load.Archive = journal
	w.must(ledger.Reserve(ctx, load))
	w.must(ledger.Commit(ctx, load, nil))
	w.must(ledger.Confirm(ctx, load))
}

func deliverAll(ctx context.Context, feed *control.Feed) (err error) {
	for found := true; found && err == nil; {
		_, found, err = deliver.All(feed)[0].DeliverNext(ctx)
	}
	if err == nil {
		_, err = clean.Drop(ctx, feed, 0)
	}
	return err
}

func (w *warehouse) replay(s Selection, progress func(done int)) Result {
	w.Helper()
	r := Replayer{Selection: s, Store: w.store, Dir: w.dir, Loops: Loops{Deliver: deliverAll, Drain: deliverAll}, Progress: func(done, _ int) { progress(done) }}
	result, err := r.Run(w.Context(), []*control.Feed{w.feed})
	w.must(err)
	return result
}

// The lost warehouse had not acknowledged its last message, so the queue sends that to the new one too.
func TestRebuildLeavesOutWhatTheQueueResent(t *testing.T) {
	for name, c := range map[string]struct{ buckets, resentAfter int }{
		"before the rebuild":    {2, 0},
		"early in a long one":   {replay.DigestReach + 4, 1},
		"just before its place": {3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lost := newWarehouse(t, t.TempDir())
			for n := range c.buckets {
				lost.load(n + 1)
			}
			w := newWarehouse(t, lost.dir)
			resend := func(replayed int) {
				if replayed == c.resentAfter {
					w.load(c.buckets)
				}
			}
			resend(0)
			result := w.replay(Selection{Missing: true}, resend)
			found, err := verify.Feed(t.Context(), w.store, "counts")
			w.must(err)
			if found.Ledger.Rows != int64(c.buckets) || len(found.Mismatches)+len(result.Problems) > 0 {
				t.Errorf("%d messages gave %+v, with the problems %q", c.buckets, found, result.Problems)
			}
		})
	}
}

func TestBucketsOlderThanTheLogAreNamedOnce(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t, t.TempDir())
	w.load(1)
	w.load(2)
	w.must(deliverAll(t.Context(), w.feed))
	for forgotten := int64(0); forgotten < 2; {
		w.must(clean.Prune(t.Context(), w.feed, clean.Retention{}))
		var err error
		forgotten, err = w.feed.PrunedTo(t.Context(), w.feed.Store.Read)
		w.must(err)
	}
	w.load(3)
	for _, s := range []Selection{{}, {Missing: true, Deliverer: "fact_count"}} {
		problems := w.replay(s, func(int) {}).Problems
		if len(problems) != 1 || !strings.Contains(problems[0], "buckets 1-2 of feed counts") {
			t.Errorf("%+v: the problems are %q", s, problems)
		}
	}
	if problems := w.replay(Selection{Missing: true}, func(int) {}).Problems; len(problems) > 0 {
		t.Errorf("the warehouse lacks no bucket, but the problems are %q", problems)
	}
}
