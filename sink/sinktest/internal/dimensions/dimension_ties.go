package dimensions

import (
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// approvalsFeed fills dimensions in every possible way. In its tests "approved" is the last state, but the first in
// sort order.
const approvalsFeed = `
name: approvals
event_time: ts
rows: lines
columns: {ts: timestamp, id: {type: text(8), from: lines.id}, state: {type: text(8), from: lines.state}}
deliver:
  dim_now: {kind: dimension, key: [id], attributes: [state]}
  dim_ever: {kind: dimension, key: [id], attributes: [state], history: true}
  fact_step: {kind: fact, columns: [id], dimensions: {dim_own: {key: [id], attributes: [state]}}}`

// states returns a message with one line for each state of a member, all with the same time.
func states(r bucketer.Receipt, id string, states ...string) rig.Message {
	m := rig.Message{Receipt: r}
	for _, state := range states {
		m.Rows = append(m.Rows, rig.OClock(1)+"|"+id+"|"+state)
	}
	return m
}

func expectApproved(g *rig.Gateway, ids ...string) {
	g.Helper()
	g.Finish()
	var want []string
	for _, id := range ids {
		want = append(want, id+"|approved")
	}
	for _, name := range []string{"now", "ever", "own"} {
		g.Expect(fmt.Sprintf("SELECT id, state FROM {dim_%s} WHERE %[1]s_key <> 0", name), want...)
	}
}

func fileRecord(file string, number uint64) bucketer.Receipt {
	return bucketer.Receipt{Scope: "file/" + file, Seq: number}
}

func laterWins(s *rig.Site) {
	g, sh := s.Start(approvalsFeed), new(rig.Shelf)
	first := sh.Load(g,
		states(rig.Receipt(1), "lines", "pending", "approved"),
		states(rig.Receipt(2), "bucket", "pending", "pending"), states(rig.Receipt(3), "bucket", "approved"),
		states(rig.Receipt(4), "across", "pending"),
	)
	second := sh.Load(g, states(rig.Receipt(5), "across", "approved"))
	g.Load(states(rig.Digest(9), "mq", "pending"), states(rig.Digest(8), "mq", "approved"), states(rig.Digest(7), "mq-two", "pending"))
	g.Load(states(rig.Digest(6), "mq-two", "approved"))
	all := []string{"lines", "bucket", "across", "mq", "mq-two"}
	expectApproved(g, all...)
	for _, bucket := range []int64{second, first} {
		sh.Replay(g, bucket, rig.Revive)
		expectApproved(g, all...)
	}
}

// redeliveredEvents tests messages that arrive after their successors, and buckets delivered after theirs.
func redeliveredEvents(s *rig.Site) {
	g, other := s.Start(approvalsFeed), s.Start(approvalsFeed)
	slow := other.Reserve(states(rig.Digest(1), "slow", "pending"), states(rig.Receipt(9), "both", "approved"))
	g.Load(states(rig.Receipt(2), "within", "approved"), states(rig.Receipt(1), "within", "pending"), states(rig.Receipt(4), "across", "approved"))
	g.Load(states(rig.Receipt(3), "across", "pending"), states(rig.Digest(2), "slow", "approved"), states(rig.Receipt(8), "both", "pending"))
	g.Load(states(fileRecord("a", 2), "file", "approved"))
	g.Load(states(fileRecord("a", 1), "file", "pending"))
	g.Deliver()
	other.Commit(slow)
	expectApproved(g, "within", "across", "slow", "both", "file")
}

// renumberedEvents tests later messages with lower numbers, from the next file and from a stream that was made again.
// It also has a later message with an earlier stamp, from a server whose clock was set back.
func renumberedEvents(s *rig.Site) {
	g := s.Start(approvalsFeed)
	stamped := func(seq int, stamp int64) bucketer.Receipt {
		r := rig.Receipt(seq)
		r.Stamp = stamp
		return r
	}
	g.Load(states(fileRecord("a", 7), "within", "pending"), states(fileRecord("a", 8), "across", "pending"), states(fileRecord("b", 1), "within", "approved"))
	g.Load(states(fileRecord("b", 2), "across", "approved"))
	g.Load(states(stamped(50, 5000), "stream", "pending"), states(stamped(51, 5001), "clock", "pending"))
	g.Load(states(stamped(52, 4000), "clock", "approved"))
	g.Load(states(stamped(1, 6000), "stream", "approved"))
	expectApproved(g, "within", "across", "stream", "clock")
}

func mendedEvent(s *rig.Site) {
	g := s.Start(approvalsFeed)
	rejected := func(seq int) rig.Message {
		return rig.Message{Receipt: rig.Receipt(seq), Reject: bucketer.Reject{Origin: "here", Reason: "bad"}}
	}
	bucket := g.Load(rejected(1), states(rig.Receipt(2), "early", "approved"), states(rig.Receipt(3), "late", "pending"), rejected(4)).ID
	g.Deliver()
	mended := func(number int64) bucketer.Receipt {
		return (&reject.Reject{Bucket: bucket, Message: number}).Receipt()
	}
	g.Load(states(mended(1), "early", "pending"), states(mended(4), "late", "approved"))
	expectApproved(g, "early", "late")
}

// untimedEvents tests a redelivered message, whose time of loading is later than its successor's.
func untimedEvents(s *rig.Site) {
	g := s.Start("name: states\ncolumns: {id: text(8), state: text(8)}\ndeliver: {dim_now: {kind: dimension, key: [id], attributes: [state]}}")
	loaded := func(seq, second int, row string) rig.Message {
		return rig.Message{Receipt: rig.Receipt(seq), Rows: []string{row + "|" + time.Unix(int64(second), 0).UTC().Format(time.RFC3339)}}
	}
	g.Load(loaded(2, 1, "within|approved"), loaded(1, 2, "within|pending"), loaded(4, 3, "across|approved"))
	g.Load(loaded(3, 4, "across|pending"))
	g.Finish()
	s.Expect("SELECT id, state FROM {dim_now} WHERE now_key <> 0", "within|approved", "across|approved")
}

// unplacedEvents tests staged rows, members and logged events without their place in the source, as release 0.1.0 left
// them.
func unplacedEvents(s *rig.Site) {
	const forget = " SET bg_arrival_no = NULL, bg_source_id = NULL, bg_source_no = NULL, bg_source_stamp = NULL"
	g, sh := s.Start(approvalsFeed), new(rig.Shelf)
	first := sh.Load(g, states(rig.Receipt(1), "stored", "pending"), states(rig.Receipt(2), "replayed", "pending"))
	g.Load(states(rig.Receipt(3), "replayed", "approved"))
	g.Deliver()
	staged := g.Load(states(rig.Receipt(4), "stored", "approved"), states(rig.Receipt(5), "staged", "pending"), states(rig.Receipt(6), "staged", "approved")).ID
	for _, table := range []string{
		s.Staging("approvals", staged), "{dim_now}", "{dim_own}",
		"{bg_log_dim_now}", "{bg_log_dim_own}", "{bg_log_dim_ever}",
	} {
		s.Exec("UPDATE " + table + forget)
	}
	expectApproved(g, "stored", "replayed", "staged")
	sh.Replay(g, first)
	expectApproved(g, "stored", "replayed", "staged")
}
