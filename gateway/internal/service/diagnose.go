package service

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

// stallTime is how long work may wait, with none of it done, before that is a problem.
const stallTime = 45 * time.Second

// Diagnose says what is wrong with a feed across all gateways, and what else an operator should know.
// now is by the database's clock.
func Diagnose(status sink.FeedStatus, backlog source.Backlog, now time.Time) (problems, notes []string) {
	for _, g := range status.Gateways {
		if g.Problem != "" {
			problems = append(problems, "gateway "+g.Name+": "+g.Problem)
		}
		if g.FileVersion != status.Version {
			notes = append(notes, fmt.Sprintf("gateway %s has another feed file, and follows the stored version %d", g.Name, status.Version))
		}
	}
	if lag := backlog.Waiting + backlog.Unacknowledged; lag > 0 && !runs(status, config.Loader) {
		problems = append(problems, fmt.Sprintf("the queue holds %d messages, and no gateway is loading them; start `bucketgate run`", lag))
	}
	notes = append(notes, status.DescribeGaps()...)
	if len(status.Deliverers) == 0 {
		notes = append(notes, "the feed has no deliverer, so its buckets stay staged")
	}
	return append(problems, warehouseProblems(status, now)...), notes
}

// warehouseProblems are those that the control tables show by themselves.
func warehouseProblems(status sink.FeedStatus, now time.Time) (problems []string) {
	for _, d := range status.Deliverers {
		waiting := now.Sub(slices.MaxFunc([]time.Time{d.WaitingFrom, d.DeliveredAt}, time.Time.Compare))
		switch {
		case d.Failed > 0:
			problems = append(problems, fmt.Sprintf("deliverer %s fails on bucket %d (%d attempts; %d buckets in all): %s",
				d.Name, d.FailedBucket, d.Attempts, d.Failed, d.LastError))
		case d.Waiting == 0 || waiting < stallTime || len(problems) > 0: // an earlier deliverer is the cause
		case runs(status, config.Deliverer):
			problems = append(problems, fmt.Sprintf("deliverer %s has %d buckets waiting, and has delivered none for %s", d.Name, d.Waiting, waiting.Round(time.Second)))
		default:
			problems = append(problems, fmt.Sprintf("deliverer %s has %d buckets waiting, and no gateway has the deliverer role", d.Name, d.Waiting))
		}
	}
	for _, b := range status.Held {
		problems = append(problems, "a delivered bucket is kept: "+b.Problem)
	}
	return problems
}

func runs(status sink.FeedStatus, role config.Role) bool {
	return slices.ContainsFunc(status.Gateways, func(g sink.Gateway) bool { return strings.Contains(g.Roles, string(role)) })
}
