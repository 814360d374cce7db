package natsjs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

// minAckPending leaves room for many gateways, and for what a dead one held: they all draw on one budget.
const minAckPending = 1_000_000

func (c *client) ensureStream(ctx context.Context) (jetstream.StreamConfig, error) {
	info, err := c.streamInfo(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		info, err = c.createStream(ctx)
	}
	if err != nil {
		return jetstream.StreamConfig{}, err
	}
	return info.Config, c.checkStream(info.Config)
}

func (c *client) createStream(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:      c.stream,
		Subjects:  []string{c.subject},
		Storage:   jetstream.FileStorage,
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew,
		MaxBytes:  cmp.Or(c.opts.StreamMaxBytes, -1),
		Replicas:  c.opts.Replicas,
	})
	switch {
	case err == nil:
		c.log.Info("created the stream", zap.String("stream", c.stream), zap.String("subject", c.subject))
		return stream.CachedInfo(), nil
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return c.streamInfo(ctx)
	case refused(err):
		return nil, source.SetupErrorf("create stream %s for subject %s: %w; check the feed file, "+
			"BUCKETGATE_NATS_REPLICAS and BUCKETGATE_NATS_STREAM_MAX_BYTES", c.stream, c.subject, err)
	default:
		return nil, c.explain("create stream "+c.stream, err)
	}
}

func (n names) checkStream(stream jetstream.StreamConfig) error {
	carries := func(subject string) bool { return server.SubjectsCollide(subject, n.subject) }
	if hasUnlistedSubjects(stream) || slices.ContainsFunc(stream.Subjects, carries) {
		return nil
	}
	return source.SetupErrorf("stream %s carries %s, not the feed's subject %s; correct the feed file, or add the subject to the stream",
		n.stream, strings.Join(stream.Subjects, ", "), n.subject)
}

// ownsStream reports whether every message of the stream is the feed's.
func (n names) ownsStream(stream jetstream.StreamConfig) bool {
	if hasUnlistedSubjects(stream) {
		return n.subject == ">"
	}
	return !slices.ContainsFunc(stream.Subjects, func(subject string) bool { return !server.SubjectMatchesFilter(subject, n.subject) })
}

func hasUnlistedSubjects(stream jetstream.StreamConfig) bool {
	return stream.Mirror != nil || len(stream.Sources) > 0 || stream.SubjectTransform != nil
}

// removesOutOfOrder reports whether the stream drops messages other than its oldest. The server counts the removal of
// an unacknowledged message as its acknowledgement, and a cumulative one would take every earlier message with it.
func removesOutOfOrder(stream jetstream.StreamConfig) bool {
	return stream.MaxMsgsPerSubject > 0 || stream.AllowMsgTTL || stream.AllowRollup
}

func (c *client) ensureConsumer(ctx context.Context, stream jetstream.StreamConfig, needs source.Needs) (*jetstream.ConsumerInfo, error) {
	info, err := c.consumerInfo(ctx)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		info, err = c.createConsumer(ctx, stream, needs)
	}
	if err != nil {
		return nil, err
	}
	return info, c.checkConsumer(info.Config, stream)
}

func (c *client) createConsumer(ctx context.Context, stream jetstream.StreamConfig, needs source.Needs) (*jetstream.ConsumerInfo, error) {
	policy := jetstream.AckExplicitPolicy
	if stream.Retention == jetstream.LimitsPolicy && c.ownsStream(stream) && !removesOutOfOrder(stream) {
		policy = jetstream.AckAllPolicy
	}
	_, err := c.js.CreateConsumer(ctx, c.stream, jetstream.ConsumerConfig{
		Durable:       c.consumer,
		FilterSubject: c.subject,
		AckPolicy:     policy,
		AckWait:       cmp.Or(c.opts.AckWait, defaultAckWait),
		MaxAckPending: max(minAckPending, needs.BucketSize*(needs.Buckets+1)),
	})
	switch {
	case err == nil:
		c.log.Info("created the consumer", zap.String("consumer", c.consumer), zap.Bool("cumulative_acks", policy == jetstream.AckAllPolicy))
	case errors.Is(err, jetstream.ErrConsumerExists):
	case refused(err):
		return nil, source.SetupErrorf("create consumer %s of stream %s: %w", c.consumer, c.stream, err)
	default:
		return nil, c.explain("create consumer "+c.consumer, err)
	}
	return c.consumerInfo(ctx)
}

// checkConsumer refuses a consumer that could lose messages, or that we cannot pull from.
func (n names) checkConsumer(consumer jetstream.ConsumerConfig, stream jetstream.StreamConfig) error {
	filters := consumer.FilterSubjects
	if consumer.FilterSubject != "" {
		filters = []string{consumer.FilterSubject}
	}
	var flaw string
	switch {
	case consumer.DeliverSubject != "":
		flaw = "pushes its messages (DeliverSubject)"
	case consumer.AckPolicy != jetstream.AckExplicitPolicy && consumer.AckPolicy != jetstream.AckAllPolicy:
		flaw = fmt.Sprintf("does not wait for our acknowledgements (%s)", consumer.AckPolicy)
	case consumer.AckPolicy == jetstream.AckAllPolicy && removesOutOfOrder(stream):
		flaw = "would skip messages whenever the stream removes a later one (AckAll with MaxMsgsPerSubject, AllowMsgTTL or AllowRollup)"
	case consumer.MaxDeliver > 0:
		flaw = fmt.Sprintf("gives a message up after %d tries (MaxDeliver)", consumer.MaxDeliver)
	case consumer.HeadersOnly:
		flaw = "leaves out the payloads (HeadersOnly)"
	case len(consumer.PriorityGroups) > 0:
		flaw = "serves only named groups (PriorityGroups)"
	case len(filters) == 0 && !n.ownsStream(stream), len(filters) > 0 && !slices.Equal(filters, []string{n.subject}):
		flaw = fmt.Sprintf("reads %s, not the feed's subject %s (FilterSubject)", cmp.Or(strings.Join(filters, ", "), "the whole stream"), n.subject)
	default:
		return nil
	}
	return source.SetupErrorf("consumer %s of stream %s %s; change it, or delete it so that the gateway makes its own", n.consumer, n.stream, flaw)
}
