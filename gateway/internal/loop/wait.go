package loop

import (
	"context"
	"time"
)

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool { return Rest(ctx, d, nil, nil) }

// Rest is a Sleep between two passes of a loop. It ends early when a bell has rung or, in a drain, when the loop
// upstream has ended. Either channel may be nil.
func Rest(ctx context.Context, longest time.Duration, rung, upstream <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-rung:
	case <-upstream:
	case <-time.After(longest):
	}
	return true
}

// Closed reports whether a channel is closed. A nil channel never is.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
