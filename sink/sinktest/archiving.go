package sinktest

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink"
)

func archivedWarehouse(s *site) {
	g, sh := s.start(salesFeed), new(shelf)
	begun := g.reserve(sales(1, 1)...)
	for _, id := range []string{shelfID, "too late"} {
		archiving, err := g.store.StartArchiving(s.ctx, "/shelf", func() (string, error) { return id, nil })
		s.must(err)
		s.equal("archiving", archiving, sink.Archiving{ID: shelfID, Status: sink.ArchiveStarting, Folder: "/shelf"})
	}
	s.mentions(fmt.Sprint(g.ledger.Commit(s.ctx, begun, atOnce())), "archived in /shelf")
	s.must(g.feed.Sweep(s.ctx, 0))
	s.must(g.store.ArchiveStarted(s.ctx, shelfID))
	sh.load(g, sales(1, 2)...)

	s.must(g.store.StopArchiving(s.ctx, g.store.Now()))
	g.load(sales(3, 3)...)
	g.expectSales(3)
	archivable, err := g.store.Archivable(s.ctx, "sales")
	s.must(err)
	s.equal("buckets that an archive should have", len(archivable), 2)
	published, err := g.feed.Publications(s.ctx)
	s.must(err)
	s.equal("published", published, []sink.Publication{})
}

func behindTheArchive(s *site) {
	sh := new(shelf)
	id := sh.load(s.start(salesFeed), sales(1, 2)...)
	g := sh.rebuildOn(s, salesFeed)
	isBehind := func() bool {
		behind, err := g.feed.NoteBehind(s.ctx, id)
		s.must(err)
		return behind
	}
	s.equal("behind", isBehind(), true)
	g.load(sales(3, 3)...)
	g.deliver()
	g.clean()
	s.mentions(fmt.Sprint(g.mismatches()), "this database lacks")
	s.must(g.feed.Prune(s.ctx, sink.Retention{}))

	sh.replay(g, id)
	s.must(g.feed.CaughtUp(s.ctx))
	s.equal("behind", isBehind(), false)
	g.expectSales(3)
	g.forgetLog()
	s.equal("behind once the log is pruned", isBehind(), false)
}
