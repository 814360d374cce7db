package replaying

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

const dedupedSales = rig.SalesFeed + "dedupe: {key: [txn], within: 24h}\n"

// ArchiveTests are the cases for the archive, and replays from it.
var ArchiveTests = rig.Tests{
	"old rows stay while their replacement fails":       failedReplacement,
	"old rows stay while their deliverer is paused":     pausedReplacement,
	"old rows are retracted while a replacement waits":  retractedBeforeReplacement,
	"old rows stay with a deliverer that is removed":    removedBeforeReplacement,
	"old rows are not doubled once their undo is gone":  undoRemovedBeforeReplacement,
	"old rows are there for a later priority's undo":    undoSeesTheOldFacts,
	"old rows are replaced in every view":               replacedInEveryView,
	"old rows are valid in a backup until replaced":     backupAroundReplacement,
	"old events go though the bucket has no row left":   noEventsLeft,
	"a partly published bucket goes on where it ceased": partlyPublished,
	"no bucket commits without the warehouse's archive": archivedWarehouse,
	"a warehouse that is behind its archive says so":    behindTheArchive,

	"a replay replaces a bucket, wherever it is in its life": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		dropped := shelf.Load(g, rig.Sales(1, 2)...)
		g.Finish()
		delivered := shelf.Load(g, rig.Sales(3, 4)...)
		g.Deliver()
		partly := shelf.Load(g, rig.Sales(5, 6)...)
		g.Drain("fact_sales")
		staged := shelf.Load(g, rig.Sales(7, 8)...)
		shelf.Reread("|1.25", "|2.00")
		for range 2 {
			for _, id := range []int64{dropped, delivered, partly, staged} {
				shelf.Replay(g, id)
			}
			g.Verify()
		}
		g.ExpectSales(8)
		s.Expect("SELECT till, takings FROM {till_hours}", "T0|8", "T1|8")
		s.Equal("ledger", g.Status().Ledger, bucketer.Tally{Messages: 8, Loaded: 8, Rows: 8})
	},

	"a retracted bucket comes back only when asked for": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		id := shelf.Load(g, rig.Sales(1, 2)...)
		g.Finish()
		g.Retract(id)
		_, err := shelf.TryReplay(g, id)
		s.FailsWith(err, replay.ErrRetracted)
		shelf.Replay(g, id, rig.Revive)
		g.ExpectSales(2)
		s.Equal("status", logged(g, id).Status, bucketlog.Deleted)
	},

	"one deliverer is filled, and the rejects stay as they are": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesColumns+rig.SalesFact), new(rig.Shelf)
		id := shelf.Load(g, rig.Sales(1, 1)[0], rig.Sales(2, 2)[0], rig.RefusedMessage(3))
		g.Finish()
		g = s.Start(rig.SalesFeed)
		shelf.Buckets[id].Messages[2] = rig.Sales(3, 3)[0]
		shelf.Replay(g, id, rig.OnlyTillHours)
		shelf.Replay(g, id, rig.OnlyTillHours)
		g.ExpectSales(2)
		s.Expect("SELECT message_no FROM ctrl_reject", "3")

		shelf.Buckets[id].Messages[0] = rig.RefusedMessage(1)
		_, err := shelf.TryReplay(g, id, rig.OnlyTillHours)
		s.Mentions(fmt.Sprint(err), "now rejects", "fact_sales")
		s.Must(clean.Sweep(s.Ctx, g.Feed, 0)) // takes back a partition that was made for it
		g.ExpectSales(2)
		s.Equal("status", logged(g, id).Status, bucketlog.Deleted)
	},

	"one deliverer takes no reject from those that had no row": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		id := shelf.Load(g, rig.RefusedMessage(1))
		g.Finish()
		shelf.Buckets[id].Messages = rig.Sales(1, 1)
		shelf.Replay(g, id, rig.OnlyTillHours)
		s.Expect("SELECT message_no FROM ctrl_reject", "1")
		shelf.Replay(g, id)
		g.ExpectSales(1)
	},

	"a bucket that the warehouse lacks is not given to one deliverer alone": func(s *rig.Site) {
		shelf := new(rig.Shelf)
		id := shelf.Load(s.Start(rig.SalesFeed), rig.Sales(1, 2)...)
		rebuilt := shelf.RebuildOn(s, rig.SalesFeed)
		_, err := shelf.TryReplay(rebuilt, id, rig.OnlyTillHours)
		s.Mentions(fmt.Sprint(err), "lacks it", "every deliverer")
		found, err := archiving.Find(s.Ctx, rebuilt.Feed, id, shelf.Buckets[id].StartedAt)
		s.Must(err)
		s.Equal("logged", found, bucketlog.Bucket{})
		shelf.Replay(rebuilt, id)
		rebuilt.ExpectSales(2)
	},

	"a mended reject stays with the bucket that mended it": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		first := shelf.Load(g, rig.RefusedMessage(1), rig.Sales(2, 2)[0], rig.RefusedMessage(3))
		second := shelf.Load(g, rig.Fixed(rig.StoredRejects(g)[0], 1))
		shelf.Buckets[first].Messages = rig.Sales(1, 3)
		for range 2 {
			s.Equal("elsewhere", shelf.Replay(g, first).Elsewhere, 1)
			shelf.Replay(g, second)
			g.ExpectSales(3)
			s.Equal("ledger", g.Status().Ledger, bucketer.Tally{Messages: 3, Loaded: 3, Rows: 3})
		}
		for _, transfers := range []reject.Transfers{{1: second}, nil} {
			rebuilt := shelf.RebuildOn(s, rig.SalesFeed)
			shelf.Replay(rebuilt, first, func(r *replay.Request) { r.Transfers = transfers })
			shelf.Replay(rebuilt, second)
			shelf.Replay(rebuilt, first)
			shelf.Replay(rebuilt, second)
			rebuilt.ExpectSales(3)
		}
	},

	"repeats stay out, and no message repeats itself": func(s *rig.Site) {
		g, shelf := s.Start(dedupedSales), new(rig.Shelf)
		first := shelf.Load(g, rig.Sales(1, 1)[0], rig.RefusedMessage(2))
		second := shelf.Load(g, resent(3, 1), resent(4, 2))
		shelf.Buckets[first].Messages[1] = rig.Sales(2, 2)[0] // the producer has sent it again meanwhile
		for range 2 {
			shelf.Replay(g, first)
			shelf.Replay(g, second)
			g.ExpectSales(2)
			s.Equal("ledger", g.Status().Ledger, bucketer.Tally{Messages: 4, Loaded: 2, Repeated: 2, Rows: 2})
		}
		rebuilt := shelf.RebuildOn(s, dedupedSales)
		shelf.Replay(rebuilt, first)
		shelf.Replay(rebuilt, second)
		rebuilt.Load(resent(5, 1))
		rebuilt.ExpectSales(2)
	},

	"a rebuild brings back ids and receipts, and doubles no bucket that never committed": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		shelf.Load(g, rig.Sales(1, 2)...)
		shelf.Crash = true
		lost := shelf.Load(g, rig.Sales(3, 5)...)
		shelf.Crash = false
		again := shelf.Load(g, rig.Sales(4, 6)...)
		last := shelf.Load(g, rig.Sales(3, 3)...)
		fate := func(g *rig.Gateway, id int64) archiving.Fate {
			fate, err := archiving.FateOf(s.Ctx, g.Feed, id, shelf.Buckets[id].StartedAt)
			s.Must(err)
			return fate
		}
		s.Equal("fates", []archiving.Fate{fate(g, lost), fate(g, again)}, []archiving.Fate{archiving.Undecided, archiving.Committed})
		s.Must(clean.Sweep(s.Ctx, g.Feed, 0))
		s.Equal("fate once swept", fate(g, lost), archiving.Uncommitted)

		rebuilt := shelf.RebuildOn(s, rig.SalesFeed)
		s.Equal("fate in a new warehouse", fate(rebuilt, lost), archiving.Unknown)
		if early := rebuilt.Load(rig.Sales(6, 7)...); early.ID <= last {
			s.Fatalf("a new bucket has id %d, and the archive has up to %d", early.ID, last)
		}
		for range 2 {
			for id := int64(1); id <= last; id++ {
				shelf.Replay(rebuilt, id)
			}
		}
		s.Equal("redelivered", rebuilt.Load(rig.Sales(1, 8)...).Summary.Redelivered, int64(7))
		rebuilt.ExpectSales(8)
		s.Equal("started at", logged(rebuilt, again).StartedAt, logged(g, again).StartedAt)
	},

	"a rebuild leaves out digests that were loaded anew, and rows that were retracted": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		messages := rig.Hashed(1, 3)
		good, bad := shelf.Load(g, messages[:2]...), shelf.Load(g, messages[2])
		rebuilt := shelf.RebuildOn(s, rig.SalesFeed)
		s.Must(rebuilt.Ledger.Confirm(s.Ctx, rebuilt.Load(messages[1])))
		shelf.Resent.Add(messages[1].Receipt)
		shelf.Replay(rebuilt, good)
		shelf.Replay(rebuilt, bad, func(r *replay.Request) { r.Retracted = true })
		s.Equal("redelivered", rebuilt.Load(messages[0], messages[2]).Summary.Redelivered, int64(2))
		rebuilt.ExpectSales(2)
		s.Equal("status", logged(rebuilt, bad).Status, bucketlog.Retracted)
	},

	"a rebuild keeps only its latest digests for good": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		const buckets = replay.DigestReach + 2
		_, err := archiving.Inherit(s.Ctx, g.Feed, buckets, buckets)
		s.Must(err)
		replayer := new(rig.Shelf).Replayer(g)
		for i, m := range rig.Hashed(1, buckets) {
			original := archiving.Original{Bucket: bucketlog.Bucket{ID: int64(i + 1), StartedAt: g.Store.Now(), EndedAt: g.Store.Now()}}
			_, err := replayer.Replay(s.Ctx, replay.Request{Original: original, Contents: g.Fill(m).Bucket})
			s.Must(err)
		}
		s.Expect("SELECT commit_no FROM ctrl_receipt WHERE confirmed_at IS NOT NULL", "1", "2")
	},

	"a delivery that a replay overtakes does not count": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesColumns+"deliver: {out: {kind: export, path: out, format: csv, columns: [price]}}"), new(rig.Shelf)
		id := shelf.Load(g, rig.Sales(1, 2)...)
		sent := 0
		g.Deliverer("out").Output = rig.OutputFunc(func(*outbound.Batch) error {
			if sent++; sent == 1 {
				shelf.Replay(g, id)
			}
			return nil
		})
		g.Finish()
		s.Equal("times sent", sent, 2)
	},

	"another warehouse's bucket of the same id is refused": func(s *rig.Site) {
		shelf := new(rig.Shelf)
		id := shelf.Load(s.Start(rig.SalesFeed), rig.Sales(3, 4)...)
		other := rig.NewSite(s.T, s.Harness).Start(rig.SalesFeed)
		other.Load(rig.Sales(1, 2)...)
		_, err := shelf.TryReplay(other, id)
		s.Mentions(fmt.Sprint(err), "another bucket")
		other.ExpectSales(2)
	},

	"replays beside deliveries and each other": func(s *rig.Site) {
		g, shelf := s.Start(rig.SalesFeed), new(rig.Shelf)
		ids := []int64{shelf.Load(g, rig.Sales(1, 2)...), shelf.Load(g, rig.Sales(3, 4)...)}
		replays := func(operator *rig.Gateway) func() error {
			return func() error {
				for _, id := range slices.Repeat(ids, 3) {
					if _, err := shelf.TryReplay(operator, id); err != nil {
						return err
					}
				}
				return nil
			}
		}
		s.Together(replays(s.Start(rig.SalesFeed)), replays(s.Start(rig.SalesFeed)), deliverBeside(g, "fact_sales"), deliverBeside(g, "till_hours"))
		g.ExpectSales(4)
	},
}

// resent is a producer's second copy of a sale, at a later place in the stream.
func resent(seq, txn int) rig.Message {
	return rig.Message{Receipt: rig.Receipt(seq), Rows: rig.Sales(txn, txn)[0].Rows}
}
