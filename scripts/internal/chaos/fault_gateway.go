package main

import (
	"context"
	"time"
)

// lockTimeout is a little more than PostgreSQL lets a frozen gateway keep its locks.
const lockTimeout = 21 * time.Second

func (f *fault) awaitWork(ctx context.Context) error {
	return missed(tailOf(f.gateway.logPath).await(ctx, patience, "bucket loaded"))
}

func (f *fault) killGateway(ctx context.Context) error {
	if err := f.awaitWork(ctx); err != nil {
		return err
	}
	f.last(ctx, 0, 600*time.Millisecond)
	f.gateway.kill()
	return f.restartGateways(ctx, f.gateway)
}

func killAt(c cue) func(*fault, context.Context) error {
	return func(f *fault, ctx context.Context) error {
		if err := f.killOn(ctx, c); err != nil {
			return err
		}
		return f.restartGateways(ctx, f.gateway)
	}
}

func (f *fault) killOn(ctx context.Context, c cue) error {
	killed, w := make(chan struct{}), f.gateway.database
	if c.onQueue {
		w = f.gateway.queue
	}
	err := w.trap(ctx, c, func() bool {
		defer close(killed)
		f.gateway.kill()
		return false
	})
	if err == nil {
		<-killed
	}
	return err
}

func (f *fault) restartGateways(ctx context.Context, gateways ...*gateway) error {
	f.last(ctx, 0, time.Second)
	for _, g := range gateways {
		log := tailOf(g.logPath)
		if err := g.start(ctx); err != nil {
			return err
		}
		if err := log.await(ctx, recoveryTime, "starting"); err != nil {
			return err
		}
	}
	if f.setup != embedded {
		return nil
	}
	// After a restart, a work queue forgets the ids of the messages that it has removed. So resends must finish before
	// the next kill.
	for _, each := range f.feeds {
		if err := each.publish(ctx, 1); err != nil {
			return err
		}
	}
	return nil
}

func (f *fault) freezeGateway(ctx context.Context) error {
	if err := f.awaitWork(ctx); err != nil {
		return err
	}
	f.last(ctx, 0, 600*time.Millisecond)
	f.gateway.freeze()
	defer f.gateway.thaw()
	f.last(ctx, ackWait+time.Second, 2*ackWait)
	return missed(f.gateway.checkFrozen(ctx))
}

// A pose is a point at which to freeze a gateway, and the state that pg_stat_activity then shows for its connection.
type pose struct {
	cue          cue
	state, query string
	// withhold also blocks the connection's traffic, since the rest of a COPY may already be in the kernel's buffers.
	withhold bool
}

var (
	inCopy          = pose{cue: copyData, state: "active", query: "^COPY ", withhold: true}
	inLedgerLock    = pose{cue: ledgerLock, state: "idle in transaction", query: ledgerLock.at.String()}
	inDelivererLock = pose{cue: delivererLock, state: "idle in transaction", query: delivererLock.at.String()}
)

func freezeAt(p pose) func(*fault, context.Context) error {
	return func(f *fault, ctx context.Context) error {
		thaw, err := f.freezeIn(ctx, p)
		if err != nil {
			return err
		}
		defer thaw()
		if f.isLong(8) {
			sleep(ctx, lockTimeout)
		} else {
			f.last(ctx, ackWait+time.Second, 2*ackWait)
		}
		return nil
	}
}

func (f *fault) freezeIn(ctx context.Context, p pose) (thaw func(), err error) {
	g, frozen, thawed := f.gateway, make(chan struct{}), make(chan struct{})
	err = g.database.trap(ctx, p.cue, func() bool {
		g.freeze()
		close(frozen)
		if p.withhold {
			<-thawed
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	<-frozen
	thaw = func() {
		close(thawed)
		g.thaw()
	}
	err = until(ctx, ackWait, func() error {
		err := f.checkActivity(ctx, "it froze elsewhere", "application_name = $1 AND state = $2 AND query ~ $3", g.name, p.state, p.query)
		if err != nil {
			return err
		}
		return g.checkFrozen(ctx)
	})
	if err != nil {
		thaw()
		return nil, missed(err)
	}
	return thaw, nil
}
