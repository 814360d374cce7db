package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

// sharing is the state of a feed whose stream also carries other subjects. The feed's publishing lock guards it.
//
// Its subject has widthMax tokens "a", of which each widening turns the next into a wildcard: ours.a.a, ours.*.a, ours.*.*.
type sharing struct {
	width, widthMax int
	withholding     bool // every second message goes to a subject that the feed will read only after the next widening
	foreign         int  // messages that the stream must keep for somebody else
}

// widenings returns how often a run can widen a subject, at most.
func (o *options) widenings() int { return 1 + o.faults/max(len(o.kinds), 1) }

func (f *feed) isShared() bool         { return f.name == sharedLimits || f.name == sharedQueue }
func (f *feed) foreignSubject() string { return f.name + ".theirs" }

func (f *feed) filter() string {
	return f.name + ".ours" + strings.Repeat(".*", f.width) + strings.Repeat(".a", f.widthMax-f.width)
}

// withForeign puts a foreign message, which has a negative number, before every third one.
func withForeign(messages []int) (all []int) {
	for _, message := range messages {
		if message%3 == 0 {
			all = append(all, -message-1)
		}
		all = append(all, message)
	}
	return all
}

// address gives a message its subject and body. A foreign one is a good sale that matches none of the feed's.
func (f *feed) address(message int) (subject string, body []byte) {
	if message < 0 {
		sale := pos.SaleAt(-message)
		sale.ID = int64(message)
		return f.foreignSubject(), sale.JSON()
	}
	body = f.payload(saleOf(message))
	switch {
	case !f.isShared():
		return f.name, body
	case f.withholding && message%2 == 0:
		return strings.ReplaceAll(strings.Replace(f.filter(), ".a", ".b", 1), "*", "a"), body
	default:
		return strings.ReplaceAll(f.filter(), "*", "a"), body
	}
}

// checkForeign fails if the stream has lost a message of the other subject.
func (f *feed) checkForeign(ctx context.Context) error {
	if !f.isShared() {
		return nil
	}
	var info *jetstream.StreamInfo
	err := until(ctx, recoveryTime, func() error {
		stream, err := f.js.Stream(ctx, f.stream())
		if err == nil {
			info, err = stream.Info(ctx, jetstream.WithSubjectFilter(f.foreignSubject()))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("stream %s: %w", f.stream(), err)
	}
	if left := int(info.State.Subjects[f.foreignSubject()]); left < f.foreign {
		return fmt.Errorf("stream %s has only %d of the %d messages of %s", f.stream(), left, f.foreign, f.foreignSubject())
	}
	return nil
}

// auditForeign checks every feed's foreign messages. It must run before the gateways stop, since the embedded server
// stops with them.
func (s *site) auditForeign(ctx context.Context) error {
	var errs []error
	for _, f := range s.feeds {
		errs = append(errs, f.checkForeign(ctx))
	}
	return errors.Join(errs...)
}

// widenSubject widens the subject of both shared feeds. Each has first loaded past some messages that only the wider
// subject matches.
func (f *fault) widenSubject(ctx context.Context) error {
	feeds := f.feedsNamed(sharedLimits, sharedQueue)
	if err := f.leaveBacklog(ctx, feeds); err != nil {
		return err
	}
	if err := f.changeSubjects(ctx, feeds); err != nil {
		return err
	}
	return f.restartGateways(ctx, f.members...)
}

func (f *fault) leaveBacklog(ctx context.Context, feeds []*feed) error {
	defer pause(feeds...)()
	for _, feed := range feeds {
		feed.withholding = true
		err := feed.publishLocked(ctx, publishBatch)
		feed.withholding = false
		if err != nil {
			return err
		}
	}
	// Publish twice: loading the second batch makes a gateway record how far the consumer got with the first.
	for range 2 {
		if err := f.loadPastBacklog(ctx, feeds); err != nil {
			return err
		}
	}
	return nil
}

// changeSubjects stops the gateways and widens the feeds' subjects. It does not start them again.
func (f *fault) changeSubjects(ctx context.Context, feeds []*feed) error {
	defer pause(f.feeds...)()
	if err := f.stopGateways(); err != nil { // a gateway with the old feed file would recreate the old consumer
		return err
	}
	for _, feed := range feeds {
		narrow := feed.filter()
		feed.width++
		feed.file = strings.Replace(feed.file, narrow, feed.filter(), 1)
	}
	if err := f.writeFeeds(); err != nil {
		return err
	}
	for _, feed := range feeds {
		if err := f.dropConsumer(ctx, feed); err != nil {
			return fmt.Errorf("consumer %s: %w", feed.consumer(), err)
		}
	}
	return nil
}

func (s *site) dropConsumer(ctx context.Context, f *feed) error {
	if s.setup == embedded { // with the gateway stopped, only a command can reach its queue
		return s.command(ctx, "claim", f.name)
	}
	return until(ctx, recoveryTime, func() error {
		if err := s.js.DeleteConsumer(ctx, f.stream(), f.consumer()); !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return nil // an earlier try got no answer
	})
}

// loadPastBacklog publishes a little, and waits until the ledgers have everything but the backlog.
func (f *fault) loadPastBacklog(ctx context.Context, feeds []*feed) error {
	for _, feed := range feeds {
		if err := feed.publishLocked(ctx, 10); err != nil {
			return err
		}
	}
	for _, feed := range feeds {
		want := int(feed.published.Load()) - publishBatch/2
		if err := until(ctx, recoveryTime, func() error { return f.checkLoaded(ctx, want, feed) }); err != nil {
			return fmt.Errorf("feed %s: %w", feed.name, err)
		}
	}
	return nil
}
