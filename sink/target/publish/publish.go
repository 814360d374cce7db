// Package publish is the kind of deliverer that sends each row to a queue. The code that sends the rows is in
// gateway/internal/deliver/publish.
package publish

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Kind is the publish deliverer.
var Kind = target.Kind{Keys: feedfile.Publish, Outbound: describe}

func describe(d *schema.Deliverer) *target.Outbound {
	return &target.Outbound{
		Columns: d.Publish.Columns,
		Residue: func(batch string) string {
			return fmt.Sprintf("its messages %s_* have gone to %s, and cannot be called back", batch, d.Publish.To)
		},
	}
}
