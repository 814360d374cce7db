package deliverer

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/deliver/export"
	"github.com/bucketgate/bucketgate/gateway/internal/deliver/publish"
	"github.com/bucketgate/bucketgate/gateway/internal/source/queues"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// Outlet is where a deliverer leads, outside the database.
type Outlet interface {
	outbound.Output
	fmt.Stringer
	// Check tries the way there and changes nothing. It returns what an operator should know.
	Check(ctx context.Context) (warnings []string, err error)
}

// OutletOf returns nil for a deliverer that stays in the database.
func OutletOf(d *schema.Deliverer, q *queues.Queues) Outlet {
	switch {
	case d.Export != nil:
		return export.New(d.Export)
	case d.Publish != nil:
		return publish.New(d.Publish, q)
	default:
		return nil
	}
}
