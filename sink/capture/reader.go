package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

const (
	// readLease is how long a reader that shows no sign of life keeps the others waiting.
	readLease  = 6 * time.Second
	renewEvery = readLease / 3
	// runsPerDelete keeps a statement small where rollbacks have left many holes.
	runsPerDelete = 100
)

var errReadElsewhere = errors.New("another gateway has taken the queue over, or the triggers or the database have changed, so this one gives its entries back")

// Reader takes a capture's entries in order. One reader at a time holds the queue, and the others wait.
//
// A transaction may commit after entries with higher numbers were read, so the reader keeps no plain place: it asks
// again for each number that it has not seen, until the transactions that could have taken it have ended.
//
// One goroutine calls Read and Cut, and another may call Delete. After any error the reader is closed.
type Reader struct {
	capture   *Table
	name      string
	in        installation // as it was when the reader got the queue; its id is zero until then
	scope     string
	renewedAt time.Time
	horizon   horizon
	page      page
	readTo    int64 // every entry up to it has been read

	mu      sync.Mutex
	batches []*Changes // the last is open; a deleted one stays until readTo has passed it
	acks    int64
	deleted int64 // the highest entry that is
}

// Changes are the entries read between two cuts.
type Changes struct {
	runs    []run
	count   int64
	highest int64
	newest  time.Time
	deleted bool
}

// run is the entries from first to last.
type run struct{ first, last int64 }

// Change is an entry. It is valid until the next is read.
type Change struct {
	Receipt   bucketer.Receipt
	No        int64
	Operation string
	At        time.Time
	Row       []byte // a JSON object: the row as it now is, or as it was before a delete
}

// NewReader takes the queue, if no other reader has it.
func (c *Table) NewReader(ctx context.Context) (*Reader, error) {
	r := &Reader{capture: c, name: rand.Text(), batches: []*Changes{{}}}
	if c.store.Dialect.Traits().SingleWriter {
		r.horizon.closed = math.MaxInt64
	}
	return r, r.lease(ctx)
}

func (r *Reader) leased() bool { return r.in.id != 0 }

// lease takes the queue if it is free, or keeps it.
func (r *Reader) lease(ctx context.Context) error {
	if r.leased() && time.Since(r.renewedAt) < renewEvery {
		return nil
	}
	if err := r.capture.store.Ping(ctx); err != nil {
		return err
	}
	record, now := r.capture.store.Dialect.Table(r.capture.record), r.capture.store.Now()
	r.renewedAt = time.Now()
	if r.leased() {
		settled := r.Settled()
		changed, err := r.capture.store.Update(ctx, "UPDATE "+record+" SET read_until = ?, settled_no = ? WHERE "+isLeased, now.Add(readLease), settled, r.name, r.ackCount())
		return stillLeased(changed, err)
	}
	in, err := r.capture.readable(ctx)
	if err != nil || in.readUntil.After(now) {
		return err
	}
	changed, err := r.capture.store.Update(ctx, "UPDATE "+record+" SET reader = ?, read_until = ? WHERE read_until IS NULL OR read_until <= ?", r.name, now.Add(readLease), now)
	if err != nil || changed == 0 {
		return err
	}
	// The reader before may have gone on until this moment.
	if in, err = r.capture.readable(ctx); err != nil {
		return err
	}
	r.in, r.scope, r.readTo = in, "changes/"+strconv.FormatInt(in.id, 10), in.settled
	r.page = newPage(in.fields, r.capture.traits.WholeRows)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acks, r.deleted = in.acks, in.settled
	return nil
}

// isLeased also fails in a database that was set back, where the numbers that the reader has passed come again.
const isLeased = "reader = ? AND ack_count >= ?"

func stillLeased(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errReadElsewhere
	}
	return err
}

func (r *Reader) ackCount() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acks
}

// Read offers take up to limit entries, until it reports that it has no room for another.
// It reports whether the queue had no more for this reader. With a limit of zero it only renews the lease.
func (r *Reader) Read(ctx context.Context, limit int, take func(*Change) (room bool)) (empty bool, err error) {
	if err := r.lease(ctx); err != nil || !r.leased() {
		return true, err
	}
	if limit == 0 {
		return false, nil
	}
	if err := r.capture.look(ctx, func(db sqldb.Runner) error { return r.fetch(ctx, db, limit) }); err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	open, empty := r.batches[len(r.batches)-1], r.page.complete
	reached := r.readTo
	for i := range r.page.changes {
		change := &r.page.changes[i]
		change.Receipt, reached = r.receipt(change), change.No
		open.add(change)
		r.horizon.seen = max(r.horizon.seen, change.No)
		if !take(change) && i < len(r.page.changes)-1 {
			empty = false
			break
		}
	}
	if empty {
		reached = r.horizon.seen
	}
	r.readTo = max(r.readTo, min(reached, r.horizon.closed))
	r.batches = slices.DeleteFunc(r.batches, func(b *Changes) bool { return b.deleted && (b.highest <= r.readTo || r.capture.traits.HiddenWriters) })
	return empty, nil
}

// fetch asks afterwards whether the reader holds the queue, so that no entry counts that another may have deleted.
func (r *Reader) fetch(ctx context.Context, db sqldb.Runner, limit int) error {
	if !r.capture.traits.HiddenWriters && r.horizon.due() {
		writers, err := sqldb.Ask(ctx, db, db.Dialect.Capturer.Writers, r.capture.queue)
		if err != nil {
			return err
		}
		r.horizon.advance(writers)
	}
	acks := r.ackCount()
	if err := r.page.read(ctx, db, r.capture.queue, r.unread(), limit); err != nil {
		return err
	}
	var rows int64
	err := db.One(ctx, "SELECT COUNT(*) FROM "+db.Dialect.Table(r.capture.record)+" WHERE "+isLeased, sqldb.Args{r.name, acks}, &rows)
	return stillLeased(rows, err)
}

// unread lists the numbers that have not been read. It leaves out deleted entries, which are dear to pass over.
func (r *Reader) unread() (spans []run) {
	var read []run
	r.mu.Lock()
	for _, b := range r.batches {
		if b.highest > r.readTo {
			read = append(read, b.runs...)
		}
	}
	r.mu.Unlock()
	slices.SortFunc(read, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	next := r.readTo + 1
	for _, done := range read {
		if next < done.first {
			spans = append(spans, run{next, done.first - 1})
		}
		next = max(next, done.last+1)
	}
	return append(spans, run{next, math.MaxInt64})
}

// receipt is stamped, as a database that was set back gives numbers again. Where writers are hidden, format 1 stored
// a digest instead, and ledgers and archives may still know the change by that.
func (r *Reader) receipt(c *Change) bucketer.Receipt {
	receipt := bucketer.Receipt{Scope: r.scope, Seq: uint64(c.No), Stamp: c.At.UnixMicro()}
	if r.capture.traits.HiddenWriters {
		binary.BigEndian.PutUint64(receipt.Digest[:8], uint64(c.No))
		binary.BigEndian.PutUint64(receipt.Digest[8:], uint64(r.in.id+c.At.UnixMicro()))
	}
	return receipt
}

func (b *Changes) add(c *Change) {
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].last+1 == c.No {
		b.runs[last].last = c.No
	} else {
		b.runs = append(b.runs, run{c.No, c.No})
	}
	b.count, b.highest = b.count+1, max(b.highest, c.No)
	if c.At.After(b.newest) {
		b.newest = c.At
	}
}

// Cut returns the entries read since it was last called.
func (r *Reader) Cut() *Changes {
	r.mu.Lock()
	defer r.mu.Unlock()
	cut := r.batches[len(r.batches)-1]
	if cut.count == 0 {
		return &Changes{}
	}
	r.batches = append(r.batches, &Changes{})
	return cut
}

// Delete takes entries off the queue for good, and no others that lie between them.
func (r *Reader) Delete(ctx context.Context, b *Changes) error {
	if b.count == 0 {
		return nil
	}
	d, acks := r.capture.store.Dialect, r.ackCount()
	err := r.capture.store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		err := stillLeased(tx.Change(ctx, "UPDATE "+d.Table(r.capture.record)+" SET ack_count = ack_count + 1, read_until = ? WHERE "+isLeased,
			r.capture.store.Now().Add(readLease), r.name, acks))
		if err != nil {
			return err
		}
		var deleted int64
		for runs := range slices.Chunk(b.runs, runsPerDelete) {
			ranges := make([]string, len(runs))
			for i, run := range runs {
				ranges[i] = fmt.Sprintf("change_no BETWEEN %d AND %d", run.first, run.last)
			}
			// The time spares new entries that have these numbers in a database that was set back.
			rows, err := tx.Change(ctx, "DELETE FROM "+d.Table(r.capture.queue)+" WHERE ("+strings.Join(ranges, " OR ")+") AND "+dialect.ChangedAtColumn+" < ?",
				b.newest.Add(time.Millisecond))
			if deleted += rows; err != nil {
				return err
			}
		}
		if deleted != b.count {
			return errReadElsewhere
		}
		return nil
	})
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		b.deleted, r.acks, r.deleted = true, acks+1, max(r.deleted, b.highest)
	}
	return err
}

// Settled returns the number up to which no entry is left, or can appear.
func (r *Reader) Settled() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	settled := min(r.readTo, r.deleted)
	for _, b := range r.batches {
		for _, run := range b.runs {
			if !b.deleted {
				settled = min(settled, run.first-1)
			}
		}
	}
	return settled
}

// Close frees the queue for another reader, who would otherwise wait for the lease to end.
func (r *Reader) Close(ctx context.Context) error {
	if !r.leased() {
		return nil
	}
	_, err := r.capture.store.Update(ctx, "UPDATE "+r.capture.store.Dialect.Table(r.capture.record)+" SET reader = NULL, read_until = NULL WHERE reader = ?", r.name)
	return err
}
