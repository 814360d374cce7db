package sinktest

import (
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/load"
	sinkdedupe "github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/replay"
)

var dedupeTests = tests{
	"of two gateways with one key and two amounts, one rejects": func(s *site) {
		a, b := s.start(dedupedSales), s.start(dedupedSales)
		var originals, changed []*load.Pending
		for txn := 1; txn <= 5; txn++ {
			originals = append(originals, a.fill(resent(txn, txn)))
			changed = append(changed, b.fill(repriced(resent(100+txn, txn))))
		}
		s.together(a.committer(originals...), b.committer(changed...))
		s.equal("ledger", a.status().Ledger, bucketer.Tally{Messages: 10, Loaded: 5, Rejected: 5, Rows: 5})
		for _, r := range a.storedRejects() {
			s.mentions(r.Reason, "no repeat", `"price"`)
		}
		a.expectSales(5)
	},

	"a new decimal column leaves resends repeats": func(s *site) {
		s.start(dedupedSales).load(sales(1, 2)...)
		g := s.start(strings.Replace(dedupedSales, "  price: decimal(12,2)\n", "  price: decimal(12,2)\n  tip: decimal(8,2)\n", 1))
		same, changed := resent(11, 1), repriced(resent(12, 2))
		same.rows[0] += "|0.50"
		changed.rows[0] += "|0.50"
		s.equal("tally", g.load(same, changed).Summary.Tally, bucketer.Tally{Messages: 2, Repeated: 1, Rejected: 1})
	},

	"a value of an earlier key is not taken for one of the new": func(s *site) {
		s.start(dedupedSales).send(sale("2|A", "7"))
		g := s.start(strings.Replace(dedupedSales, "key: [txn]", "key: [qty]", 1))
		g.load(numbered(11, sale("3|A", "2"))...)
		g.load(numbered(12, sale("4|A", "2"), sale("2|A", "7"))...)
		g.finish()
		s.expect("SELECT txn FROM {fact_sales}", "2", "3")
	},

	"only the keys of rejects outlive their window": func(s *site) {
		g := s.start(dedupedSales)
		g.load(refused(1), refused(2), refused(3))
		g.load(resent(11, 1), resent(12, 2), resent(14, 4))
		g.passTime(25 * time.Hour)
		g.load(numbered(15, sale("2|T0", "2"))...) // the key is used again
		g.passTime(25 * time.Hour)
		s.must(clean.Prune(s.ctx, g.feed, clean.Retention{Log: time.Hour}))
		s.equal("keys while the rejects are unread", g.keyCount(), 4)
		g.pruneKeys()
		s.equal("keys", g.keyCount(), 3)

		rejects := g.storedRejects()
		stillBad := message{receipt: rejects[0].Receipt(), reject: refused(1).reject}
		s.equal("tally", g.load(stillBad, mended(rejects[1], 2), mended(rejects[2], 3)).Summary.Tally,
			bucketer.Tally{Messages: 3, Loaded: 1, Rejected: 1, Repeated: 1, Rows: 1})
		g.passTime(25 * time.Hour)
		g.pruneKeys()
		s.equal("keys", g.keyCount(), 1)
		s.equal("tally", g.load(repriced(mended(g.storedRejects()[0], 1))).Summary.Tally, bucketer.Tally{Messages: 1, Rejected: 1})
		s.equal("tally", g.load(mended(g.storedRejects()[0], 1)).Summary.Tally, bucketer.Tally{Messages: 1, Repeated: 1})
		g.pruneKeys()
		s.equal("keys", g.keyCount(), 0)
		s.expect("SELECT COUNT(*) FROM ctrl_dedupe_pin", "0")
	},

	"after a reject's window, its key with another event time is another message": func(s *site) {
		g := s.start(dedupedSales)
		g.load(refused(1), refused(2))
		g.passTime(50 * time.Hour)
		g.load(resent(11, 1), numbered(12, sale("2|T0", "2"))[0])
		g.passTime(50 * time.Hour)
		g.pruneKeys()
		rejects := g.storedRejects()
		g.load(mended(rejects[0], 1), mended(rejects[1], 2))
		g.finish()
		s.expect("SELECT txn FROM {fact_sales}", "1", "2", "2")
	},

	"a replay brings back pruned keys, and spares them from the cleaner": func(s *site) {
		g, shelf := s.start(dedupedSales), new(shelf)
		first := shelf.load(g, sales(1, 2)...)
		second := shelf.load(g, resent(11, 1), repriced(resent(12, 2)), resent(13, 3))
		g.finish()
		g.passTime(25 * time.Hour)
		g.pruneKeys()
		s.equal("keys", g.keyCount(), 0)

		replayer := shelf.replayer(g)
		replayer.Keys.Archive = shelf.archived(g, first)
		done, err := replayer.Replay(s.ctx, replay.Request{Original: shelf.buckets[second].Original, Contents: g.fill(shelf.buckets[second].messages...).Bucket})
		s.must(err)
		s.equal("tally", done.Tally, bucketer.Tally{Messages: 3, Loaded: 1, Rejected: 1, Repeated: 1, Rows: 1})
		s.equal("unproven", done.Unproven, 0)
		g.expectSales(3)
		g.passTime(25 * time.Hour)
		g.pruneKeys()
		s.equal("keys", g.keyCount(), 3)
	},

	"a rebuild finds the copy of a reject that its archive only counts": func(s *site) {
		g, shelf := s.start(dedupedSales), new(shelf)
		first := shelf.load(g, refused(1), refused(2), resent(3, 3))
		second := shelf.load(g, resent(11, 1))
		shelf.buckets[first].messages, shelf.buckets[first].Rejects = sales(1, 3), nil
		shelf.buckets[second].EndedAt = shelf.buckets[second].EndedAt.Add(50 * time.Hour)
		g = shelf.rebuildOn(s, dedupedSales)
		shelf.replayInTurn(g, first, second)
		g.expectSales(3)
	},

	"a reject is no copy of itself": func(s *site) {
		g, shelf := s.start(dedupedSales), new(shelf)
		shelf.crash = true
		uncommitted := shelf.load(g, refused(1))
		shelf.crash = false
		redelivered := shelf.load(g, sales(1, 1)...)
		shelf.buckets[uncommitted].messages = sales(1, 1)
		g = shelf.rebuildOn(s, dedupedSales)
		shelf.replayInTurn(g, uncommitted, redelivered)
		g.expectSales(1)
	},

	"a replay renews only the keys that are new to its window": func(s *site) {
		g, shelf := s.start(dedupedSales), new(shelf)
		var ids []int64
		for n := 1; n <= 12; n++ {
			ids = append(ids, shelf.load(g, sales(n, n)...))
		}
		replayer := shelf.replayer(g)
		replayer.Keys.Archive = shelf.archived(g, ids...)
		start := shelf.buckets[ids[0]].EndedAt
		hours := func(i int) time.Time { return start.Add(time.Duration(3*i) * time.Hour) }
		for i := range ids {
			replayer.Keys.Archive[i].StartedAt = hours(i)
		}
		for i, id := range ids[:2] {
			g.exec("UPDATE ctrl_dedupe_bucket SET kept_until = NULL")
			b := shelf.buckets[id]
			b.EndedAt = hours(i)
			_, err := replayer.Replay(s.ctx, replay.Request{Original: b.Original, Contents: g.fill(b.messages...).Bucket})
			s.must(err)
		}
		// The bucket itself, the one before it, and the one that has entered the window.
		s.expect("SELECT COUNT(*) FROM ctrl_dedupe_bucket WHERE kept_until IS NOT NULL", "3")
	},
}

