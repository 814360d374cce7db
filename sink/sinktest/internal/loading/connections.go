package loading

import (
	"context"
	"sync"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// moreLoadsThanConnections starts the later loads first. Without a limit, they would take every connection while they
// wait for the first load.
func moreLoadsThanConnections(s *rig.Site) {
	const loads = 2 * sink.MinConnections
	s.Harness.Database.Connections = sink.MinConnections
	g := s.Start(rig.SalesFeed)
	ctx, cancel := context.WithTimeout(s.Ctx, rig.Deadline)
	defer cancel()
	var first func() error
	var later sync.WaitGroup
	var gate load.Gate
	for n := 1; n <= loads; n++ {
		pending, before, committed := g.Reserve(rig.Sales(n, n)...), gate, make(chan struct{})
		gate = rig.After(committed)
		commit := func() error {
			defer close(committed)
			return g.Ledger.Commit(ctx, pending, before)
		}
		if n == 1 {
			first = commit
			continue
		}
		later.Go(func() {
			if err := commit(); err != nil {
				s.Error(err)
			}
		})
	}
	defer later.Wait()
	s.Must(heartbeat.Report(ctx, g.Store, "sales", heartbeat.Gateway{Name: "waiting"}))
	s.Equal("messages before the first load", g.Status().Ledger.Messages, int64(0))
	s.Must(first())
	later.Wait()
	g.ExpectSales(loads)
}
