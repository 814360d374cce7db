// Package outputs lists the deliverers that write outside the database. It connects to nothing.
package outputs

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/deliver/export"
	"github.com/bucketgate/bucketgate/gateway/internal/deliver/publish"
	"github.com/bucketgate/bucketgate/gateway/internal/source/queues"
	"github.com/bucketgate/bucketgate/schema"
	exportkind "github.com/bucketgate/bucketgate/sink/target/export"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
	publishkind "github.com/bucketgate/bucketgate/sink/target/publish"
)

// all has one line for each kind of deliverer that has an output.
var all = map[schema.DelivererKind]func(*schema.Deliverer, *queues.Queues) Output{
	exportkind.Kind.Keys.Name: func(d *schema.Deliverer, _ *queues.Queues) Output {
		return export.New(d.Spec.(*exportkind.Spec))
	},
	publishkind.Kind.Keys.Name: func(d *schema.Deliverer, q *queues.Queues) Output { return publish.New(*d.Queue, q) },
}

// Output is where a deliverer writes, outside the database.
type Output interface {
	outbound.Output
	fmt.Stringer
	// Check tries to reach the output, and changes nothing. It returns warnings for an operator.
	Check(ctx context.Context) (warnings []string, err error)
}

// Of returns a deliverer's output, or nil if the deliverer stays in the database.
func Of(d *schema.Deliverer, q *queues.Queues) Output {
	if newOutput := all[d.Kind]; newOutput != nil {
		return newOutput(d, q)
	}
	return nil
}

// ForRecall returns a deliverer's output for a retraction. That may remove a batch but sends none, so it needs no
// queues.
func ForRecall(d *schema.Deliverer) outbound.Output { return Of(d, nil) }
