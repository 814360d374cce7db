package delivering

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// OutwardTests are the cases for export and publish.
var OutwardTests = rig.Tests{
	"every type leaves as it came":            typesLeave,
	"rows leave in order, at a grain":         rowsLeaveInOrder,
	"an outage keeps the order":               outputOutage,
	"a failure keeps the order":               outputFailure,
	"a slow receiver holds up no other":       slowOutput,
	"a crashed sender is relieved":            crashedSender,
	"a tampered partition never leaves":       tamperedBatch,
	"a retraction names what has left":        retractedBatch,
	"a retraction overtakes a file":           overtakenFile,
	"a retracted file that cannot be removed": overtakenFileThatStays,

	"a sender that lost its lease changes nothing": wokenSender,
	"a sender that lost its lease stops":           relievedSender,
	"a retry does not free a lease":                retryDuringSend,
	"a sender that is cut off stops":               cutOffSender,
	"a notifier that lost its lease frees nothing": wokenNotifier,
}

func typesLeave(s *rig.Site) {
	g := s.Start(`
name: kinds
event_time: ts
columns: {ts: timestamp, t: text(8), i: int, b: bigint, d: "decimal(31,5)", f: float, "true": bool, order: date}
deliver:
  out: {kind: export, path: out}`)
	rows := []string{
		"0001-02-02T00:00:00Z||-2147483648|-9223372036854775808|-99999999999999999999999999.99999|-9.999999999999998e+279|false|0001-01-01",
		"9999-11-29T23:59:59.999999Z|😀😀😀😀😀😀😀😀|2147483647|9223372036854775807|0.00001|1.0000000000000002e-280|true|9999-12-31",
		"1969-12-31T23:59:59.5Z|'\"\\?%\t\r\n|0|9007199254740993|9999999999.99999|0.1|true|1969-12-31",
		"2026-03-01T10:00:00Z|007  |-1|-1|100000000000000000000.00000|0|false|2024-02-29",
		"2026-03-01T10:00:00Z|1e3|1|1|10000000000.00001|100|false|2024-02-29",
		"2026-03-01T10:00:00Z|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
	}
	out := rig.Receive(g, "out")
	g.Send(rows...)
	g.Finish()
	s.Equal("rows", out.Rows, rows)
}

func rowsLeaveInOrder(s *rig.Site) {
	g := s.Start(`
name: orders
event_time: ts
rows: lines
columns: {ts: timestamp, id: int, sku: {type: text(4), from: lines.sku}}
deliver:
  lines: {kind: publish, mq: {queue: OUT}, columns: [sku, id]}
  heads/all: {kind: export, path: out, grain: message}`)
	lines, heads := rig.Receive(g, "lines"), rig.Receive(g, "heads/all")
	const at = "2026-03-01T10:00:00Z|"
	g.Load(rig.Message{Receipt: rig.Receipt(1), Rows: []string{at + "9|z", at + "9|a"}},
		rig.Message{Receipt: rig.Receipt(2), Rows: []string{at + "5|NULL"}, NoLines: true}, rig.Message{Receipt: rig.Receipt(3), Rows: []string{at + "7|m"}})
	g.Load(rig.Message{Receipt: rig.Receipt(4), Rows: []string{at + "3|NULL"}, NoLines: true})
	g.Finish()
	s.Equal("lines", lines.Rows, []string{"z|9", "a|9", "m|7"})
	s.Equal("heads", heads.Rows, []string{at + "9", at + "5", at + "7", at + "3"})
	s.Equal("batches, of which none is empty", []int{len(lines.Batches), len(heads.Batches)}, []int{1, 2})
	s.Mentions(heads.Batches[1], "heads%2Fall_2", "Z_0000000002")
}

func outputOutage(s *rig.Site) {
	g, away := s.Start(rig.OutboundFeed), errors.New("the receiver is away")
	first := rig.Receive(g, "out")
	first.Trouble = rig.TroubleAt("3", sink.Outage(away))
	g.Load(rig.Sales(1, 4)...)
	g.Load(rig.Sales(5, 6)...)
	for range 2 {
		_, _, err := g.Deliverer("out").DeliverNext(s.Ctx)
		s.FailsWith(err, away)
	}
	g.Drain("fact_sales")
	g.Clean(1, 2)
	g.Verify()

	other := s.Start(rig.OutboundFeed)
	second := rig.Receive(other, "out")
	other.Finish()
	s.Equal("rows", append(first.Rows, second.Rows...), rig.Numbers(1, 6))
	s.Equal("the name of the first bucket", first.Batches, []string{second.Batches[0], second.Batches[0]})
	s.Expect("SELECT row_count FROM ctrl_deliverer", "6", "6")
}

func outputFailure(s *rig.Site) {
	g := s.Start(rig.OutboundFeed)
	out := rig.Receive(g, "out")
	out.Trouble = rig.TroubleAt("2", errors.New("too large"))
	g.Load(rig.Sales(1, 3)...)
	g.Load(rig.Sales(4, 4)...)
	expectFailure(g, "out", 1)
	s.Equal("delivered meanwhile", g.Drain("out"), []int64{})
	s.Expect("SELECT last_error FROM ctrl_bucket_deliverer WHERE status = 'failed'", "too large")
	out.Trouble = nil
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Equal("rows", out.Rows, rig.Numbers(1, 4))
}

