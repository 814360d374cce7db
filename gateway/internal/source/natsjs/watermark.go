package natsjs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

func (s *session) Mark(ctx context.Context) (bucketer.Mark, bool, error) {
	// The consumer is asked last: if it is still ours, the stream that answered was ours too.
	stream, err := s.streamInfo(ctx)
	if err != nil {
		return bucketer.Mark{}, false, err
	}
	consumer, err := s.sameConsumer(ctx)
	if err != nil {
		return bucketer.Mark{}, false, err
	}
	s.crowded = crowded(consumer)
	if err := s.puller.collect(); err != nil {
		return bucketer.Mark{}, false, err
	}

	mark := s.markOf(stream, consumer)
	if consumer.NumAckPending == 0 {
		if mark.Last, err = s.beforeNextWaiting(ctx, mark); err != nil {
			return bucketer.Mark{}, false, err
		}
	}
	if mark.Dense {
		err = s.checkNothingSkipped(ctx, mark)
	} else {
		err = judgeShared(ctx, s.ledger, stream, s.caughtUpAt, &mark)
	}
	if mark.Last == mark.Stored {
		s.caughtUpAt = mark.Stamp
	}
	mark.Last = min(mark.Last, s.lowestUnsettled()-1)
	return mark, true, err
}

// Dropped implements source.Dropper.
func (s *natsSource) Dropped(ctx context.Context, ledger source.Ledger) (mark bucketer.Mark, found bool, err error) {
	err = s.monitored(ctx, func(c *client) error {
		stream, err := c.streamInfo(ctx)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		mark, found = c.streamMark(stream), true
		if mark.Dense {
			return nil
		}
		return judgeShared(ctx, ledger, stream, 0, &mark)
	})
	return mark, found, err
}

func (n names) markOf(stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo) bucketer.Mark {
	mark := n.streamMark(stream)
	mark.Last = max(mark.Last, consumer.AckFloor.Stream)
	// A replicated consumer takes these two numbers from different moments.
	if consumer.NumAckPending == 0 && !replicated(consumer) {
		mark.Last = max(mark.Last, consumer.Delivered.Stream)
	}
	mark.Last = min(mark.Last, mark.Stored)
	return mark
}

// streamMark returns a watermark that covers only the messages that the stream no longer has.
func (n names) streamMark(stream *jetstream.StreamInfo) bucketer.Mark {
	mark := bucketer.Mark{
		Scope: n.stream, Last: max(stream.State.FirstSeq, 1) - 1, First: stream.State.FirstSeq, Stored: stream.State.LastSeq,
		Stamp: stream.TimeStamp.UnixNano(), Created: stream.Created.UnixNano(), Born: stream.Created.UnixNano(),
		Filter: int64(crc64.Checksum([]byte(n.subject), crc64.MakeTable(crc64.ISO))),
		Dense:  n.ownsStream(stream.Config) && !skipsNumbers(stream.Config),
	}
	mark.Dropped = mark.Last
	// A cluster gives a restored stream a new creation time, but its messages keep theirs.
	for _, stored := range []int64{stream.State.FirstTime.UnixNano(), stream.State.LastTime.UnixNano()} {
		if stored > 0 {
			mark.Born = min(mark.Born, stored)
		}
	}
	return mark
}

// checkNothingSkipped ends the session if the consumer has passed a message that the ledger lacks and the stream still
// has, so that the next one rewinds. Deleting a later message has that effect on a cumulative consumer.
func (s *session) checkNothingSkipped(ctx context.Context, mark bucketer.Mark) error {
	if mark.Last <= s.checkedTo {
		return nil
	}
	skipped, err := s.firstSkipped(ctx, s.ledger, mark)
	if err == nil && skipped > 0 {
		return fmt.Errorf("consumer %s has passed message %d of stream %s, which the warehouse lacks", s.consumer, skipped, s.stream)
	}
	if err == nil {
		s.checkedTo = mark.Last
	}
	return err
}

// beforeNextWaiting advances a watermark over the numbers that have no message for the feed. So a message deleted from
// the stream's end shows as a gap, and other subjects' messages are passed before their removal could look like a loss.
func (s *session) beforeNextWaiting(ctx context.Context, mark bucketer.Mark) (last uint64, err error) {
	if mark.Last == mark.Stored {
		return mark.Last, nil
	}
	next, err := s.storedFrom(ctx, mark.Last+1)
	if next.Seq == 0 {
		return mark.Stored, err
	}
	return min(mark.Stored, next.Seq-1), nil
}

// judgeShared says what may have been lost from a stream in which not every number is the feed's.
// caughtUpAt is when, by the server's clock, no message of the feed was last seen to wait.
func judgeShared(ctx context.Context, ledger source.Ledger, stream *jetstream.StreamInfo, caughtUpAt int64, mark *bucketer.Mark) (err error) {
	config := stream.Config
	keepsAll := config.Retention == jetstream.LimitsPolicy && !skipsNumbers(config)
	onlyReader := config.Retention == jetstream.WorkQueuePolicy && stream.State.Consumers == 1
	if !keepsAll && !onlyReader { // other subjects' messages go in ordinary operation
		mark.Dropped, err = droppedByLimits(ctx, ledger, stream, caughtUpAt, *mark)
	}
	if keepsAll || removesOutOfOrder(config) {
		mark.Deleted, mark.DeletedTo = int64(stream.State.NumDeleted), mark.Stored
	}
	if limit := config.MaxMsgsPerSubject; limit > 0 && !config.AllowMsgTTL && !config.AllowRollup { // a message goes once so many follow it
		mark.DeletedTo -= min(mark.DeletedTo, uint64(limit))
	}
	return err
}

// droppedByLimits returns the number up to which a stream's limits may have dropped messages that we had not read.
func droppedByLimits(ctx context.Context, ledger source.Ledger, stream *jetstream.StreamInfo, caughtUpAt int64, mark bucketer.Mark) (dropped uint64, _ error) {
	config, gone := stream.Config, max(mark.First, 1)-1
	if config.Discard == jetstream.DiscardOld && config.MaxMsgs > 0 && mark.Stored > uint64(config.MaxMsgs) {
		dropped = min(gone, mark.Stored-uint64(config.MaxMsgs))
	}
	if config.Discard == jetstream.DiscardOld && config.MaxBytes > 0 && stream.State.Bytes > uint64(config.MaxBytes)/2 {
		dropped = gone
	}
	if config.MaxAge == 0 || mark.Stamp-caughtUpAt < int64(config.MaxAge) {
		return dropped, nil
	}
	progress, err := ledger.Progress(ctx, mark.Scope)
	readTo := progress.Newest // what is unread was stored after this
	if progress.Passed >= progress.Stored {
		readTo = max(readTo, progress.MarkedAt)
	}
	if mark.Stamp-readTo >= int64(config.MaxAge) {
		dropped = gone
	}
	return dropped, err
}

func (s *session) lowestUnsettled() uint64 {
	lowest := uint64(math.MaxUint64)
	for _, a := range s.puller.queued() {
		lowest = min(lowest, a.seq)
	}
	if len(s.open.deliveries) > 0 {
		lowest = min(lowest, s.open.lowest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.cut {
		lowest = min(lowest, b.lowest)
	}
	return lowest
}
