package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func (f *fault) killNode(ctx context.Context) error {
	var leader int
	ofConsumer := pick(f.random, true, false)
	err := until(ctx, patience, func() (err error) {
		leader, err = f.leader(ctx, ofConsumer)
		return err
	})
	if err != nil {
		return missed(err)
	}
	f.nodes[leader].Kill()
	f.last(ctx, 0, 5*time.Second)
	if err := f.restartNode(ctx, leader); err != nil {
		return err
	}
	// A stream with three replicas survives the loss of only one, so wait for this node to recover before the next
	// fault.
	return until(ctx, recoveryTime, func() error { return f.nodes[leader].CheckHealth(ctx) })
}

func (f *fault) leader(ctx context.Context, ofConsumer bool) (node int, err error) {
	if len(f.nodes) == 1 {
		return 0, nil
	}
	stream, err := f.js.Stream(ctx, f.feed.stream())
	if err != nil {
		return 0, err
	}
	group := stream.CachedInfo().Cluster
	if ofConsumer {
		consumer, err := stream.Consumer(ctx, f.feed.consumer())
		if err != nil {
			return 0, err
		}
		group = consumer.CachedInfo().Cluster
	}
	if group == nil {
		return 0, errors.New("no node leads")
	}
	_, err = fmt.Sscanf(group.Leader, "n%d", &node)
	return node, err
}

func (f *fault) deleteConsumer(ctx context.Context) error {
	return missed(until(ctx, patience, func() error {
		consumer, err := f.js.Consumer(ctx, f.feed.stream(), f.feed.consumer())
		if err != nil {
			return err
		}
		if consumer.CachedInfo().NumAckPending == 0 {
			return errors.New("no gateway holds a message")
		}
		return f.js.DeleteConsumer(ctx, f.feed.stream(), f.feed.consumer())
	}))
}

func (f *fault) recreateStream(ctx context.Context) error {
	return f.recreate(ctx, func(*jetstream.StreamInfo) error { return nil })
}

// recreate deletes a stream and creates it again, once all of its messages are in the ledger. Gateways may still have
// copies of them, and unsent acknowledgements. It calls between while there is no stream.
func (f *fault) recreate(ctx context.Context, between func(old *jetstream.StreamInfo) error) error {
	if err := f.feed.publish(ctx, publishBatch); err != nil { // so that there are sequences to reuse
		return err
	}
	f.feed.publishing.Lock()
	defer f.feed.publishing.Unlock()
	err := until(ctx, 2*patience, func() error { return f.checkLoaded(ctx, int(f.feed.published.Load()), f.feed) })
	if err != nil {
		return missed(err)
	}
	old, err := f.feed.streamInfo(ctx)
	if err != nil {
		return missed(err)
	}
	if err := f.feed.checkForeign(ctx); err != nil {
		return err
	}
	err = until(ctx, recoveryTime, func() error {
		if err := f.js.DeleteStream(ctx, f.feed.stream()); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil // an earlier try got no answer
	})
	if err != nil {
		return fmt.Errorf("delete stream %s: %w", f.feed.stream(), err)
	}
	f.feed.foreign = 0
	return errors.Join(between(old), f.feed.makeStream(ctx))
}
