package sinktest

import (
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// approvalsFeed fills dimensions in each of the ways that there are. In its tests "approved" comes last, and sorts first.
const approvalsFeed = `
name: approvals
event_time: ts
rows: lines
columns: {ts: timestamp, id: {type: text(8), from: lines.id}, state: {type: text(8), from: lines.state}}
deliver:
  dim_now: {kind: dimension, key: [id], attributes: [state]}
  dim_ever: {kind: dimension, key: [id], attributes: [state], history: true}
  fact_step: {kind: fact, columns: [id], dimensions: {dim_own: {key: [id], attributes: [state]}}}`

// states is a message with a line for each state of a member, all at one instant.
func states(r bucketer.Receipt, id string, states ...string) message {
	m := message{receipt: r}
	for _, state := range states {
		m.rows = append(m.rows, oClock(1)+"|"+id+"|"+state)
	}
	return m
}

func (g *gateway) expectApproved(ids ...string) {
	g.Helper()
	g.finish()
	var want []string
	for _, id := range ids {
		want = append(want, id+"|approved")
	}
	for _, name := range []string{"now", "ever", "own"} {
		g.expect(fmt.Sprintf("SELECT id, state FROM {dim_%s} WHERE %[1]s_key <> 0", name), want...)
	}
}

func fileRecord(file string, number uint64) bucketer.Receipt {
	return bucketer.Receipt{Scope: "file/" + file, Seq: number}
}

func laterWins(s *site) {
	g, sh := s.start(approvalsFeed), new(shelf)
	first := sh.load(g,
		states(receipt(1), "lines", "pending", "approved"),
		states(receipt(2), "bucket", "pending", "pending"), states(receipt(3), "bucket", "approved"),
		states(receipt(4), "across", "pending"),
	)
	second := sh.load(g, states(receipt(5), "across", "approved"))
	g.load(states(digest(9), "mq", "pending"), states(digest(8), "mq", "approved"), states(digest(7), "mq-two", "pending"))
	g.load(states(digest(6), "mq-two", "approved"))
	all := []string{"lines", "bucket", "across", "mq", "mq-two"}
	g.expectApproved(all...)
	for _, bucket := range []int64{second, first} {
		sh.replay(g, bucket, revive)
		g.expectApproved(all...)
	}
}

// redeliveredEvents has messages arrive after their successors, and buckets delivered after theirs.
func redeliveredEvents(s *site) {
	g, other := s.start(approvalsFeed), s.start(approvalsFeed)
	slow := other.reserve(states(digest(1), "slow", "pending"), states(receipt(9), "both", "approved"))
	g.load(states(receipt(2), "within", "approved"), states(receipt(1), "within", "pending"), states(receipt(4), "across", "approved"))
	g.load(states(receipt(3), "across", "pending"), states(digest(2), "slow", "approved"), states(receipt(8), "both", "pending"))
	g.load(states(fileRecord("a", 2), "file", "approved"))
	g.load(states(fileRecord("a", 1), "file", "pending"))
	g.deliver()
	other.commit(slow)
	g.expectApproved("within", "across", "slow", "both", "file")
}

// renumberedEvents has later messages with lower numbers, from the next file and from a stream that was made again.
// It also has a later message with an earlier stamp, from a server whose clock was set back.
func renumberedEvents(s *site) {
	g := s.start(approvalsFeed)
	stamped := func(seq int, stamp int64) bucketer.Receipt {
		r := receipt(seq)
		r.Stamp = stamp
		return r
	}
	g.load(states(fileRecord("a", 7), "within", "pending"), states(fileRecord("a", 8), "across", "pending"), states(fileRecord("b", 1), "within", "approved"))
	g.load(states(fileRecord("b", 2), "across", "approved"))
	g.load(states(stamped(50, 5000), "stream", "pending"), states(stamped(51, 5001), "clock", "pending"))
	g.load(states(stamped(52, 4000), "clock", "approved"))
	g.load(states(stamped(1, 6000), "stream", "approved"))
	g.expectApproved("within", "across", "stream", "clock")
}

func mendedEvent(s *site) {
	g := s.start(approvalsFeed)
	rejected := func(seq int) message {
		return message{receipt: receipt(seq), reject: bucketer.Reject{Origin: "here", Reason: "bad"}}
	}
	bucket := g.load(rejected(1), states(receipt(2), "early", "approved"), states(receipt(3), "late", "pending"), rejected(4)).ID
	g.deliver()
	mended := func(number int64) bucketer.Receipt {
		return (&reject.Reject{Bucket: bucket, Message: number}).Receipt()
	}
	g.load(states(mended(1), "early", "pending"), states(mended(4), "late", "approved"))
	g.expectApproved("early", "late")
}

// untimedEvents has a redelivered message, whose time of loading is later than its successor's.
func untimedEvents(s *site) {
	g := s.start("name: states\ncolumns: {id: text(8), state: text(8)}\ndeliver: {dim_now: {kind: dimension, key: [id], attributes: [state]}}")
	loaded := func(seq, second int, row string) message {
		return message{receipt: receipt(seq), rows: []string{row + "|" + time.Unix(int64(second), 0).UTC().Format(time.RFC3339)}}
	}
	g.load(loaded(2, 1, "within|approved"), loaded(1, 2, "within|pending"), loaded(4, 3, "across|approved"))
	g.load(loaded(3, 4, "across|pending"))
	g.finish()
	s.expect("SELECT id, state FROM {dim_now} WHERE now_key <> 0", "within|approved", "across|approved")
}

// unplacedEvents has staged rows, members and logged events without their place in the source, as release 0.1.0 left them.
func unplacedEvents(s *site) {
	const forget = " SET bg_arrival_no = NULL, bg_source_id = NULL, bg_source_no = NULL, bg_source_stamp = NULL"
	g, sh := s.start(approvalsFeed), new(shelf)
	first := sh.load(g, states(receipt(1), "stored", "pending"), states(receipt(2), "replayed", "pending"))
	g.load(states(receipt(3), "replayed", "approved"))
	g.deliver()
	staged := g.load(states(receipt(4), "stored", "approved"), states(receipt(5), "staged", "pending"), states(receipt(6), "staged", "approved")).ID
	for _, table := range []string{s.staging("approvals", staged), "{dim_now}", "{dim_own}",
		"{bg_log_dim_now}", "{bg_log_dim_own}", "{bg_log_dim_ever}"} {
		s.exec("UPDATE " + table + forget)
	}
	g.expectApproved("stored", "replayed", "staged")
	sh.replay(g, first)
	g.expectApproved("stored", "replayed", "staged")
}
