package cli

import (
	"context"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/deliverer"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/schema"
)

// checkOutlets tries the folders and queues that a feed's deliverers lead to, if this gateway delivers.
func (a *app) checkOutlets(ctx context.Context, q *queues.Queues, feed *schema.Feed, result *checkReport) {
	if !a.settings.Roles.Has(config.Deliverer) {
		return
	}
	for _, d := range feed.Deliverers {
		if outlet := deliverer.OutletOf(&d, q); outlet != nil {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			warnings, err := outlet.Check(ctx)
			cancel()
			result.add("deliverer "+d.Name, outlet.String(), warnings, err)
		}
	}
}
