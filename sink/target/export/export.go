// Package export is the kind of deliverer that writes a file for each bucket. The code that writes the files is in
// gateway/internal/deliver/export.
package export

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Kind is the export deliverer.
var Kind = target.Kind{Keys: feedfile.Export, Outbound: describe}

func describe(d *schema.Deliverer) *target.Outbound {
	spec := d.Export
	return &target.Outbound{
		Columns: spec.Columns,
		Residue: func(batch string) string {
			return fmt.Sprintf("its file %s.%s was not found in %s, and may have been read; "+
				"unless a consumer has taken it, retract again in the gateway's working directory",
				batch, spec.Format, spec.Path)
		},
		Recalled: func(batch string) string {
			return fmt.Sprintf("its file %s.%s, which is removed from %s, may have been read", batch, spec.Format, spec.Path)
		},
	}
}
