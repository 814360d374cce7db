package sqldb

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"
)

// Backoff is an exponential back-off. It has no state, because the count of failures is often kept in a control
// table, where all gateways share it.
type Backoff struct {
	First, Max time.Duration
	Factor     float64 // by which each delay grows; zero means 2
	Jitter     float64 // the fraction by which a delay varies at random, up or down
}

// Delay returns how long to wait after an attempt has failed. The first attempt is 1.
func (b Backoff) Delay(attempt int64) time.Duration {
	growth := math.Pow(cmp.Or(b.Factor, 2), float64(max(attempt-1, 0)))
	delay := min(float64(b.First)*growth, float64(b.Max))
	return time.Duration(delay * (1 + b.Jitter*(2*rand.Float64()-1))) //nolint:gosec // jitter is no secret
}
