package report

import (
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/sink"
)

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
		"no gateway":            {lag: 3, want: "the queue holds 3 messages, and no gateway is loading them"},
		"a gateway's report":    {gateways: []sink.Gateway{{Name: "a", Roles: "loader", Problem: "denied"}}, lag: 3, want: "gateway a is failing: denied"},
		"a fresh bucket":        {gateways: everyRole, deliverers: []sink.DelivererStatus{{Waiting: 1, WaitingFrom: now, DeliveredAt: long}}},
		"catching up":           {gateways: everyRole, deliverers: []sink.DelivererStatus{{Waiting: 9, WaitingFrom: long, DeliveredAt: now}}},
		"not due yet":           {gateways: everyRole, deliverers: []sink.DelivererStatus{{Waiting: 9, WaitingFrom: long, DueAt: now.Add(time.Minute)}}},
		"a stalled deliverer": {
			gateways: everyRole, deliverers: []sink.DelivererStatus{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and has delivered none for 1m0s",
		},
		"no deliverer": {
			gateways: loaderOnly, deliverers: []sink.DelivererStatus{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and no gateway has the deliverer role",
		},
	} {
		f := Feed{FeedStatus: &sink.FeedStatus{Gateways: c.gateways, Deliverers: c.deliverers}, Queue: &Queue{Waiting: c.lag}}
		f.diagnose(now)
		var problems []string
		for _, problem := range f.Problems {
			problems = append(problems, problem.String())
		}
		if got := strings.Join(problems, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
