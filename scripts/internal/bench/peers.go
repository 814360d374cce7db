package main

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	bucketSize   = 20_000 // the gateway's default, also used for the comparisons
	salesColumns = "txn_id bigint, terminal text, store int, ts timestamptz, product text, qty int, price numeric(12,2), customer text"
)

func (r *rig) serverVariables() []string {
	return []string{"NATS_URL=" + r.nats.URL(), "PG_URL=" + r.postgres.URL()}
}

func telegraf(ctx context.Context, r *rig) (sample, error) {
	// Create the consumer here, because Telegraf's own would be limited to 1,000 pending acknowledgements.
	_, err := r.js.CreatePushConsumer(ctx, r.workload.stream(), jetstream.ConsumerConfig{
		Durable: "telegraf", DeliverSubject: "to.telegraf", DeliverGroup: "telegraf",
		FilterSubject: r.workload.name, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: bucketSize,
	})
	if err != nil {
		return sample{}, err
	}
	return r.peer(ctx, "telegraf", r.telegrafProgram, "--strict-env-handling", "--config", r.telegrafConfig)
}

func bento(ctx context.Context, r *rig) (sample, error) {
	return r.peer(ctx, "bento", r.bentoProgram, "-c", r.bentoConfig)
}

// peer times another loader until its last acknowledgement. Both peers are fastest with GOGC=400.
func (r *rig) peer(ctx context.Context, consumer, program string, args ...string) (sample, error) {
	if _, err := r.db.ExecContext(ctx, "CREATE TABLE peer_sales ("+salesColumns+")"); err != nil {
		return sample{}, err
	}
	cmd := servers.Command(ctx, append(r.serverVariables(), "GOGC=400"), program, args...)
	s, err := r.measure(ctx, cmd, func(process *servers.Process) error {
		return process.Await(ctx, func() error { return r.acknowledged(ctx, consumer) })
	})
	if err != nil {
		return s, err
	}
	return s, salesIn("peer_sales").check(ctx, r.db, r.published)
}
