package loader

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

// intake turns messages into the rows and rejects of the open bucket. It is the hot path, and allocates nothing
// for a good message.
type intake struct {
	feed    *sink.Feed
	ledger  *sink.Ledger
	decoder format.Decoder
	open    *bucketer.Bucket
	earlier []*bucketer.Receipts // of buckets that may not be committed yet
}

func (in *intake) Room() int { return in.open.Room() }

func (in *intake) Add(m *source.Message) {
	if in.open.Empty() {
		in.open.OpenedAt = time.Now()
	}
	if in.seen(m.Receipt) {
		in.open.AddRedelivery()
		return
	}
	var decoded format.Decoded
	err := m.Flaw
	if err == nil {
		decoded, err = in.decoder.Decode(m)
	}
	if err == nil {
		err = in.feed.Fits(decoded.Rows)
	}
	if err == nil {
		in.open.AddRows(m.Receipt, len(m.Payload), decoded.Rows, decoded.NoLines)
		return
	}
	origin := m.Origin
	if origin == "" {
		origin = m.Receipt.String()
	}
	in.open.AddReject(m.Receipt, bucketer.Reject{Payload: m.Payload, Envelope: m.Envelope(), Origin: origin, Reason: err.Error()})
}

// seen finds a redelivery. It is acknowledged with the open bucket, which commits after any that has the first copy.
func (in *intake) seen(r bucketer.Receipt) bool {
	for _, receipts := range in.earlier {
		if receipts.Contains(r) {
			return true
		}
	}
	return in.open.Receipts().Contains(r) || in.ledger.Contains(r)
}
