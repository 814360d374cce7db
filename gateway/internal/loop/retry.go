// Package loop holds what the gateway's loops have in common: retrying an outage, and waking each other.
package loop

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	firstDelay = 100 * time.Millisecond
	// maxDelay keeps the wait after an outage ends to a few seconds.
	maxDelay = 2 * time.Second
	// setupDelay is long because refused logins can lock an account.
	setupDelay = 30 * time.Second
	// A problem that lasts is logged once in logEvery, and one that comes and goes once in logAnewEvery.
	logEvery     = 30 * time.Second
	logAnewEvery = 15 * time.Second
)

// Retrier runs one loop through outages, and knows what is wrong with it meanwhile.
type Retrier struct {
	name string
	log  *zap.Logger

	mu       sync.Mutex
	delay    *backoff.ExponentialBackOff
	worked   bool
	problem  error
	since    time.Time
	loggedAt time.Time
}

// NewRetrier returns the retrier of a loop. Its name starts each problem: "loader", say.
func NewRetrier(name string, log *zap.Logger) *Retrier {
	delay := backoff.NewExponentialBackOff()
	delay.InitialInterval, delay.MaxInterval, delay.Multiplier = firstDelay, maxDelay, 2
	return &Retrier{name: name, log: log, delay: delay}
}

// Run calls attempt until it returns nil or ctx ends, which is no error. It gives up only on a refusal, on a changed
// feed, and on bad settings that have never worked: those that once did may work again when a server is mended.
func (r *Retrier) Run(ctx context.Context, attempt func(context.Context) error) error {
	for {
		err := attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // what fails while stopping is left for the next start
		}
		delay, retry := r.failed(err)
		if !retry {
			return err
		}
		if !Sleep(ctx, delay) {
			return nil
		}
	}
}

func (r *Retrier) failed(err error) (delay time.Duration, retry bool) {
	_, refused := errors.AsType[*sink.RefusalError](err)
	_, badDatabase := errors.AsType[*sink.SetupError](err)
	_, badSource := errors.AsType[*source.SetupError](err)
	badSetup := badDatabase || badSource

	r.mu.Lock()
	defer r.mu.Unlock()
	if refused || errors.Is(err, sink.ErrFeedChanged) || badSetup && !r.worked {
		return 0, false
	}
	now := time.Now()
	if r.problem == nil {
		r.since = now
	}
	r.problem = err
	if now.Sub(r.loggedAt) >= logEvery || r.loggedAt.Before(r.since) && now.Sub(r.loggedAt) >= logAnewEvery {
		r.loggedAt = now
		r.log.Warn("failed, and will retry", zap.String("loop", r.name), zap.Duration("for", now.Sub(r.since).Round(time.Second)), zap.Error(err))
	}
	if badSetup {
		return setupDelay, true
	}
	return r.delay.NextBackOff(), true
}

// Working says that the loop has done its job, which ends any problem.
func (r *Retrier) Working() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.problem != nil && !r.loggedAt.Before(r.since) {
		r.log.Info("working again", zap.String("loop", r.name), zap.Duration("after", time.Since(r.since).Round(time.Millisecond)))
	}
	r.worked, r.problem = true, nil
	r.delay.Reset()
}

// Problem says why the loop is not working, or nothing.
func (r *Retrier) Problem() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.problem == nil {
		return ""
	}
	return r.name + ": " + r.problem.Error()
}

// Err returns the error behind the problem, if there is one.
func (r *Retrier) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.problem
}
