package rig

import (
	"fmt"
	"math"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// RefusedMessage returns a message that becomes a reject.
func RefusedMessage(seq int) Message {
	return Message{Receipt: Receipt(seq), Reject: bucketer.Reject{
		Payload: fmt.Appendf(nil, "payload %d", seq), Envelope: fmt.Appendf(nil, "envelope %d", seq), Reason: "bad",
	}}
}

// Fixed returns a replayed reject that now decodes as a sale.
func Fixed(r reject.Reject, txn int) Message {
	return Message{Receipt: r.Receipt(), Rows: Sales(txn, txn)[0].Rows}
}

// StoredRejects returns all the feed's rejects.
func StoredRejects(g *Gateway) (all []reject.Reject) {
	g.Helper()
	for after := (reject.Reject{}); ; after = all[len(all)-1] {
		page, err := reject.After(g.Ctx, g.Store, g.Feed.Name, after, math.MaxInt64)
		g.Must(err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}
