package service

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/monitor/report"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

func TestABacklogWithoutProgressIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxAge = time.Minute
		var p progress
		for i, step := range []struct {
			after      time.Duration
			taken, lag int64
			queueErr   error
			want       string
		}{
			{0, 0, 0, nil, ""},
			{time.Hour, 0, 0, nil, ""}, // an idle feed
			{maxAge + report.StallTime, 0, 5, nil, ""},
			{time.Second, 0, 5, nil, "the queue holds 5 messages, 0 of them handed out and not acknowledged, and none has been loaded for 1m46s"},
			{time.Second, 1, 4, nil, ""},
			{time.Hour, 2, 3, nil, ""}, // slow, but moving
			{time.Second, 2, 0, context.DeadlineExceeded, ""},
			{time.Hour, 2, 0, context.DeadlineExceeded, "the queue does not answer, and nothing has been loaded for 1h0m1s: context deadline exceeded"},
			{time.Second, 2, 0, nil, ""},
		} {
			time.Sleep(step.after)
			if got := p.stall(bucketer.Tally{Messages: step.taken}, source.Backlog{Waiting: step.lag}, step.queueErr, maxAge); got != step.want {
				t.Errorf("step %d: got %q, want %q", i, got, step.want)
			}
		}
	})
}
