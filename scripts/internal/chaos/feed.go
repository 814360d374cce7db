package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

// A main feed is named for its kind of stream. Limits get cumulative acknowledgements, and a work queue single ones.
const (
	limits    = "limits"
	workQueue = "workqueue"
)

var streamKinds = []string{limits, workQueue}

// The side feeds have few messages, and all the features that the main ones lack.
const (
	fanout       = "fanout"
	captured     = "captured"
	sharedLimits = "shared_limits"
	sharedQueue  = "shared_queue"
	kept         = "kept"
	receipts     = "receipts"
	// mainPerSide is how many messages the main feeds get for each one of a side feed.
	mainPerSide = 50
)

var sideFeedNames = []string{fanout, captured, sharedLimits, sharedQueue, kept, receipts}

// publishBatch is how many messages may be unconfirmed at once.
const publishBatch = 1000

// A feed is a source, its producer, and the places that its messages must reach.
type feed struct {
	name, file string
	places     []place
	send       func(ctx context.Context, messages []int) (unconfirmed []int, err error)
	js         jetstream.JetStream
	replicas   int

	publishing sync.Mutex   // while held by another, every message sent is confirmed
	published  atomic.Int64 // the messages numbered below this are confirmed
	resent     atomic.Int64
	throttled  atomic.Bool // its producer sends no trickle
	sharing
}

// newFeed returns a feed by its name. All feeds share two dimensions.
func (s *site) newFeed(name string) *feed {
	f := &feed{name: name, js: s.js, replicas: len(s.queueAddresses)}
	f.places, f.send = f.star(), f.sendToStream
	switch name {
	case fanout:
		f.file, f.places = fanoutFile, append(f.places, fanoutPlaces()...)
	case captured:
		f.file, f.places = strings.Replace(capturedFile, warehouseURL, s.application.url, 1), append(f.places, capturedPlaces()...)
		f.send = s.application.send
	case kept:
		f.file, f.places[0] = keptFile, restoredFirst(f.places[0])
	case receipts:
		f.file, f.places = receiptsFile, append(f.places, receiptPlaces()...)
	case sharedLimits, sharedQueue:
		f.widthMax = s.widenings()
		f.file = f.salesFile(f.filter()) + "bucket: {max_age: 2s}\n"
	default:
		f.file = f.salesFile(name)
	}
	return f
}

func (f *feed) salesFile(subject string) string {
	return strings.NewReplacer("name: sales", "name: "+f.name, "SALES", f.stream(), "subject: sales", "subject: "+subject,
		"fact_sales", f.fact(), "terminal_hours", f.aggregate()).Replace(pos.Feed)
}

func (f *feed) stream() string    { return strings.ToUpper(f.name) }
func (f *feed) consumer() string  { return "bucketgate_" + f.name }
func (f *feed) fact() string      { return "fact_" + f.name }
func (f *feed) aggregate() string { return "hours_" + f.name }

func (f *feed) isSide() bool             { return slices.Contains(sideFeedNames, f.name) }
func (f *feed) isRejected(sale int) bool { return f.name != captured && isBad(sale) }
func (f *feed) isFiltered(sale int) bool { return f.name == fanout && (sale+1)%7 == 0 }

// saleOf gives the sale that a message tells of. Every hundredth message is a twin of the one before, and must arrive too.
func saleOf(message int) int {
	if message%100 == 99 {
		return message - 1
	}
	return message
}

// isBad picks sales whose messages must be rejected, some of them twins.
func isBad(sale int) bool { return sale%1000 == 298 || sale%1000 == 650 }

func (f *feed) payload(sale int) []byte {
	text := pos.SaleAt(sale).JSON()
	if f.name == kept {
		text = fmt.Appendf(nil, `{"booked":%q,%s`, f.eventTime(pos.SaleAt(sale)).Format(time.RFC3339), text[1:])
	}
	if f.name == receipts {
		text = receiptJSON(pos.SaleAt(sale))
	}
	switch {
	case !isBad(sale):
		return text
	case sale/1000%2 == 0:
		return text[:len(text)/2]
	default:
		return bytes.Replace(text, []byte(`"qty":`), []byte(`"qty":0.`), 1)
	}
}

