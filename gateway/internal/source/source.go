// Package source is the contract between the loader and a queue. It connects to nothing. Each kind of source is a
// package in this folder, which package builtin lists.
package source

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

// Source is the queue of one feed. Making one connects to nothing, and its methods may be called concurrently.
// An error that only a change of settings can fix is a *SetupError; any other is an outage, and is retried.
type Source interface {
	// Open connects, and creates what is missing.
	Open(ctx context.Context, needs Needs) (Session, error)
	// Check tries the connection and changes nothing. It returns what an operator should know.
	Check(ctx context.Context, needs Needs) (warnings []string, err error)
	// Backlog counts what is not yet acknowledged.
	Backlog(ctx context.Context) (Backlog, error)
	// Close frees what the source keeps between calls.
	Close() error
}

// Writable is a source that the gateway can also send messages to.
type Writable interface {
	Source
	// Publisher connects for sending, and creates what is missing.
	Publisher(ctx context.Context) (Publisher, error)
}

// Replay is a source of messages that the gateway has taken once before. They are the way to try a corrected feed file,
// so the brake on rejects neither stops nor counts them.
type Replay interface {
	Source
	Replays()
}

// Claimable is a source that keeps a reader's place itself, which can then serve only one warehouse.
type Claimable interface {
	Source
	// Claim gives that place to the warehouse of the ledger in needs, and says what it has done.
	Claim(ctx context.Context, needs Needs) (outcome string, err error)
}

// Dropper is a source that can say, without a session, which messages it no longer has.
type Dropper interface {
	Source
	// Dropped returns a watermark that covers only those, or false if there is no queue. It changes nothing.
	Dropped(ctx context.Context, ledger Ledger) (mark bucketer.Mark, found bool, err error)
}

// Needs describes the loader to its source.
type Needs struct {
	// BucketSize and Buckets say how much it keeps unacknowledged, so that the queue's limits can be compared with that.
	BucketSize int
	Buckets    int // at once, the open one included
	// Ledger may be nil for Check, which then asks nothing of the warehouse.
	Ledger Ledger
}

// Backlog is a queue's lag.
type Backlog struct {
	Waiting        int64 // not handed out yet
	Unacknowledged int64 // handed out to some gateway
	Unknown        bool  // the queue cannot tell
	// Missed says why messages are not reaching the queue, if it knows of that.
	Missed string
}

// Session is one connection's life. The first error from it or from one of its batches ends it:
// the loader closes it and opens another. One goroutine calls Receive, Cut and Mark.
type Session interface {
	// Receive adds messages to the intake until that has no room or the session pauses.
	// It returns within about PollInterval, so that the loader can watch the bucket's age.
	Receive(ctx context.Context, into Intake) (Pause, error)
	// Cut ends the batch of messages added since the last Cut.
	Cut() Batch
	// Mark returns the queue's watermark: how far it has got, below any message that this session still has. It reports
	// false where a missing number cannot mean a loss.
	Mark(ctx context.Context) (bucketer.Mark, bool, error)
	// Close gives back every message that was not acknowledged. No Ack is running or follows.
	Close() error
}

// FileSession is a session whose source keeps no place of its own, so that the ledger keeps it.
type FileSession interface {
	Session
	// Resume comes before the first Receive. The feed is the version that will decode the messages.
	Resume(feed *schema.Feed, files []bucketer.File)
	// Progress returns the files that have moved on since it was last called. It is called with each Cut.
	Progress() []bucketer.File
}

// PollInterval is how long Receive waits on a quiet queue.
const PollInterval = 100 * time.Millisecond

// Pause is why Receive returned.
type Pause struct {
	// Empty says that the queue had nothing more to hand out, and that nothing is on its way.
	Empty bool
	// Limit names the queue's setting that keeps it from handing out more until the open batch is acknowledged.
	Limit string
	// Progress says that a FileSession has some to store, even if no message has come.
	Progress bool
}

// Intake is the open bucket, as a source sees it.
type Intake interface {
	// Room is how many more messages are likely to fit: one, until the first has shown their size. It is zero when the
	// bucket is full, and while a feed waits for its rate, which it may do from the start of a Receive.
	// A source that cannot keep a message for the next batch asks for no more than this at once.
	Room() int
	// Add takes a message, even when there is no room. It keeps no part of it.
	Add(m *Message)
}

// Batch is the messages of one bucket, redeliveries included.
type Batch interface {
	// Ack is called once the ledger has every message of the batch. Batches are acknowledged
	// one at a time and in order, while Receive goes on. For messages with digests, nil promises that
	// the queue has removed them for good.
	Ack(ctx context.Context) error
}

// Settled is the batch of a source that needs no acknowledgement.
type Settled struct{}

// Ack implements Batch.
func (Settled) Ack(context.Context) error { return nil }

// Ledger is what the warehouse has of a feed's stamped receipts, from all gateways.
type Ledger interface {
	// Progress returns how far a sequence has got.
	Progress(ctx context.Context, scope string) (bucketer.Progress, error)
	// Commits returns the receipts that reach into a span. Those of one set were committed together.
	Commits(ctx context.Context, scope string, span bucketer.Span) ([]*bucketer.Receipts, error)
	// Missing returns the numbers of a span that have no receipt since the stream was last created.
	Missing(ctx context.Context, scope string, p bucketer.Progress, span bucketer.Span) (bucketer.Spans, error)

	// Claim returns the warehouse's claim, which is zero before the first, and whether the feed has ever read a scope.
	Claim(ctx context.Context, scope string) (claim bucketer.Claim, hasRead bool, err error)
	// RenewClaim stores the claim's next generation, and returns it.
	RenewClaim(ctx context.Context) (bucketer.Claim, error)
	// DropClaim makes the next claim that of a new owner.
	DropClaim(ctx context.Context) error
}

// SetupError is a failure that retrying cannot fix. Its text names the cause and the setting.
type SetupError struct{ Err error }

// SetupErrorf is fmt.Errorf for a *SetupError.
func SetupErrorf(format string, args ...any) error {
	return &SetupError{Err: fmt.Errorf(format, args...)}
}

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }
