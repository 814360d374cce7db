package sinktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

const dedupedSales = salesFeed + "dedupe: {key: [txn], within: 24h}\n"

var archiveTests = tests{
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

	"a replay replaces a bucket, wherever it is in its life": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		dropped := shelf.load(g, sales(1, 2)...)
		g.finish()
		delivered := shelf.load(g, sales(3, 4)...)
		g.deliver()
		partly := shelf.load(g, sales(5, 6)...)
		g.drain("fact_sales")
		staged := shelf.load(g, sales(7, 8)...)
		shelf.reread("|1.25", "|2.00")
		for range 2 {
			for _, id := range []int64{dropped, delivered, partly, staged} {
				shelf.replay(g, id)
			}
			g.verify()
		}
		g.expectSales(8)
		s.expect("SELECT till, takings FROM {till_hours}", "T0|8", "T1|8")
		s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 8, Loaded: 8, Rows: 8})
	},

	"a retracted bucket comes back only when asked for": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		id := shelf.load(g, sales(1, 2)...)
		g.finish()
		g.retract(id)
		_, err := shelf.tryReplay(g, id)
		s.failsWith(err, replay.ErrRetracted)
		shelf.replay(g, id, revive)
		g.expectSales(2)
		s.equal("status", g.logged(id).Status, bucketlog.Deleted)
	},

	"one deliverer is filled, and the rejects stay as they are": func(s *site) {
		g, shelf := s.start(salesColumns+salesFact), new(shelf)
		id := shelf.load(g, sales(1, 1)[0], sales(2, 2)[0], refused(3))
		g.finish()
		g = s.start(salesFeed)
		shelf.buckets[id].messages[2] = sales(3, 3)[0]
		shelf.replay(g, id, onlyTillHours)
		shelf.replay(g, id, onlyTillHours)
		g.expectSales(2)
		s.expect("SELECT message_no FROM ctrl_reject", "3")

		shelf.buckets[id].messages[0] = refused(1)
		_, err := shelf.tryReplay(g, id, onlyTillHours)
		s.mentions(fmt.Sprint(err), "now rejects", "fact_sales")
		s.must(clean.Sweep(s.ctx, g.feed, 0)) // takes back a partition that was made for it
		g.expectSales(2)
		s.equal("status", g.logged(id).Status, bucketlog.Deleted)
	},

	"one deliverer takes no reject from those that had no row": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		id := shelf.load(g, refused(1))
		g.finish()
		shelf.buckets[id].messages = sales(1, 1)
		shelf.replay(g, id, onlyTillHours)
		s.expect("SELECT message_no FROM ctrl_reject", "1")
		shelf.replay(g, id)
		g.expectSales(1)
	},

	"a bucket that the warehouse lacks is not given to one deliverer alone": func(s *site) {
		shelf := new(shelf)
		id := shelf.load(s.start(salesFeed), sales(1, 2)...)
		rebuilt := shelf.rebuildOn(s, salesFeed)
		_, err := shelf.tryReplay(rebuilt, id, onlyTillHours)
		s.mentions(fmt.Sprint(err), "lacks it", "every deliverer")
		found, err := archiving.Find(s.ctx, rebuilt.feed, id, shelf.buckets[id].StartedAt)
		s.must(err)
		s.equal("logged", found, bucketlog.Bucket{})
		shelf.replay(rebuilt, id)
		rebuilt.expectSales(2)
	},

	"a mended reject stays with the bucket that mended it": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		first := shelf.load(g, refused(1), sales(2, 2)[0], refused(3))
		second := shelf.load(g, mended(g.storedRejects()[0], 1))
		shelf.buckets[first].messages = sales(1, 3)
		for range 2 {
			s.equal("elsewhere", shelf.replay(g, first).Elsewhere, 1)
			shelf.replay(g, second)
			g.expectSales(3)
			s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 3, Loaded: 3, Rows: 3})
		}
		for _, transfers := range []reject.Transfers{{1: second}, nil} {
			rebuilt := shelf.rebuildOn(s, salesFeed)
			shelf.replay(rebuilt, first, func(r *replay.Request) { r.Transfers = transfers })
			shelf.replay(rebuilt, second)
			shelf.replay(rebuilt, first)
			shelf.replay(rebuilt, second)
			rebuilt.expectSales(3)
		}
	},

	"repeats stay out, and no message repeats itself": func(s *site) {
		g, shelf := s.start(dedupedSales), new(shelf)
		first := shelf.load(g, sales(1, 1)[0], refused(2))
		second := shelf.load(g, resent(3, 1), resent(4, 2))
		shelf.buckets[first].messages[1] = sales(2, 2)[0] // the producer has sent it again meanwhile
		for range 2 {
			shelf.replay(g, first)
			shelf.replay(g, second)
			g.expectSales(2)
			s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 4, Loaded: 2, Repeated: 2, Rows: 2})
		}
		rebuilt := shelf.rebuildOn(s, dedupedSales)
		shelf.replay(rebuilt, first)
		shelf.replay(rebuilt, second)
		rebuilt.load(resent(5, 1))
		rebuilt.expectSales(2)
	},

	"a rebuild brings back ids and receipts, and doubles no bucket that never committed": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		shelf.load(g, sales(1, 2)...)
		shelf.crash = true
		lost := shelf.load(g, sales(3, 5)...)
		shelf.crash = false
		again := shelf.load(g, sales(4, 6)...)
		last := shelf.load(g, sales(3, 3)...)
		fate := func(g *gateway, id int64) archiving.Fate {
			fate, err := archiving.FateOf(s.ctx, g.feed, id, shelf.buckets[id].StartedAt)
			s.must(err)
			return fate
		}
		s.equal("fates", []archiving.Fate{fate(g, lost), fate(g, again)}, []archiving.Fate{archiving.Undecided, archiving.Committed})
		s.must(clean.Sweep(s.ctx, g.feed, 0))
		s.equal("fate once swept", fate(g, lost), archiving.Uncommitted)

		rebuilt := shelf.rebuildOn(s, salesFeed)
		s.equal("fate in a new warehouse", fate(rebuilt, lost), archiving.Unknown)
		if early := rebuilt.load(sales(6, 7)...); early.ID <= last {
			s.Fatalf("a new bucket has id %d, and the archive has up to %d", early.ID, last)
		}
		for range 2 {
			for id := int64(1); id <= last; id++ {
				shelf.replay(rebuilt, id)
			}
		}
		s.equal("redelivered", rebuilt.load(sales(1, 8)...).Summary.Redelivered, int64(7))
		rebuilt.expectSales(8)
		s.equal("started at", rebuilt.logged(again).StartedAt, g.logged(again).StartedAt)
	},

	"a rebuild leaves out digests that were loaded anew, and rows that were retracted": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		messages := hashed(1, 3)
		good, bad := shelf.load(g, messages[:2]...), shelf.load(g, messages[2])
		rebuilt := shelf.rebuildOn(s, salesFeed)
		s.must(rebuilt.ledger.Confirm(s.ctx, rebuilt.load(messages[1])))
		shelf.resent.Add(messages[1].receipt)
		shelf.replay(rebuilt, good)
		shelf.replay(rebuilt, bad, func(r *replay.Request) { r.Retracted = true })
		s.equal("redelivered", rebuilt.load(messages[0], messages[2]).Summary.Redelivered, int64(2))
		rebuilt.expectSales(2)
		s.equal("status", rebuilt.logged(bad).Status, bucketlog.Retracted)
	},

	"a rebuild keeps only its latest digests for good": func(s *site) {
		g := s.start(salesFeed)
		const buckets = replay.DigestReach + 2
		_, err := archiving.Inherit(s.ctx, g.feed, buckets, buckets)
		s.must(err)
		replayer := new(shelf).replayer(g)
		for i, m := range hashed(1, buckets) {
			original := archiving.Original{Bucket: bucketlog.Bucket{ID: int64(i + 1), StartedAt: g.store.Now(), EndedAt: g.store.Now()}}
			_, err := replayer.Replay(s.ctx, replay.Request{Original: original, Contents: g.fill(m).Bucket})
			s.must(err)
		}
		s.expect("SELECT commit_no FROM ctrl_receipt WHERE confirmed_at IS NOT NULL", "1", "2")
	},

	"a delivery that a replay overtakes does not count": func(s *site) {
		g, shelf := s.start(salesColumns+"deliver: {out: {kind: export, path: out, format: csv, columns: [price]}}"), new(shelf)
		id := shelf.load(g, sales(1, 2)...)
		sent := 0
		g.deliverer("out").Output = outletFunc(func(*outbound.Batch) error {
			if sent++; sent == 1 {
				shelf.replay(g, id)
			}
			return nil
		})
		g.finish()
		s.equal("times sent", sent, 2)
	},

	"another warehouse's bucket of the same id is refused": func(s *site) {
		shelf := new(shelf)
		id := shelf.load(s.start(salesFeed), sales(3, 4)...)
		other := newSite(s.T, s.harness).start(salesFeed)
		other.load(sales(1, 2)...)
		_, err := shelf.tryReplay(other, id)
		s.mentions(fmt.Sprint(err), "another bucket")
		other.expectSales(2)
	},

	"replays beside deliveries and each other": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		ids := []int64{shelf.load(g, sales(1, 2)...), shelf.load(g, sales(3, 4)...)}
		replays := func(operator *gateway) func() error {
			return func() error {
				for _, id := range slices.Repeat(ids, 3) {
					if _, err := shelf.tryReplay(operator, id); err != nil {
						return err
					}
				}
				return nil
			}
		}
		s.together(replays(s.start(salesFeed)), replays(s.start(salesFeed)), g.deliverBeside("fact_sales"), g.deliverBeside("till_hours"))
		g.expectSales(4)
	},
}

