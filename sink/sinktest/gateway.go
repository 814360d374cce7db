package sinktest

import (
	"context"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/status/verify"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// stream is the scope of the tests' receipts.
const stream = "stream-1"

// gateway does by hand what one process does for one feed.
type gateway struct {
	*site
	store *sink.Store
	feed  *control.Feed
	// deliverers are those of deliverersOf. They are kept, since a test gives them outlets and limits.
	deliverers   []*deliver.Deliverer
	deliverersOf *control.Feed
	ledger       *load.Ledger
}

func (s *site) open() *sink.Store {
	s.Helper()
	store, err := sink.Open([]sink.Database{s.harness.Database}, s.url, sink.ReadWrite, feedtest.Parser)
	s.must(err)
	s.Cleanup(func() { _ = store.Close() })
	return store
}

// parse reads a feed file that has no source.
func (s *site) parse(file string) *schema.Feed {
	s.Helper()
	source := "{nats: {stream: S, subject: s}}\nformat: json"
	if strings.Contains(file, string(schema.MetaOperation)) { // which only a captured table has
		source = `{table: {url: "sqlite:unused.db", name: unused}}`
	}
	feed, err := feedtest.Parser.Parse("feed.yaml", []byte(file+"\nsource: "+source+"\n"))
	s.must(err)
	return feed
}

// start runs a feed file in a store of its own.
func (s *site) start(file string) *gateway {
	s.Helper()
	g := &gateway{site: s, store: s.open()}
	s.must(migrate.Prepare(s.ctx, g.store))
	var err error
	g.feed, err = migrate.Register(s.ctx, g.store, s.parse(file))
	s.must(err)
	g.ledger, err = load.OpenLedger(s.ctx, g.feed)
	s.must(err)
	return g
}

// message is rows as text, or else a reject.
type message struct {
	receipt bucketer.Receipt
	rows    []string
	noLines bool
	reject  bucketer.Reject
}

// receipt is a place in the stream. Later messages have later stamps.
func receipt(seq int) bucketer.Receipt {
	return bucketer.Receipt{Scope: stream, Seq: uint64(seq), Stamp: int64(1000 + seq)}
}

// numbered makes a message of each row, from a place in the stream on.
func numbered(first int, rows ...string) []message {
	messages := make([]message, len(rows))
	for i, row := range rows {
		messages[i] = message{receipt: receipt(first + i), rows: []string{row}}
	}
	return messages
}

// fill begins a load and gives its bucket messages, whatever the ledger knows of them.
func (g *gateway) fill(messages ...message) *load.Pending {
	g.Helper()
	bucket := bucketer.New(g.feed.Feed, schema.Limits{Size: 20_000, MaxAge: time.Minute, MaxBytes: 64 << 20})
	load := g.ledger.Begin(bucket)
	converters := make([]convert.Converter, len(g.feed.Columns))
	for i := range converters {
		converters[i] = convert.New(g.feed.Feed, i)
	}
	for _, m := range messages {
		if len(m.rows) == 0 {
			bucket.AddReject(m.receipt, m.reject)
			continue
		}
		rows := make([]value.Row, len(m.rows))
		for i, text := range m.rows {
			rows[i] = g.convert(converters, text)
		}
		bucket.AddRows(m.receipt, 0, rows, m.noLines)
	}
	bucket.OpenedAt, bucket.Reason = time.Now(), bucketer.ByDrain
	return load
}

func (g *gateway) convert(converters []convert.Converter, text string) value.Row {
	cells := strings.Split(text, "|")
	if len(cells) != len(converters) {
		g.Fatalf("%q has %d values for %d columns", text, len(cells), len(converters))
	}
	row := make(value.Row, len(cells))
	for i, cell := range cells {
		if cell == null {
			continue
		}
		var err error
		if row[i], err = converters[i].Convert([]byte(cell)); err != nil {
			g.Fatalf("%s: %q %v", g.feed.Columns[i].Name, cell, err)
		}
	}
	return row
}

func (g *gateway) reserve(messages ...message) *load.Pending {
	g.Helper()
	load := g.fill(messages...)
	g.must(g.ledger.Reserve(g.ctx, load))
	return load
}

func (g *gateway) commit(load *load.Pending) *load.Pending {
	g.Helper()
	g.must(g.ledger.Commit(g.ctx, load, nil))
	return load
}

func (g *gateway) load(messages ...message) *load.Pending {
	g.Helper()
	return g.commit(g.reserve(messages...))
}

// send loads one bucket, with a new message for each row.
func (g *gateway) send(rows ...string) *load.Pending {
	g.Helper()
	return g.load(numbered(int(g.status().Ledger.Messages)+1, rows...)...)
}

func (g *gateway) deliverer(name string) *deliver.Deliverer {
	g.Helper()
	if g.deliverersOf != g.feed {
		g.deliverers, g.deliverersOf = deliver.All(g.feed), g.feed
	}
	for _, d := range g.deliverers {
		if d.Name == name {
			return d
		}
	}
	g.Fatalf("no deliverer is named %s", name)
	return nil
}

func (g *gateway) outletOf(d *schema.Deliverer) outbound.Output { return g.deliverer(d.Name).Output }

// drain delivers all that is ready for one deliverer, none of which may fail, and lists the buckets.
func (g *gateway) drain(name string) (buckets []int64) {
	g.Helper()
	for {
		delivery, found, err := g.deliverer(name).DeliverNext(g.ctx)
		g.must(err)
		g.must(delivery.Failure)
		if !found {
			return buckets
		}
		buckets = append(buckets, delivery.Bucket)
	}
}

// deliver drains every deliverer.
func (g *gateway) deliver() {
	g.Helper()
	for progress := true; progress; {
		progress = false
		for _, d := range g.feed.Deliverers {
			progress = len(g.drain(d.Name)) > 0 || progress
		}
	}
}

// clean runs the cleaner until just the partitions of some buckets are left. A database may drop in the background.
func (g *gateway) clean(left ...int64) {
	g.Helper()
	g.eventually("the cleaner", func() bool {
		return !g.cleanOnce(0).More && len(g.partitions(g.feed.Name)) <= len(left)
	})
	g.equal("buckets still staged", g.partitions(g.feed.Name), left)
}

func (g *gateway) cleanOnce(retain time.Duration) clean.Result {
	g.Helper()
	cleaning, err := clean.Drop(g.ctx, g.feed, retain)
	g.must(err)
	return cleaning
}

// forgetLog prunes until no bucket is left in the log.
func (g *gateway) forgetLog() {
	g.Helper()
	g.eventually("the log to be pruned", func() bool {
		g.must(clean.Prune(g.ctx, g.feed, clean.Retention{}))
		return len(g.query("SELECT bucket_id FROM ctrl_bucket WHERE message_count > 0")) == 0
	})
}

func (g *gateway) status() status.Summary {
	g.Helper()
	status, err := status.Read(g.ctx, g.store, g.feed.Name)
	g.must(err)
	return status
}

func (g *gateway) mismatches() []string {
	g.Helper()
	v, err := verify.Feed(g.ctx, g.store, g.feed.Name)
	g.must(err)
	return v.Mismatches
}

func (g *gateway) verify() {
	g.Helper()
	g.equal("mismatches", g.mismatches(), []string{})
}

// finish delivers, cleans and verifies.
func (g *gateway) finish() {
	g.Helper()
	g.deliver()
	g.verify()
	g.clean()
	g.verify()
}

// after returns a gate that opens when a channel is closed.
func after(done <-chan struct{}) load.Gate {
	return func(ctx context.Context) error {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
