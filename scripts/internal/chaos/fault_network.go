package main

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"
	"time"
)

func (f *fault) anyWire() *wire { return pick(f.random, f.gateway.database, f.gateway.queue) }

// impose applies a rule to a wire, waits until the rule sets hit, and removes it some time later.
func (f *fault) impose(ctx context.Context, w *wire, hit *atomic.Bool, most time.Duration, r rule) error {
	defer w.apply(r)()
	err := until(ctx, patience, func() error {
		if !hit.Load() {
			return errors.New("no such traffic came")
		}
		return nil
	})
	if err == nil {
		f.last(ctx, time.Second, most)
	}
	return missed(err)
}

func (f *fault) cut(ctx context.Context) error {
	w := f.anyWire()
	if err := w.trap(ctx, anyRequest, func() bool { return false }); err != nil {
		return err
	}
	w.cut()
	f.last(ctx, 0, 3*time.Second)
	return w.connect()
}

func (f *fault) slow(ctx context.Context) error {
	var hit atomic.Bool
	delay := pick(f.random, 20*time.Millisecond, 200*time.Millisecond, time.Second)
	return f.impose(ctx, f.anyWire(), &hit, 4*time.Second, func(*flow, []byte) bool {
		sleep(ctx, delay)
		hit.Store(true)
		return true
	})
}

// halfOpen acts like a firewall that has forgotten its connections: old ones hang and are finally reset, while new ones
// work.
func (f *fault) halfOpen(ctx context.Context) error {
	var hit atomic.Bool
	began, over := time.Now(), make(chan struct{})
	defer close(over)
	return f.impose(ctx, f.anyWire(), &hit, 8*time.Second, func(c *flow, _ []byte) bool {
		if c.openedAt.After(began) {
			return true
		}
		hit.Store(true)
		<-over
		return false
	})
}

// loseAnswer returns a fault that drops PostgreSQL's answer to a commit. The answer proves that the commit took effect.
func loseAnswer(c cue) func(*fault, context.Context) error {
	return func(f *fault, ctx context.Context) error {
		return f.gateway.database.trap(ctx, c, func() bool { return false })
	}
}

// acknowledgement is an empty message to a delivery's reply subject.
var acknowledgement = regexp.MustCompile(`PUB \$JS\.ACK\.\S+ 0\r\n`)

// loseAcks redirects acknowledgements to a subject that nobody reads, so they are lost while the connection keeps
// working.
func (f *fault) loseAcks(ctx context.Context) error {
	var hit atomic.Bool
	return f.impose(ctx, f.gateway.queue, &hit, 3*time.Second, func(c *flow, chunk []byte) bool {
		if c.toServer {
			for _, found := range acknowledgement.FindAllIndex(chunk, -1) {
				copy(chunk[found[0]:], "PUB nobody.")
				hit.Store(true)
			}
		}
		return true
	})
}
