package sinktest

import (
	"context"
	"sync"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/load"
)

func init() {
	loadTests["more loads than connections"] = moreLoadsThanConnections
	backupTests["slow backups hold up no publish"] = slowBackups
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
	var gate load.Gate
	for n := 1; n <= loads; n++ {
		pending, before, committed := g.reserve(sales(n, n)...), gate, make(chan struct{})
		gate = after(committed)
		commit := func() error {
			defer close(committed)
			return g.ledger.Commit(ctx, pending, before)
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
	s.must(heartbeat.Report(ctx, g.store, "sales", heartbeat.Gateway{Name: "waiting"}))
	s.equal("messages before the first load", g.status().Ledger.Messages, int64(0))
	s.must(first())
	later.Wait()
	g.expectSales(loads)
}

// stalledFile stops at a backup's first row, as a slow disk does.
type stalledFile struct {
	memoryFile
	stall func()
}

func (f *stalledFile) Write(b backup.Backup) error {
	for range b.Rows {
		f.stall()
	}
	return f.memoryFile.Write(b)
}

func slowBackups(s *site) {
	const backups, underWay = 6, 2
	g := s.start(salesColumns + `
deliver:
  out: {kind: publish, mq: {queue: OUT}, columns: [txn]}
  fact_day: {kind: fact, partition: day, columns: [txn]}`)
	g.send("1|T|2020-03-01 12:00:00|1|1.25")
	g.drain("fact_day")
	partition, out := g.completePartitions()[0], g.receive("out")

	ctx, cancel := context.WithTimeout(s.ctx, deadline)
	defer cancel()
	stalled, published := make(chan struct{}, backups), make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	defer close(published)
	for range backups {
		running.Go(func() {
			file := &stalledFile{stall: func() { stalled <- struct{}{}; <-published }}
			if _, err := backup.Write(s.ctx, g.feed, partition, file, nil); err != nil {
				s.Error(err)
			}
		})
	}
	g.eventually("backups are under way", func() bool { return len(stalled) >= underWay })
	_, _, err := g.deliverer("out").DeliverNext(ctx)
	s.must(err)
	s.equal("published", out.rows, []string{"1"})
}
