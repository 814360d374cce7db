package report

import (
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/status"
)

func TestTheRunbookHasEveryKindOfFinding(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/operating.md")
	if err != nil {
		t.Fatal(err)
	}
	_, runbook, _ := strings.Cut(string(manual), "\n## Runbook\n")
	for kind, about := range kinds {
		if !regexp.MustCompile(`(?m)^### ` + string(kind) + `$`).MatchString(runbook) {
			t.Errorf("the runbook has no entry %s", kind)
		}
		if about.party == "" {
			t.Errorf("%s is on nobody's side", kind)
		}
	}
}

func TestTheVerdict(t *testing.T) {
	now := time.Now()
	running, long := []heartbeat.Gateway{{Roles: "loader,deliverer"}}, now.Add(-time.Hour)
	failing := []status.Deliverer{{Failed: 1}}
	for name, c := range map[string]struct {
		status       *status.Summary
		lag          int64
		lost, moving string
	}{
		"no database":       {nil, 0, unknown, unknown},
		"at work":           {&status.Summary{Gateways: running, CommittedAt: now}, 0, no, yes},
		"filling":           {&status.Summary{Gateways: running, CommittedAt: long}, 5, no, yes},
		"quiet":             {&status.Summary{Gateways: running, CommittedAt: long}, 0, no, idle},
		"nobody loads":      {&status.Summary{CommittedAt: now}, 5, no, no},
		"only loading":      {&status.Summary{Gateways: running, CommittedAt: now, Deliverers: failing}, 0, no, partly},
		"stuck":             {&status.Summary{Gateways: running, CommittedAt: long, Deliverers: failing}, 0, no, no},
		"paused":            {&status.Summary{Flow: status.Flow{Pauses: []action.Action{{Verb: action.Paused}}}}, 5, no, paused},
		"braked":            {&status.Summary{Gateways: running, CommittedAt: now, Flow: status.Flow{Pauses: []action.Action{{Verb: action.Braked}}}}, 5, no, no},
		"a gap":             {&status.Summary{Gateways: running, Gaps: []receipt.Gap{{First: 3, Last: 4}}}, 0, yes, idle},
		"a possible gap":    {&status.Summary{Gateways: running, Gaps: []receipt.Gap{{First: 3, Last: 4, Possible: true}}}, 0, unknown, idle},
		"a tampered ledger": {&status.Summary{Gateways: running, Ledger: bucketer.Tally{Messages: 1}}, 0, unknown, idle},
	} {
		f := Feed{Name: "ill", Summary: c.status, Queue: &Queue{Up: true, Counted: true, Waiting: c.lag}}
		if c.status != nil {
			f.diagnose(now)
		}
		r := Report{At: now, Feeds: []Feed{{Name: "well", Summary: &status.Summary{}}, f}}
		r.setVerdicts()
		if r.Verdict.Lost.Word != c.lost || r.Verdict.Moving.Word != c.moving {
			t.Errorf("%s: got %+v, want lost %s and moving %s", name, r.Verdict, c.lost, c.moving)
		}
	}
}

func TestWhatWasNotCheckedIsUnknown(t *testing.T) {
	running := &status.Summary{Gateways: []heartbeat.Gateway{{Roles: "loader"}}}
	down, uncounted := Feed{Summary: running, Queue: &Queue{}}, Feed{Summary: running, Queue: &Queue{Up: true}}
	if answer := down.lost(); answer.Word != unknown {
		t.Errorf("with the queue down, lost? %s", answer)
	}
	if answer := uncounted.moving(time.Now()); answer.Word != unknown {
		t.Errorf("with no count from the queue, moving? %s", answer)
	}
}

func TestASteadyFeedHasASteadyThroughput(t *testing.T) {
	now := time.Date(2026, time.March, 2, 12, 0, 2, 0, time.UTC)
	var fills []bucketlog.Fill
	for to := now; now.Sub(to) < 298*time.Second; to = to.Add(-7 * time.Second) {
		fills = append(fills, bucketlog.Fill{From: to.Add(-7 * time.Second), To: to, Rows: 700})
	}
	chart := newThroughput(fills, now)
	if chart.Step != 5 {
		t.Fatalf("five minutes are shown in steps of %g s", chart.Step)
	}
	for i, rate := range chart.Rates[:throughputSteps-1] { // the last step has only begun
		if math.Abs(rate-100) > 1e-6 {
			t.Errorf("step %d has %g rows a second", i, rate)
		}
	}
}

func TestAPayloadCutWithinACharacterIsStillText(t *testing.T) {
	cut := newReject(reject.Head{Reject: reject.Reject{Payload: []byte("5 €")[:4]}, Size: 5})
	whole := newReject(reject.Head{Reject: reject.Reject{Payload: []byte("5 €")[:4]}, Size: 4})
	if cut.Text != "5 " || !cut.Cut || len(whole.Bytes) != 4 || whole.Cut {
		t.Errorf("got %+v and %+v", cut, whole)
	}
}
