package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	probeCommand  = "pull-and-acknowledge"
	probeConsumer = "probe"
)

// loadCeiling returns a trial of the program given with -ceiling.
func loadCeiling(mode string) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		s, err := r.measure(ctx, servers.Command(ctx, r.serverVariables(), r.ceilingProgram, "load", strconv.Itoa(r.queued), mode), nil)
		if err != nil {
			return s, err
		}
		return s, salesIn("ceiling").check(ctx, r.db, r.published)
	}
}

// queueCeiling returns a trial that only pulls and acknowledges. It runs this program as a child process, so that there
// is a process to measure.
func queueCeiling(policy jetstream.AckPolicy) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		self, err := os.Executable()
		if err != nil {
			return sample{}, err
		}
		_, err = r.js.CreateConsumer(ctx, r.workload.stream(), jetstream.ConsumerConfig{
			Durable: probeConsumer, AckPolicy: policy, MaxAckPending: 10 * bucketSize,
		})
		if err != nil {
			return sample{}, err
		}
		s, err := r.measure(ctx, servers.Command(ctx, nil, self, probeCommand, r.nats.URL()), nil)
		if err != nil {
			return s, err
		}
		return s, r.acknowledged(ctx, probeConsumer)
	}
}

// pullAndAcknowledge empties the probe's consumer, pulling one bucket while it acknowledges the one before.
func pullAndAcknowledge(ctx context.Context, url string) error {
	js, err := connectJetStream(url)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := js.Consumer(ctx, sales.stream(), probeConsumer)
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	var acks errgroup.Group
	acks.SetLimit(1)
	for left := int(info.NumPending); left > 0; {
		batch, err := consumer.Fetch(min(left, bucketSize))
		if err != nil {
			return err
		}
		bucket := make([]jetstream.Msg, 0, bucketSize)
		for message := range batch.Messages() {
			bucket = append(bucket, message)
		}
		if len(bucket) == 0 {
			return errors.Join(fmt.Errorf("%d messages did not come", left), batch.Error())
		}
		left -= len(bucket)
		if info.Config.AckPolicy == jetstream.AckAllPolicy {
			bucket = bucket[len(bucket)-1:]
		}
		acks.Go(func() error { return acknowledge(ctx, bucket) })
	}
	return acks.Wait()
}

// acknowledge returns once the server has handled the last acknowledgement, and so all of them.
func acknowledge(ctx context.Context, messages []jetstream.Msg) error {
	last := len(messages) - 1
	for _, message := range messages[:last] {
		if err := message.Ack(); err != nil {
			return err
		}
	}
	return messages[last].DoubleAck(ctx)
}
