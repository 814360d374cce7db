package loop

import (
	"context"
	"time"
)

// Ended is a closed channel. Use it as Schedule.Upstream to make a loop stop as soon as it is idle.
var Ended = func() <-chan struct{} {
	ended := make(chan struct{})
	close(ended)
	return ended
}()

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	wait(ctx, d, nil, nil)
	return ctx.Err() == nil
}

// wait sleeps for d, or until ctx ends or either channel is closed. The channels may be nil.
func wait(ctx context.Context, d time.Duration, woken, upstream <-chan struct{}) {
	if d <= 0 {
		return
	}
	select {
	case <-ctx.Done():
	case <-woken:
	case <-upstream:
	case <-time.After(d):
	}
}

// Await waits until a channel is closed, and reports false if ctx ended first.
func Await(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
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

// AllClosed returns a channel that is closed once all the given channels are. It stays open if ctx ends first.
func AllClosed(ctx context.Context, channels ...<-chan struct{}) <-chan struct{} {
	all := make(chan struct{})
	go func() {
		for _, c := range channels {
			if !Await(ctx, c) {
				return
			}
		}
		close(all)
	}()
	return all
}