// slowOutput checks that a gateway can do all its other work in the middle of a send, while the send's query is open.
func slowOutput(s *rig.Site) {
	g, other := s.Start(rig.OutboundFeed), s.Start(rig.OutboundFeed)
	out, second := rig.Receive(g, "out"), rig.Receive(other, "out")
	g.Load(rig.Sales(1, 3)...)
	out.Trouble = func(row string) error {
		if row == "2" {
			g.Load(rig.Sales(4, 5)...)
			s.Equal("facts", g.Drain("fact_sales"), []int64{1, 2})
			s.Eventually("the lease has the first row", func() bool {
				return len(s.Query("SELECT bucket_id FROM ctrl_bucket_deliverer WHERE status = 'waiting' AND row_count = 1")) == 1
			})
			s.Equal("the other gateway's try", other.DeliverNext("out").Taken, true)
		}
		return nil
	}
	g.Finish()
	s.Equal("rows", out.Rows, rig.Numbers(1, 5))
	s.Equal("the other gateway's rows", second.Rows, []string{})
}

func crashedSender(s *rig.Site) {
	g, alive := s.Start(rig.OutboundFeed), true
	g.Load(rig.Sales(1, 3)...)
	feed, err := control.OpenFeed(s.Ctx, rig.InterruptedSite(s, func(string) bool { return alive }).Open(), "sales")
	s.Must(err)
	var name string
	crashing := deliver.All(feed)[0]
	crashing.Output = rig.OutputFunc(func(batch *outbound.Batch) error {
		name, alive = batch.Name, false
		return nil
	})
	_, _, err = crashing.DeliverNext(s.Ctx)
	s.Equal("the crash came between the send and its mark", []bool{name != "", err != nil}, []bool{true, true})

	out := rig.Receive(g, "out")
	s.Eventually("the lease runs out", func() bool { return !g.DeliverNext("out").Taken })
	g.Finish()
	s.Equal("sent again, under the same name", append(out.Batches, out.Rows...), []string{name, "1", "2", "3"})
}

func tamperedBatch(s *rig.Site) {
	g := s.Start(rig.OutboundFeed)
	out := rig.Receive(g, "out")
	g.Load(rig.Sales(1, 3)...)
	s.Exec("DELETE FROM " + s.Staging("sales", 1) + " WHERE bucket_id = 1 AND txn = 2")
	failure := g.DeliverNext("out").Failure
	s.Equal("failed, with nothing sent", []bool{failure != nil, len(out.Batches) == 0}, []bool{true, true})
	s.Mentions(failure.Error(), "somebody else has deleted some")
}

func retractedBatch(s *rig.Site) {
	g := s.Start(rig.OutboundFeed + "  files: {kind: export, path: books, format: jsonl}\n")
	out, files := rig.Receive(g, "out"), rig.Receive(g, "files")
	g.Load(rig.Sales(1, 3)...)
	g.Finish()
	undone, err := replay.Retract(s.Ctx, g.Feed, 1, g.OutputOf)
	s.Must(err)
	s.Mentions(undone[0].Stays, out.Batches[0], "MQ queue OUT", "cannot be called back")
	s.Mentions(undone[2].Stays, files.Batches[0]+".jsonl, which is removed from books", "may have been read")
	s.Equal("recalled", files.Recalled, files.Batches)
	s.Equal("messages recalled", out.Recalled, []string{})
	s.Equal("passed over by a replay", []bool{undone[0].Kept, undone[2].Kept}, []bool{true, false})
	g.Verify()
}

// overtakenFile tests an export file that appears only after a retraction has looked for it.
func overtakenFile(s *rig.Site) {
	const feed = rig.SalesColumns + "deliver: {files: {kind: export, path: books}}"
	g, operator := s.Start(feed), s.Start(feed)
	id := g.Load(rig.Sales(1, 1)...).ID
	files := new(rig.Receiver)
	g.Deliverer("files").Output = lateOutput{files, func() { operator.Retract(id) }}
	s.Equal("called off", g.DeliverNext("files").Taken, true)
	s.Equal("files written", len(files.Batches), 1)
	s.Equal("recalled", files.Recalled, files.Batches)
}

// overtakenFileThatStays is overtakenFile for a file that cannot be removed.
func overtakenFileThatStays(s *rig.Site) {
	const feed = rig.SalesColumns + "deliver: {files: {kind: export, path: books}}"
	g, operator := s.Start(feed), s.Start(feed)
	id := g.Load(rig.Sales(1, 1)...).ID
	g.Deliverer("files").Output = readOnlyOutput{lateOutput{new(rig.Receiver), func() { operator.Retract(id) }}}
	_, _, err := g.Deliverer("files").DeliverNext(s.Ctx)
	s.Mentions(fmt.Sprint(err), fs.ErrPermission.Error(), "`bucketgate retract 1` removes what was sent")
}

type readOnlyOutput struct{ lateOutput }

func (readOnlyOutput) Recall(string) (found bool, err error) { return false, fs.ErrPermission }

// lateOutput calls a function after reading a batch's last row, before it returns.
type lateOutput struct {
	*rig.Receiver
	meanwhile func()
}

func (o lateOutput) Send(ctx context.Context, batch *outbound.Batch) error {
	defer o.meanwhile()
	return o.Receiver.Send(ctx, batch)
}
