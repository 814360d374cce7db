package sinktest

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
)

func archivedWarehouse(s *site) {
	g, sh := s.start(salesFeed), new(shelf)
	begun := g.reserve(sales(1, 1)...)
	for _, id := range []string{shelfID, "too late"} {
		bound, err := archiving.Start(s.ctx, g.store, "/shelf", func() (string, error) { return id, nil })
		s.must(err)
		s.equal("archiving", bound, archiving.Binding{ID: shelfID, Status: archiving.Starting, Folder: "/shelf"})
	}
	s.mentions(fmt.Sprint(g.ledger.Commit(s.ctx, begun, nil)), "archived in /shelf")
	s.must(clean.Sweep(s.ctx, g.feed, 0))
	s.must(archiving.Started(s.ctx, g.store, shelfID))
	sh.load(g, sales(1, 2)...)

	s.must(archiving.Stop(s.ctx, g.store, g.store.Now()))
	g.load(sales(3, 3)...)
	g.expectSales(3)
	archivable, err := archiving.Archivable(s.ctx, g.store, "sales")
	s.must(err)
	s.equal("buckets that an archive should have", len(archivable), 2)
	published, err := archiving.Publications(s.ctx, g.feed)
	s.must(err)
	s.equal("published", published, []archiving.Publication{})
}

func behindTheArchive(s *site) {
	sh := new(shelf)
	id := sh.load(s.start(salesFeed), sales(1, 2)...)
	g := sh.rebuildOn(s, salesFeed)
	isBehind := func() bool {
		behind, err := archiving.NoteBehind(s.ctx, g.feed, id)
		s.must(err)
		return behind
	}
	s.equal("behind", isBehind(), true)
	g.load(sales(3, 3)...)
	g.deliver()
	g.clean()
	s.mentions(fmt.Sprint(g.mismatches()), "this database lacks")
	s.must(clean.Prune(s.ctx, g.feed, clean.Retention{}))

	sh.replay(g, id)
	s.must(archiving.CaughtUp(s.ctx, g.feed))
	s.equal("behind", isBehind(), false)
	g.expectSales(3)
	g.forgetLog()
	s.equal("behind once the log is pruned", isBehind(), false)
}
