package replaying

import (
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// DedupeTests are the cases for dedupe.
var DedupeTests = rig.Tests{
	"of two gateways with one key and two amounts, one rejects": func(s *rig.Site) {
		a, b := s.Start(dedupedSales), s.Start(dedupedSales)
		var originals, changed []*load.Pending
		for txn := 1; txn <= 5; txn++ {
			originals = append(originals, a.Fill(resent(txn, txn)))
			changed = append(changed, b.Fill(repriced(resent(100+txn, txn))))
		}
		s.Together(rig.Committer(a, originals...), rig.Committer(b, changed...))
		s.Equal("ledger", a.Status().Ledger, bucketer.Tally{Messages: 10, Loaded: 5, Rejected: 5, Rows: 5})
		for _, r := range rig.StoredRejects(a) {
			s.Mentions(r.Reason, "no repeat", `"price"`)
		}
		a.ExpectSales(5)
	},

	"a new decimal column leaves resends repeats": func(s *rig.Site) {
		s.Start(dedupedSales).Load(rig.Sales(1, 2)...)
		g := s.Start(strings.Replace(dedupedSales, "  price: decimal(12,2)\n", "  price: decimal(12,2)\n  tip: decimal(8,2)\n", 1))
		same, changed := resent(11, 1), repriced(resent(12, 2))
		same.Rows[0] += "|0.50"
		changed.Rows[0] += "|0.50"
		s.Equal("tally", g.Load(same, changed).Summary.Tally, bucketer.Tally{Messages: 2, Repeated: 1, Rejected: 1})
	},

	"a value of an earlier key is not taken for one of the new": func(s *rig.Site) {
		s.Start(dedupedSales).Send(rig.Sale("2|A", "7"))
		g := s.Start(strings.Replace(dedupedSales, "key: [txn]", "key: [qty]", 1))
		g.Load(rig.Numbered(11, rig.Sale("3|A", "2"))...)
		g.Load(rig.Numbered(12, rig.Sale("4|A", "2"), rig.Sale("2|A", "7"))...)
		g.Finish()
		s.Expect("SELECT txn FROM {fact_sales}", "2", "3")
	},

	"only the keys of rejects outlive their window": func(s *rig.Site) {
		g := s.Start(dedupedSales)
		g.Load(rig.RefusedMessage(1), rig.RefusedMessage(2), rig.RefusedMessage(3))
		g.Load(resent(11, 1), resent(12, 2), resent(14, 4))
		passTime(g, 25*time.Hour)
		g.Load(rig.Numbered(15, rig.Sale("2|T0", "2"))...) // the key is used again
		passTime(g, 25*time.Hour)
		s.Must(clean.Prune(s.Ctx, g.Feed, clean.Retention{Log: time.Hour}))
		s.Equal("keys while the rejects are unread", keyCount(g), 4)
		pruneKeys(g)
		s.Equal("keys", keyCount(g), 3)

		rejects := rig.StoredRejects(g)
		stillBad := rig.Message{Receipt: rejects[0].Receipt(), Reject: rig.RefusedMessage(1).Reject}
		s.Equal("tally", g.Load(stillBad, rig.Fixed(rejects[1], 2), rig.Fixed(rejects[2], 3)).Summary.Tally,
			bucketer.Tally{Messages: 3, Loaded: 1, Rejected: 1, Repeated: 1, Rows: 1})
		passTime(g, 25*time.Hour)
		pruneKeys(g)
		s.Equal("keys", keyCount(g), 1)
		s.Equal("tally", g.Load(repriced(rig.Fixed(rig.StoredRejects(g)[0], 1))).Summary.Tally, bucketer.Tally{Messages: 1, Rejected: 1})
		s.Equal("tally", g.Load(rig.Fixed(rig.StoredRejects(g)[0], 1)).Summary.Tally, bucketer.Tally{Messages: 1, Repeated: 1})
		pruneKeys(g)
		s.Equal("keys", keyCount(g), 0)
		s.Expect("SELECT COUNT(*) FROM ctrl_dedupe_pin", "0")
	},

	"after a reject's window, its key with another event time is another message": func(s *rig.Site) {
		g := s.Start(dedupedSales)
		g.Load(rig.RefusedMessage(1), rig.RefusedMessage(2))
		passTime(g, 50*time.Hour)
		g.Load(resent(11, 1), rig.Numbered(12, rig.Sale("2|T0", "2"))[0])
		passTime(g, 50*time.Hour)
		pruneKeys(g)
		rejects := rig.StoredRejects(g)
		g.Load(rig.Fixed(rejects[0], 1), rig.Fixed(rejects[1], 2))
		g.Finish()
		s.Expect("SELECT txn FROM {fact_sales}", "1", "2", "2")
	},

	"a replay brings back pruned keys, and spares them from the cleaner": func(s *rig.Site) {
		g, shelf := s.Start(dedupedSales), new(rig.Shelf)
		first := shelf.Load(g, rig.Sales(1, 2)...)
		second := shelf.Load(g, resent(11, 1), repriced(resent(12, 2)), resent(13, 3))
		g.Finish()
		passTime(g, 25*time.Hour)
		pruneKeys(g)
		s.Equal("keys", keyCount(g), 0)

		replayer := shelf.Replayer(g)
		replayer.Keys.Archive = shelf.Archived(g, first)
		done, err := replayer.Replay(s.Ctx, replay.Request{Original: shelf.Buckets[second].Original, Contents: g.Fill(shelf.Buckets[second].Messages...).Bucket})
		s.Must(err)
		s.Equal("tally", done.Tally, bucketer.Tally{Messages: 3, Loaded: 1, Rejected: 1, Repeated: 1, Rows: 1})
		s.Equal("unproven", done.Unproven, 0)
		g.ExpectSales(3)
		passTime(g, 25*time.Hour)
		pruneKeys(g)
		s.Equal("keys", keyCount(g), 3)
	},

	"a rebuild finds the copy of a reject that its archive only counts": func(s *rig.Site) {
		g, shelf := s.Start(dedupedSales), new(rig.Shelf)
		first := shelf.Load(g, rig.RefusedMessage(1), rig.RefusedMessage(2), resent(3, 3))
		second := shelf.Load(g, resent(11, 1))
		shelf.Buckets[first].Messages, shelf.Buckets[first].Rejects = rig.Sales(1, 3), nil
		shelf.Buckets[second].EndedAt = shelf.Buckets[second].EndedAt.Add(50 * time.Hour)
		g = shelf.RebuildOn(s, dedupedSales)
		shelf.ReplayInTurn(g, first, second)
		g.ExpectSales(3)
	},

	"a reject is no copy of itself": func(s *rig.Site) {
		g, shelf := s.Start(dedupedSales), new(rig.Shelf)
		shelf.Crash = true
		uncommitted := shelf.Load(g, rig.RefusedMessage(1))
		shelf.Crash = false
		redelivered := shelf.Load(g, rig.Sales(1, 1)...)
		shelf.Buckets[uncommitted].Messages = rig.Sales(1, 1)
		g = shelf.RebuildOn(s, dedupedSales)
		shelf.ReplayInTurn(g, uncommitted, redelivered)
		g.ExpectSales(1)
	},

	"a replay renews only the keys that are new to its window": func(s *rig.Site) {
		g, shelf := s.Start(dedupedSales), new(rig.Shelf)
		var ids []int64
		for n := 1; n <= 12; n++ {
			ids = append(ids, shelf.Load(g, rig.Sales(n, n)...))
		}
		replayer := shelf.Replayer(g)
		replayer.Keys.Archive = shelf.Archived(g, ids...)
		start := shelf.Buckets[ids[0]].EndedAt
		hours := func(i int) time.Time { return start.Add(time.Duration(3*i) * time.Hour) }
		for i := range ids {
			replayer.Keys.Archive[i].StartedAt = hours(i)
		}
		for i, id := range ids[:2] {
			g.Exec("UPDATE ctrl_dedupe_bucket SET kept_until = NULL")
			b := shelf.Buckets[id]
			b.EndedAt = hours(i)
			_, err := replayer.Replay(s.Ctx, replay.Request{Original: b.Original, Contents: g.Fill(b.Messages...).Bucket})
			s.Must(err)
		}
		// The bucket itself, the one before it, and the one that has entered the window.
		s.Expect("SELECT COUNT(*) FROM ctrl_dedupe_bucket WHERE kept_until IS NOT NULL", "3")
	},
}

func repriced(m rig.Message) rig.Message {
	m.Rows = []string{strings.Replace(m.Rows[0], "|1.25", "|9.99", 1)}
	return m
}

// passTime makes all keys and rejects older.
func passTime(g *rig.Gateway, d time.Duration) {
	g.Helper()
	for _, c := range [][2]string{
		{"ctrl_dedupe", "seen_at"}, {"ctrl_dedupe_past", "seen_at"}, {"ctrl_dedupe_bucket", "seen_at"}, {"ctrl_reject", "rejected_at"}, {"ctrl_reject", "first_rejected_at"},
	} {
		table, column := c[0], c[1]
		for _, text := range g.Query("SELECT DISTINCT " + column + " FROM " + table + " WHERE " + column + " IS NOT NULL") {
			at, err := time.Parse(rig.TimeLayout, text)
			g.Must(err)
			g.Exec("UPDATE "+table+" SET "+column+" = ? WHERE "+column+" = ?", g.Instant(at.Add(-d)), g.Instant(at))
		}
	}
}

// pruneKeys prunes, taking the number in a reject's payload as its txn.
func pruneKeys(g *rig.Gateway) {
	g.Helper()
	g.Must(clean.Prune(g.Ctx, g.Feed, clean.Retention{Log: time.Hour, ReadRejects: func(layout *schema.Feed) func(reject.Reject) value.Row {
		return func(r reject.Reject) value.Row {
			txn, err := layout.Columns[0].Type.ParseText([]byte(strings.TrimPrefix(string(r.Payload), "payload ")))
			if err != nil {
				return nil
			}
			return append(value.Row{txn}, make(value.Row, len(layout.Columns)-1)...)
		}
	}}))
}

func keyCount(g *rig.Gateway) int {
	g.Helper()
	return len(g.Query("SELECT key_hash FROM ctrl_dedupe")) + len(g.Query("SELECT key_hash FROM ctrl_dedupe_past"))
}