func (sh *shelf) archived(g *gateway, ids ...int64) (archive []sinkdedupe.ArchivedBucket) {
	for _, id := range ids {
		b := sh.buckets[id]
		read := func() (archiving.Original, *bucketer.Bucket, error) {
			return b.Original, g.fill(b.messages...).Bucket, nil
		}
		archive = append(archive, sinkdedupe.ArchivedBucket{ID: id, StartedAt: b.StartedAt, Read: read})
	}
	return archive
}

// replayInTurn replays all the buckets of an archive, as one command does.
func (sh *shelf) replayInTurn(g *gateway, ids ...int64) {
	g.Helper()
	replayer := sh.replayer(g)
	replayer.Keys.Archive = sh.archived(g, ids...)
	for _, b := range replayer.Keys.Archive {
		original, contents, err := b.Read()
		g.must(err)
		_, err = replayer.Replay(g.ctx, replay.Request{Original: original, Contents: contents})
		g.must(err)
	}
}

func repriced(m message) message {
	m.rows = []string{strings.Replace(m.rows[0], "|1.25", "|9.99", 1)}
	return m
}

// passTime makes all keys and rejects older.
func (g *gateway) passTime(d time.Duration) {
	g.Helper()
	for _, c := range [][2]string{
		{"ctrl_dedupe", "seen_at"}, {"ctrl_dedupe_past", "seen_at"}, {"ctrl_dedupe_bucket", "seen_at"}, {"ctrl_reject", "rejected_at"}, {"ctrl_reject", "first_rejected_at"},
	} {
		table, column := c[0], c[1]
		for _, text := range g.query("SELECT DISTINCT " + column + " FROM " + table + " WHERE " + column + " IS NOT NULL") {
			at, err := time.Parse(timeLayout, text)
			g.must(err)
			g.exec("UPDATE "+table+" SET "+column+" = ? WHERE "+column+" = ?", g.instant(at.Add(-d)), g.instant(at))
		}
	}
}

// pruneKeys reads the number in the payload of a message that refused made as its txn.
func (g *gateway) pruneKeys() {
	g.Helper()
	g.must(clean.Prune(g.ctx, g.feed, clean.Retention{Log: time.Hour, ReadRejects: func(layout *schema.Feed) func(reject.Reject) value.Row {
		return func(r reject.Reject) value.Row {
			txn, err := layout.Columns[0].Type.ParseText([]byte(strings.TrimPrefix(string(r.Payload), "payload ")))
			if err != nil {
				return nil
			}
			return append(value.Row{txn}, make(value.Row, len(layout.Columns)-1)...)
		}
	}}))
}

func (g *gateway) keyCount() int {
	g.Helper()
	return len(g.query("SELECT key_hash FROM ctrl_dedupe")) + len(g.query("SELECT key_hash FROM ctrl_dedupe_past"))
}
