package natsjs

import (
	"context"
	"fmt"
	"hash/crc64"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/bucketer"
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
		err = s.judgeShared(ctx, stream, &mark)
	}
	mark.Last = min(mark.Last, s.lowestUnsettled()-1)
	return mark, true, err
}

func (n names) markOf(stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo) bucketer.Mark {
	last := max(consumer.AckFloor.Stream, max(stream.State.FirstSeq, 1)-1)
	// A replicated consumer takes these two figures from different moments.
	if consumer.NumAckPending == 0 && !replicated(consumer) {
		last = max(last, consumer.Delivered.Stream)
	}
	mark := bucketer.Mark{
		Scope: n.stream, Last: min(last, stream.State.LastSeq), First: stream.State.FirstSeq, Stored: stream.State.LastSeq,
		Stamp: consumer.TimeStamp.UnixNano(), Created: stream.Created.UnixNano(), Born: stream.Created.UnixNano(),
		Filter: int64(crc64.Checksum([]byte(n.subject), crc64.MakeTable(crc64.ISO))),
		Dense:  n.ownsStream(stream.Config) && !skipsNumbers(stream.Config),
	}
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

// beforeNextWaiting moves a mark over the numbers that hold no message for the feed. So a message deleted from the
// stream's end shows as a gap, and other subjects' messages are passed before their going could raise a doubt.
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
func (s *session) judgeShared(ctx context.Context, stream *jetstream.StreamInfo, mark *bucketer.Mark) (err error) {
	config, gone := stream.Config, max(mark.First, 1)-1
	keepsAll := config.Retention == jetstream.LimitsPolicy && !skipsNumbers(config)
	onlyReader := config.Retention == jetstream.WorkQueuePolicy && stream.State.Consumers == 1
	if keepsAll || onlyReader {
		mark.Dropped = gone
	} else { // other subjects' messages go in ordinary operation
		mark.Dropped, err = s.droppedByLimits(ctx, stream, *mark)
	}
	if keepsAll || removesOutOfOrder(config) {
		mark.Deleted = int64(stream.State.NumDeleted)
	}
	if mark.Last == mark.Stored {
		s.caughtUpAt = mark.Stamp
	}
	return err
}

// droppedByLimits returns the number up to which a stream's limits may have dropped messages that we had not read.
func (s *session) droppedByLimits(ctx context.Context, stream *jetstream.StreamInfo, mark bucketer.Mark) (dropped uint64, _ error) {
	config, gone := stream.Config, max(mark.First, 1)-1
	if config.Discard == jetstream.DiscardOld && config.MaxMsgs > 0 && mark.Stored > uint64(config.MaxMsgs) {
		dropped = min(gone, mark.Stored-uint64(config.MaxMsgs))
	}
	if config.Discard == jetstream.DiscardOld && config.MaxBytes > 0 && stream.State.Bytes > uint64(config.MaxBytes)/2 {
		dropped = gone
	}
	if config.MaxAge == 0 || mark.Stamp-s.caughtUpAt < int64(config.MaxAge) {
		return dropped, nil
	}
	progress, err := s.ledger.Progress(ctx, s.stream)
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