// resent is a producer's second copy of a sale, at a later place in the stream.
func resent(seq, txn int) message {
	return message{receipt: receipt(seq), rows: sales(txn, txn)[0].rows}
}

func revive(r *replay.Request) { r.Revive = true }

func onlyTillHours(r *replay.Request) { r.Deliverer = "till_hours" }

// shelf is an archive in memory. A test changes its messages to stand for another reading of the same bytes.
type shelf struct {
	buckets map[int64]*shelved
	resent  bucketer.Receipts
	crash   bool // between archiving a bucket and committing it
}

type shelved struct {
	archiving.Original
	messages []message
	crash    bool
}

const shelfID = "shelf"

var errCrash = errors.New("crash")

func (b *shelved) Prepare(original archiving.Original, _ *bucketer.Bucket) error {
	if b.Original = original; b.crash {
		return errCrash
	}
	return nil
}

func (*shelved) ArchiveID() string { return shelfID }

func (*shelved) Committed() error { return nil }

func (sh *shelf) load(g *gateway, messages ...message) int64 {
	g.Helper()
	load, b := g.reserve(messages...), &shelved{messages: messages, crash: sh.crash}
	load.Archive = b
	if err := g.ledger.Commit(g.ctx, load, nil); !errors.Is(err, errCrash) {
		g.must(err)
	}
	if sh.buckets == nil {
		sh.buckets = map[int64]*shelved{}
	}
	sh.buckets[load.ID] = b
	return load.ID
}