func (f *feed) makeStream(ctx context.Context) error {
	config := jetstream.StreamConfig{Name: f.stream(), Subjects: []string{f.name}, Replicas: f.replicas}
	if f.name != limits && f.name != sharedLimits {
		config.Retention = jetstream.WorkQueuePolicy
	}
	if f.isShared() {
		config.Subjects = []string{f.name + ".>"}
	}
	return makeStream(ctx, f.js, config)
}

func (f *feed) streamInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := f.js.Stream(ctx, f.stream())
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// makeStream creates a stream. A running gateway may be first, and makes a work queue; if that is wrong, it goes again.
func makeStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	return until(ctx, recoveryTime, func() error {
		stream, err := js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = js.CreateStream(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("make stream %s: %w", config.Name, err)
		}
		if found := stream.CachedInfo().Config; found.Retention != config.Retention || !slices.Equal(found.Subjects, config.Subjects) {
			return errors.Join(fmt.Errorf("a gateway made stream %s first", config.Name), js.DeleteStream(ctx, config.Name))
		}
		return nil
	})
}

// publish sends the next messages, again and again until the queue has confirmed each. Their ids make that safe.
func (f *feed) publish(ctx context.Context, count int) error {
	for ; count > 0; count -= publishBatch {
		if err := f.publishBatch(ctx, min(count, publishBatch)); err != nil {
			return fmt.Errorf("publish to %s: %w", f.name, err)
		}
	}
	return nil
}

func (f *feed) publishBatch(ctx context.Context, count int) error {
	f.publishing.Lock()
	defer f.publishing.Unlock()
	return f.publishLocked(ctx, count)
}

func (f *feed) publishLocked(ctx context.Context, count int) error {
	unconfirmed := make([]int, count)
	for i := range unconfirmed {
		unconfirmed[i] = int(f.published.Load()) + i
	}
	if f.isShared() {
		unconfirmed = withForeign(unconfirmed)
	}
	foreign := len(unconfirmed) - count
	err := until(ctx, recoveryTime, func() (err error) {
		unconfirmed, err = f.send(ctx, unconfirmed)
		return err
	})
	if err == nil {
		f.published.Add(int64(count))
		f.foreign += foreign
	}
	return err
}

func (f *feed) sendToStream(ctx context.Context, messages []int) (unconfirmed []int, last error) {
	var futures []jetstream.PubAckFuture
	for i, message := range messages {
		subject, body := f.address(message)
		future, err := f.js.PublishAsync(subject, body, jetstream.WithMsgID(strconv.Itoa(message)), jetstream.WithRetryAttempts(0))
		if err != nil {
			unconfirmed, last = append(unconfirmed, messages[i:]...), err
			break
		}
		futures = append(futures, future)
	}
	for i, future := range futures {
		select {
		case ack := <-future.Ok():
			if ack.Duplicate {
				f.resent.Add(1)
			}
		case last = <-future.Err():
			unconfirmed = append(unconfirmed, messages[i])
		case <-ctx.Done():
			return messages, context.Cause(ctx)
		}
	}
	return unconfirmed, last
}

// produce publishes as fast as it can up to a quota that may grow, and a trickle beyond it, so that every fault finds
// work to disturb. It ends once it has met the quota and done is closed.
func (f *feed) produce(ctx context.Context, quota func() int, done <-chan struct{}) error {
	const every = 100 * time.Millisecond
	trickle := 50
	if f.isSide() {
		trickle = 10
	}
	for ctx.Err() == nil {
		owed := quota() - int(f.published.Load())
		if owed <= 0 {
			select {
			case <-done:
				if int(f.published.Load()) >= quota() {
					return nil
				}
			case <-time.After(every):
			}
		}
		if owed <= 0 && f.throttled.Load() {
			continue
		}
		if err := f.publish(ctx, max(owed, trickle)); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// pause stops the producers of some feeds, with every message confirmed.
func pause(feeds ...*feed) (resume func()) {
	for _, f := range feeds {
		f.publishing.Lock()
	}
	return func() {
		for _, f := range feeds {
			f.publishing.Unlock()
		}
	}
}
