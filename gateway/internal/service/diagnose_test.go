package service

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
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
			{maxAge + stallTime, 0, 5, nil, ""},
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

func TestDiagnoseNamesTheCause(t *testing.T) {
	now := time.Now()
	long := now.Add(-time.Minute)
	loaderOnly, everyRole := []sink.Gateway{{Roles: "loader"}}, []sink.Gateway{{Roles: "loader,deliverer,cleaner"}}
	stalled := sink.DelivererStatus{Name: "facts", Waiting: 2, WaitingFrom: long}
	behindIt := sink.DelivererStatus{Name: "sums", Waiting: 2, WaitingFrom: long}
	for name, c := range map[string]struct {
		gateways   []sink.Gateway
		deliverers []sink.DelivererStatus
		lag        int64
		want       string
	}{
		"nothing runs or waits": {},
		"no gateway":            {lag: 3, want: "the queue holds 3 messages, and no gateway is loading them; start `bucketgate run`"},
		"a gateway's report":    {gateways: []sink.Gateway{{Name: "a", Roles: "loader", Problem: "denied"}}, lag: 3, want: "gateway a: denied"},
		"a fresh bucket":        {gateways: everyRole, deliverers: []sink.DelivererStatus{{Waiting: 1, WaitingFrom: now, DeliveredAt: long}}},
		"catching up":           {gateways: everyRole, deliverers: []sink.DelivererStatus{{Waiting: 9, WaitingFrom: long, DeliveredAt: now}}},
		"a stalled deliverer": {
			gateways: everyRole, deliverers: []sink.DelivererStatus{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and has delivered none for 1m0s",
		},
		"no deliverer": {
			gateways: loaderOnly, deliverers: []sink.DelivererStatus{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and no gateway has the deliverer role",
		},
	} {
		problems, _ := Diagnose(sink.FeedStatus{Gateways: c.gateways, Deliverers: c.deliverers}, source.Backlog{Waiting: c.lag}, now)
		if got := strings.Join(problems, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
