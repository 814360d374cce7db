package deliver

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// send hands an outbound deliverer's rows to its output.
func (p *part) send(ctx context.Context) error {
	b := p.rows.Bucket
	// After a replay, even an empty batch is sent, so that the output removes the earlier one.
	replaces := !b.ReplayedAt.IsZero() && !p.SendsForGood
	if p.count == 0 && !replaces {
		return nil
	}
	if p.Output == nil {
		return fmt.Errorf("this command cannot deliver to the kind %s; `bucketgate run` can", p.Kind)
	}
	started, batch := time.Now(), outbound.NewBatch(ctx, p.Binding, b, p.count)
	err := underLease(ctx, p.Binding, batch, func(ctx context.Context) error {
		if err := p.Feed.CheckPartition(ctx, p.Feed.Store.Read.Bulk(), b); err != nil {
			return err
		}
		return p.Output.Send(ctx, batch)
	})
	if err == nil { // a retraction may have tried to recall the batch before it had arrived
		err = p.recall(ctx)
	}
	p.took = time.Since(started)
	return err
}

// recall removes a retracted batch from the output. It returns a failure as an outage, so that it is logged, since a
// retracted delivery has no row to record it in.
func (p *part) recall(ctx context.Context) error {
	b := p.rows.Bucket
	if _, err := outbound.Recall(ctx, p.Binding, p.Output, b); err != nil {
		return sqldb.Outage(fmt.Errorf("%w; if the bucket is retracted, `bucketgate retract %d` removes what was sent", err, b.ID))
	}
	return nil
}
