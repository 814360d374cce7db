package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const takeoverMax = time.Minute

// A mishap stops a gateway in the middle of its work, until undo is called.
type mishap func(*fault, context.Context) (undo func() error, err error)

func frozen(p pose) mishap {
	return func(f *fault, ctx context.Context) (func() error, error) {
		thaw, err := f.freezeIn(ctx, p)
		return func() error { thaw(); return nil }, err
	}
}

func killed(f *fault, ctx context.Context) (func() error, error) { //nolint:revive // the fault stands for a receiver
	return func() error { return f.restartGateways(ctx, f.gateway) }, f.killOn(ctx, ledgerLock)
}

// runStandby times how long one gateway takes to finish what the other had begun. Both have the default settings.
func runStandby(ctx context.Context, s *site) error {
	var late []error
	fmt.Printf("\n%-42s%s\n", "the first gateway is", "the second has loaded and delivered all after")
	for _, c := range []struct {
		title  string
		mishap mishap
	}{
		{"killed before a commit", killed},
		{"frozen holding the ledger's lock", frozen(inLedgerLock)},
		{"frozen holding a deliverer's lock", frozen(inDelivererLock)},
		{"frozen in the middle of a COPY", frozen(inCopy)},
	} {
		took, err := s.takeOver(ctx, c.mishap)
		if err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
		fmt.Printf("%-42s%.1f s\n", c.title, took.Seconds())
		if took >= takeoverMax {
			late = append(late, fmt.Errorf("%s: the standby took longer than %s", c.title, takeoverMax))
		}
	}
	return errors.Join(late...)
}

func (s *site) takeOver(ctx context.Context, strike mishap) (time.Duration, error) {
	struck := make(chan struct{})
	var producers errgroup.Group
	for _, f := range s.feeds {
		quota := int(f.published.Load()) + s.share(f, s.messages)
		producers.Go(func() error { return f.produce(ctx, func() int { return quota }, struck) })
	}
	undo, err := strike(s.newFault(0, s.seed), ctx)
	for attempt := 1; errors.Is(err, errMissed) && attempt < attemptsMax; attempt++ {
		undo, err = strike(s.newFault(0, s.seed), ctx)
	}
	began := time.Now()
	close(struck)
	if err != nil {
		return 0, errors.Join(err, producers.Wait())
	}
	if err = producers.Wait(); err == nil {
		err = until(ctx, recoveryTime, func() error { return s.checkDelivered(ctx) })
	}
	took := time.Since(began)
	return took, errors.Join(err, undo())
}

func (s *site) checkDelivered(ctx context.Context) error {
	if err := s.checkLoaded(ctx, s.published(), s.feeds...); err != nil {
		return err
	}
	n, err := s.number(ctx, "SELECT count(*) FROM ctrl_bucket_deliverer WHERE status <> 'done'")
	if err == nil && n > 0 {
		return fmt.Errorf("%d deliveries are not done", n)
	}
	return err
}