func (sh *shelf) reread(old, now string) {
	for _, b := range sh.buckets {
		for _, m := range b.messages {
			m.rows[0] = strings.Replace(m.rows[0], old, now, 1)
		}
	}
}

// rebuildOn starts a feed on an empty database, beside the archive.
func (sh *shelf) rebuildOn(s *site, file string) *gateway {
	s.Helper()
	g, highest := newSite(s.T, s.harness).start(file), int64(0)
	for id := range sh.buckets {
		highest = max(highest, id)
	}
	behind, err := archiving.Inherit(s.ctx, g.feed, highest, highest)
	s.must(err)
	s.equal("behind", behind, true)
	return g
}

func (sh *shelf) tryReplay(g *gateway, id int64, options ...func(*replay.Request)) (replay.Result, error) {
	replay := replay.Request{Original: sh.buckets[id].Original, Contents: g.fill(sh.buckets[id].messages...).Bucket}
	for _, option := range options {
		option(&replay)
	}
	return sh.replayer(g).Replay(g.ctx, replay)
}

func (sh *shelf) replayer(g *gateway) *replay.Replayer {
	return &replay.Replayer{Feed: g.feed, Resent: func(context.Context) (*bucketer.Receipts, error) { return &sh.resent, nil }}
}

func (sh *shelf) replay(g *gateway, id int64, options ...func(*replay.Request)) replay.Result {
	g.Helper()
	done, err := sh.tryReplay(g, id, options...)
	g.must(err)
	return done
}
