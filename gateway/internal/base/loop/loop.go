// Package loop runs the gateway's background loops. Each loop supplies a Pass function. This package calls it on a
// timer or a signal, retries it during outages, tracks its health, and ends the loop after the last pass of a drain.
//
// It imports none of our other packages.
package loop

import (
	"context"
	"time"
)

// A Pass does a bounded amount of work, and says when it should run again.
// last is true in a drain once the loops upstream have ended, so that no new work can arrive.
type Pass func(ctx context.Context, last bool) (Next, error)

// Next says when a pass should run again.
type Next struct {
	wait             time.Duration
	idle, done, stop bool
}

// Idle says that nothing is left to do. After a last pass the loop ends. Otherwise it waits for poll, or for its signal.
func Idle(poll time.Duration) Next { return Next{wait: poll, idle: true} }

// Again says that work is left. The pass runs again after delay, even if it was a last pass.
func Again(delay time.Duration) Next { return Next{wait: delay} }

// Done ends the loop successfully.
func Done() Next { return Next{done: true} }

// Stop ends the loop without marking it as healthy.
func Stop() Next { return Next{stop: true} }

// Schedule says what starts a pass, besides the timer.
type Schedule struct {
	// Wake ends an idle wait. It may be nil.
	Wake *Signal
	// Upstream is closed when the loops that supply this one with work have ended. It is nil outside a drain.
	Upstream <-chan struct{}
	// LastOnly makes a drain skip every pass before the last.
	LastOnly bool
}

// Run calls pass repeatedly, and returns nil when the loop ends or ctx is cancelled. It returns an error only if
// retrying cannot fix it.
func (l *Loop) Run(ctx context.Context, s Schedule, pass Pass) error {
	if s.LastOnly && s.Upstream != nil {
		Await(ctx, s.Upstream)
	}
	for ctx.Err() == nil {
		// Read both before the pass, so that a signal or an upstream end during the pass is not missed.
		woken, last := s.Wake.next(), Closed(s.Upstream)
		next, err := pass(ctx, last)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // what fails while stopping is left for the next start
		}
		if err != nil {
			delay, retry := l.failed(err)
			if !retry {
				return err
			}
			Sleep(ctx, delay)
			continue
		}
		if next.stop {
			break
		}
		l.Working()
		switch {
		case next.done || next.idle && last:
			return nil
		case next.idle:
			wait(ctx, next.wait, woken, s.Upstream)
		case last:
			Sleep(ctx, next.wait)
		default:
			wait(ctx, next.wait, nil, s.Upstream)
		}
	}
	return nil
}

// Retry calls attempt until it succeeds. Like Run, it returns nil if ctx is cancelled, so the caller must also check
// ctx.
func (l *Loop) Retry(ctx context.Context, attempt func(context.Context) error) error {
	return l.Run(ctx, Schedule{}, func(ctx context.Context, _ bool) (Next, error) {
		return Done(), attempt(ctx)
	})
}
