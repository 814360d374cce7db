package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	resumeMax = 10 * time.Second
	// growthMax is how much a gateway's memory may grow during an outage.
	growthMax = 16 << 20
	// warmUp is the number of messages loaded before an outage, so that memory is measured from a working gateway's
	// level.
	warmUp       = 50_000
	memoryChecks = 10
)

// runOutage cuts a gateway with the default settings off from its database, and queues messages meanwhile.
func runOutage(ctx context.Context, s *site) error {
	if err := s.publishAll(ctx, warmUp); err != nil {
		return err
	}
	if err := until(ctx, recoveryTime, func() error { return s.checkLoaded(ctx, s.published(), s.feeds...) }); err != nil {
		return err
	}
	before := s.published()
	s.postgres.Stop()
	queued := make(chan error, 1)
	go func() { queued <- s.publishAll(ctx, s.messages) }()
	grew := s.watchOutage(ctx, before, func() bool { return len(queued) > 0 })
	if err := errors.Join(<-queued, s.postgres.Restart(ctx)); err != nil {
		return err
	}
	back := time.Now()
	if err := until(ctx, recoveryTime, func() error { return s.checkLoaded(ctx, before+1, s.feeds...) }); err != nil {
		return err
	}
	took := time.Since(back)
	fmt.Printf("the first bucket committed %.1f s after the database was back\n", took.Seconds())
	if took > resumeMax {
		return errors.Join(grew, fmt.Errorf("loading took longer than %s to resume", resumeMax))
	}
	return grew
}

// watchOutage waits until the outage's time is up and all messages are queued. It fails if the gateway's memory grows
// meanwhile.
func (s *site) watchOutage(ctx context.Context, loaded int, allQueued func() bool) error {
	g, began := s.members[0], time.Now()
	log := tailOf(g.logPath)
	first, _ := g.process.Memory()
	highest, lines := first, 0
	fmt.Printf("\n%8s%12s%14s%12s\n", "away", "queued", "resident MB", "log lines")
	for i, over := time.Duration(0), false; !over; i++ {
		sleep(ctx, time.Until(began.Add(s.away*i/memoryChecks)))
		over = i >= memoryChecks && allQueued() || ctx.Err() != nil
		resident, _ := g.process.Memory()
		highest, lines = max(highest, resident), bytes.Count(log.read(), []byte("\n"))
		fmt.Printf("%8s%12d%14.1f%12d\n", time.Since(began).Round(time.Second), s.published()-loaded, float64(resident)/1e6, lines)
	}
	fmt.Printf("\nlog lines a minute: %.1f\n", float64(lines)/time.Since(began).Minutes())
	switch {
	case first == 0:
		return errors.New("memory can be measured only where there is a /proc")
	case highest > first+growthMax:
		return fmt.Errorf("the gateway's memory grew from %d to %d bytes", first, highest)
	}
	return nil
}

func (s *site) publishAll(ctx context.Context, messages int) error {
	var producers errgroup.Group
	for _, f := range s.feeds {
		producers.Go(func() error { return f.publish(ctx, s.share(f, messages)) })
	}
	return producers.Wait()
}
