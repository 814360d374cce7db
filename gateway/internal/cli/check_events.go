package cli

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// checkSQL has the database read the feeds' own SQL, unless the database itself has failed its check.
func (a *app) checkSQL(ctx context.Context, feeds []*schema.Feed, result *checkReport) {
	if !result.OK || !slices.ContainsFunc(feeds, sink.HasSQL) {
		return
	}
	var notes []string
	store, err := a.openStore(sink.ReadOnly)
	if err == nil {
		defer store.Close()
		if notes, err = store.CheckSQL(ctx, feeds); !is[schema.Problems](err) {
			err = a.databaseError(err)
		}
	}
	result.add("SQL", "the statements of sql deliverers, jobs and metrics", notes, err)
}

// checkNotify leaves the webhook alone, since any request to it could reach somebody's pager.
func (a *app) checkNotify(ctx context.Context, q *queues.Queues, feed *schema.Feed, result *checkReport) {
	if feed.Notify == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var notes []string
	to := schema.Destination{NATS: feed.Notify}
	destination, err := q.Destination(ctx, to)
	if err == nil {
		notes, err = destination.Check(ctx)
	}
	result.add("notifications of "+feed.Name, to.String(), notes, err)
}
