package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const nodeShift = 10 * time.Second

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
	return f.rejoin(ctx, f.nodes[leader], f.programs.nats)
}

func (f *fault) leader(ctx context.Context, ofConsumer bool) (node int, err error) {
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

// rejoin starts a node, and waits until every stream has all its copies again: three copies outlive the loss of one.
func (f *fault) rejoin(ctx context.Context, node *servers.NATS, program string, env ...string) error {
	if err := node.RestartAs(ctx, program, env...); err != nil {
		return err
	}
	return until(ctx, recoveryTime, func() error { return node.CheckHealth(ctx) })
}

// shiftNode has a node with a wrong clock lead a stream, and so stamp its messages.
func (f *fault) shiftNode(ctx context.Context) error {
	sleep(ctx, time.Until(f.recreatedAt.Add(nodeShift)))
	shift, i := pick(f.random, -nodeShift, nodeShift), f.random.IntN(len(f.nodes))
	f.nodes[i].Stop()
	if err := f.rejoin(ctx, f.nodes[i], f.shifted.nats, shiftBy(shift)); err != nil {
		return err
	}
	struck := until(ctx, patience, func() error {
		stream, err := f.js.Stream(ctx, f.feed.stream())
		if err != nil {
			return err
		}
		if info := stream.CachedInfo(); info.Cluster.Leader == fmt.Sprint("n", i) {
			return checkShift(info.State.LastTime, shift)
		}
		preference := fmt.Appendf(nil, `{"placement":{"preferred":"n%d"}}`, i)
		if strings.HasPrefix(f.natsVersion, "2.10.") { // it refuses one, and picks a leader itself
			preference = nil
		}
		_, err = f.js.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN."+f.feed.stream(), preference, time.Second)
		sleep(ctx, time.Second/2)
		return errors.Join(errors.New("it does not lead"), err)
	})
	f.last(ctx, time.Second, 3*time.Second)
	f.nodes[i].Stop()
	f.shiftedAt = time.Now()
	if err := f.rejoin(ctx, f.nodes[i], f.programs.nats); err != nil {
		return err
	}
	return missed(struck)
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

// recreateStream deletes only what is in the ledger. Gateways may still hold copies, and acknowledgements to send.
func (f *fault) recreateStream(ctx context.Context) error {
	sleep(ctx, time.Until(f.shiftedAt.Add(nodeShift)))
	if err := f.feed.publish(ctx, publishBatch); err != nil { // so that there are sequences to reuse
		return err
	}
	f.feed.publishing.Lock()
	defer f.feed.publishing.Unlock()
	err := until(ctx, 2*patience, func() error { return f.checkLoaded(ctx, int(f.feed.published.Load()), f.feed) })
	if err != nil {
		return missed(err)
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
	err = f.feed.makeStream(ctx)
	f.recreatedAt = time.Now()
	return err
}
