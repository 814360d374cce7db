package report

import (
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/status"
)

func TestDiagnoseNamesTheCause(t *testing.T) {
	now := time.Now()
	long := now.Add(-time.Minute)
	loaderOnly, everyRole := []heartbeat.Gateway{{Roles: "loader"}}, []heartbeat.Gateway{{Roles: "loader,deliverer,cleaner"}}
	stalled := status.Deliverer{Name: "facts", Waiting: 2, WaitingFrom: long}
	behindIt := status.Deliverer{Name: "sums", Waiting: 2, WaitingFrom: long}
	for name, c := range map[string]struct {
		gateways   []heartbeat.Gateway
		deliverers []status.Deliverer
		lag        int64
		want       string
	}{
		"nothing runs or waits": {},
		"no gateway":            {lag: 3, want: "the queue holds 3 messages, and no gateway is loading them"},
		"a gateway's report":    {gateways: []heartbeat.Gateway{{Name: "a", Roles: "loader", Problem: "denied"}}, lag: 3, want: "gateway a is failing: denied"},
		"a fresh bucket":        {gateways: everyRole, deliverers: []status.Deliverer{{Waiting: 1, WaitingFrom: now, DeliveredAt: long}}},
		"catching up":           {gateways: everyRole, deliverers: []status.Deliverer{{Waiting: 9, WaitingFrom: long, DeliveredAt: now}}},
		"not due yet":           {gateways: everyRole, deliverers: []status.Deliverer{{Waiting: 9, WaitingFrom: long, DueAt: now.Add(time.Minute)}}},
		"a stalled deliverer": {
			gateways: everyRole, deliverers: []status.Deliverer{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and has delivered none for 1m0s",
		},
		"no deliverer": {
			gateways: loaderOnly, deliverers: []status.Deliverer{stalled, behindIt},
			want: "deliverer facts has 2 buckets waiting, and no gateway has the deliverer role",
		},
	} {
		f := Feed{Summary: &status.Summary{Gateways: c.gateways, Deliverers: c.deliverers}, Queue: &Queue{Waiting: c.lag}}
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
