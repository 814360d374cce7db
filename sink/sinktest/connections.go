package sinktest

import (
	"context"
	"sync"

	"github.com/bucketgate/bucketgate/sink"
)

func init() {
	loadTests["more loads than connections"] = moreLoadsThanConnections
}

// The later loads start first, and would take every connection to wait for the first.
func moreLoadsThanConnections(s *site) {
	const loads = 2 * sink.MinConnections
	s.harness.Database.Connections = sink.MinConnections
	g := s.start(salesFeed)
	ctx, cancel := context.WithTimeout(s.ctx, deadline)
	defer cancel()
	var first func() error
	var later sync.WaitGroup
	turn := atOnce()
	for n := 1; n <= loads; n++ {
		load, before, committed := g.reserve(sales(n, n)...), turn, make(chan struct{})
		turn = committed
		commit := func() error {
			defer close(committed)
			return g.ledger.Commit(ctx, load, before)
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
	s.must(g.store.Report(ctx, "sales", sink.Gateway{Name: "waiting"}))
	s.equal("messages before the first load", g.status().Ledger.Messages, int64(0))
	s.must(first())
	later.Wait()
	g.expectSales(loads)
}
