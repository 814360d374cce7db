package sqldb

import (
	"context"
	"fmt"
	"time"
)

// Tick is the least that two stored times differ by.
const Tick = time.Microsecond

// Ping tries the connection, and sets the store's clock by the database's.
func (s *Store) Ping(ctx context.Context) error {
	var now time.Time
	asked := time.Now()
	if err := s.Read.One(ctx, s.Dialect.Now(), nil, &now); err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	// A slow answer says little about when the clock was read, so it counts only where it proves us wrong.
	s.skew.Store(min(max(s.skew.Load(), int64(time.Until(now))), int64(now.Sub(asked))))
	return nil
}

// Now returns the time by the database's clock.
func (s *Store) Now() time.Time { return s.OnClock(time.Now()) }

func (s *Store) OnClock(t time.Time) time.Time {
	return t.Add(time.Duration(s.skew.Load())).UTC().Truncate(time.Microsecond)
}

func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// DetachPause is the time between looks at a partition that the database is detaching.
const DetachPause = 100 * time.Millisecond
