package replaying

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

func archivedWarehouse(s *rig.Site) {
	g, sh := s.Start(rig.SalesFeed), new(rig.Shelf)
	begun := g.Reserve(rig.Sales(1, 1)...)
	for _, id := range []string{rig.ShelfID, "too late"} {
		bound, err := archiving.Start(s.Ctx, g.Store, "/shelf", func() (string, error) { return id, nil })
		s.Must(err)
		s.Equal("archiving", bound, archiving.Binding{ID: rig.ShelfID, Status: archiving.Starting, Folder: "/shelf"})
	}
	s.Mentions(fmt.Sprint(g.Ledger.Commit(s.Ctx, begun, nil)), "archived in /shelf")
	s.Must(clean.Sweep(s.Ctx, g.Feed, 0))
	s.Must(archiving.Started(s.Ctx, g.Store, rig.ShelfID))
	sh.Load(g, rig.Sales(1, 2)...)

	s.Must(archiving.Stop(s.Ctx, g.Store, g.Store.Now()))
	g.Load(rig.Sales(3, 3)...)
	g.ExpectSales(3)
	archivable, err := archiving.Archivable(s.Ctx, g.Store, "sales")
	s.Must(err)
	s.Equal("buckets that an archive should have", len(archivable), 2)
	published, err := archiving.Publications(s.Ctx, g.Feed, kinds.SendingForGood())
	s.Must(err)
	s.Equal("published", published, []archiving.Publication{})
}

func behindTheArchive(s *rig.Site) {
	sh := new(rig.Shelf)
	id := sh.Load(s.Start(rig.SalesFeed), rig.Sales(1, 2)...)
	g := sh.RebuildOn(s, rig.SalesFeed)
	isBehind := func() bool {
		behind, err := archiving.NoteBehind(s.Ctx, g.Feed, id)
		s.Must(err)
		return behind
	}
	s.Equal("behind", isBehind(), true)
	g.Load(rig.Sales(3, 3)...)
	g.Deliver()
	g.Clean()
	s.Mentions(fmt.Sprint(g.Mismatches()), "this database lacks")
	s.Must(clean.Prune(s.Ctx, g.Feed, clean.Retention{}))

	sh.Replay(g, id)
	s.Must(archiving.CaughtUp(s.Ctx, g.Feed))
	s.Equal("behind", isBehind(), false)
	g.ExpectSales(3)
	g.ForgetLog()
	s.Equal("behind once the log is pruned", isBehind(), false)
}
