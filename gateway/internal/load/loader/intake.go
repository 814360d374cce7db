package loader

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/load/fit"
)

// intake turns messages into the rows and rejects of the open bucket. It is the hot path, and allocates nothing
// for a good message of a feed without dedupe.
type intake struct {
	feed      *control.Feed
	fit       *fit.Check
	committed func(bucketer.Receipt) bool
	decoder   format.Decoder
	open      *bucketer.Bucket
	earlier   []*bucketer.Receipts // the receipts of earlier buckets, which may not be committed yet
	// keep, if set, is called with every message that the open bucket counts, in order and as it was received.
	keep        func(*source.Message)
	rejectBrake int64 // see Loader.rejectBrake

	braking bool // the open bucket alone has enough rejects to pause the feed
}

func (in *intake) begin(b *bucketer.Bucket) {
	in.open, in.braking = b, false
}

// stored counts the open bucket's messages that reach the database, as rows or as rejects.
func (in *intake) stored() int {
	t := in.open.Tally()
	return int(t.Loaded + t.Rejected)
}

func (in *intake) Room() int {
	if in.braking {
		return 0
	}
	return in.open.Room()
}

func (in *intake) Add(m *source.Message) {
	if in.open.Empty() {
		in.open.OpenedAt = time.Now()
	}
	if in.seen(m.Receipt) {
		in.open.AddRedelivery()
		return
	}
	if in.keep != nil {
		in.keep(m)
	}
	if in.open.Sample.Keeps(m.Receipt) {
		in.take(m)
	} else {
		in.open.AddShed(m.Receipt, in.keptBytes(m))
	}
	in.setID(m)
}

// setID stores the MQ id of the message that was added last, so that an operator can search for it.
func (in *intake) setID(m *source.Message) {
	if m.MQ != nil && m.MQ.ID != [len(m.MQ.ID)]byte{} {
		in.open.SetID((*bucketer.MessageID)(&m.MQ.ID))
	}
}

// keptBytes is the size of the archive's copy of a message, which takes memory even if the message gives no rows.
func (in *intake) keptBytes(m *source.Message) int {
	if in.keep == nil {
		return 0
	}
	return len(m.Payload)
}

// take reads a message into the open bucket.
func (in *intake) take(m *source.Message) {
	var decoded format.Decoded
	err := m.Flaw
	if err == nil {
		decoded, err = in.decoder.Decode(m)
	}
	if err == nil {
		err = in.fit.Fits(decoded.Rows)
	}
	switch {
	case err != nil:
		in.reject(m, err)
	case decoded.Filtered():
		in.open.AddFiltered(m.Receipt, in.keptBytes(m))
	default:
		in.open.AddRows(m.Receipt, len(m.Payload), decoded.Rows, decoded.NoLines)
		if in.feed.Dedupe != nil {
			in.open.KeepOriginal(bucketer.Reject{Payload: m.Payload, Envelope: m.Envelope(), Origin: m.Origin})
		}
	}
}

func (in *intake) reject(m *source.Message, reason error) {
	origin := m.Origin
	if origin == "" {
		origin = m.Receipt.String()
	}
	in.open.AddReject(m.Receipt, bucketer.Reject{Payload: m.Payload, Envelope: m.Envelope(), Origin: origin, Reason: reason.Error()})
	in.braking = in.rejectBrake > 0 && in.open.Tally().RejectSurplus() >= in.rejectBrake
}

// seen reports whether a message is a redelivery. Acknowledging it with the open bucket is safe, because the bucket
// with the first copy commits no later.
func (in *intake) seen(r bucketer.Receipt) bool {
	for _, receipts := range in.earlier {
		if receipts.Contains(r) {
			return true
		}
	}
	return in.open.Receipts().Contains(r) || in.committed(r)
}
