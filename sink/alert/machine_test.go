package alert

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

func TestStateMachine(t *testing.T) {
	type observation struct {
		second int
		isTrue bool
		events int64
		want   State
		notify bool
	}
	for name, c := range map[string]struct {
		condition Condition
		seen      []observation
	}{
		"a built-in alert fires at once, and resolves when calm": {Condition{Calm: time.Minute}, []observation{
			{0, false, 0, "", false}, {1, true, 0, Firing, true}, {60, false, 0, Firing, false}, {61, false, 0, Resolved, true},
		}},
		"a flapping alert stays": {Condition{}, []observation{
			{0, true, 0, Firing, true},
			{1, false, 0, Resolved, true},
			{2, true, 0, Firing, true},
			{301, false, 0, Firing, false},
			{302, false, 0, Resolved, true},
		}},
		"an event fires again after a calm that nobody saw": {Condition{Calm: time.Minute}, []observation{
			{0, false, 1, Firing, true}, {30, false, 2, Firing, false}, {90, false, 3, Firing, true},
		}},
		"a metric's alert waits": {Condition{rule: &schema.Alert{For: time.Minute}}, []observation{
			{0, true, 0, Pending, false},
			{59, true, 0, Pending, false},
			{60, true, 0, Firing, true},
			{61, true, 0, Firing, false},
			{62, false, 0, Resolved, true},
		}},
		"a pending alert resolves silently": {Condition{rule: &schema.Alert{For: time.Minute}}, []observation{
			{0, true, 0, Pending, false}, {1, false, 0, Resolved, false},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var was Alert
			for _, o := range c.seen {
				c.condition.Firing, c.condition.Events = o.isTrue, o.events
				next := c.condition.step(was, time.Unix(int64(o.second), 0))
				if notify := needsNotification(was, next); next.State != o.want || notify != o.notify {
					t.Fatalf("at %d s: state %q, notify %t; want %q, %t", o.second, next.State, notify, o.want, o.notify)
				}
				was = next
			}
		})
	}
}

func TestJSONOfAnAlert(t *testing.T) {
	got, err := json.Marshal(Alert{Name: Rejects, State: Firing, Message: "m", lastTrueAt: time.Unix(1, 0)})
	const want = `{"name":"rejects","state":"firing","since":"0001-01-01T00:00:00Z","message":"m"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
