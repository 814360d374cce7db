package natsjs

import (
	"context"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

// watchedLedger notes the spans whose receipts are read.
type watchedLedger struct {
	source.Ledger
	read []bucketer.Span
}

func (l *watchedLedger) Commits(ctx context.Context, scope string, span bucketer.Span) ([]*bucketer.Receipts, error) {
	l.read = append(l.read, span)
	return l.Ledger.Commits(ctx, scope, span)
}

func TestAConsumerWithoutAFloorReadsNoReceiptsFromBeforeItsStart(t *testing.T) {
	r := newRig(t, limits)
	st.Publish(t, r, st.Numbers(1, 30))
	st.Must(t, r.stream.Purge(t.Context(), jetstream.WithPurgeSequence(11)))
	s := st.Open(t, r, 20)
	s.Expect(st.Numbers(11, 30))
	consumer, err := clientOf(s).consumerInfo(t.Context())
	st.Must(t, err)
	consumer.AckFloor.Stream = 0 // as a cluster of NATS 2.10 or 2.11 reports it

	ledger := &watchedLedger{Ledger: st.LedgerOf(t)}
	b := &batch{session: &session{client: clientOf(s), ledger: ledger}, deliveries: s.Cut().(*batch).deliveries}
	acks, err := b.cumulative(t.Context(), consumer)
	st.Must(t, err)
	if len(ledger.read) > 0 || !slices.Equal(acks, []delivery{{seq: 30, number: 20}}) {
		t.Errorf("read the receipts of %v, and acknowledged %v", ledger.read, acks)
	}
}
