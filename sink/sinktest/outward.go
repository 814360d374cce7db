package sinktest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

var outwardTests = tests{
	"every type leaves as it came":      typesLeave,
	"rows leave in order, at a grain":   rowsLeaveInOrder,
	"an outage keeps the order":         outletOutage,
	"a failure keeps the order":         outletFailure,
	"a slow receiver holds up no other": slowOutlet,
	"a crashed sender is relieved":      crashedSender,
	"a tampered partition never leaves": tamperedParcel,
	"a retraction names what has left":  retractedParcel,
	"a retraction overtakes a file":     overtakenFile,

	"a sender that lost its lease changes nothing": wokenSender,
	"a sender that lost its lease stops":           relievedSender,
	"a retry does not free a lease":                retryDuringSend,
	"a sender that is cut off stops":               cutOffSender,
	"a notifier that lost its lease frees nothing": wokenNotifier,
}

const outboundFeed = salesColumns + `
deliver:
  out: {kind: publish, mq: {queue: OUT}, columns: [txn]}
  fact_sales: {kind: fact, columns: [txn]}
`

type outletFunc func(*outbound.Batch) error

func (f outletFunc) Send(_ context.Context, parcel *outbound.Batch) error { return f(parcel) }

// receiver is an outlet that notes what it is sent, from where the last try ended.
type receiver struct {
	parcels, rows, recalled []string
	// trouble is asked before each row.
	trouble func(row string) error
}

func (r *receiver) Send(_ context.Context, parcel *outbound.Batch) error {
	r.parcels = append(r.parcels, parcel.Name)
	var number int64
	for row, err := range parcel.Rows {
		if err != nil {
			return err
		}
		if number++; number <= parcel.Sent.Load() {
			continue
		}
		text := rowText(parcel.Columns, row)
		if r.trouble != nil {
			if err := r.trouble(text); err != nil {
				return err
			}
		}
		r.rows = append(r.rows, text)
		parcel.Sent.Add(1)
	}
	return nil
}

func (r *receiver) Recall(name string) (found bool, err error) {
	r.recalled = append(r.recalled, name)
	return slices.Contains(r.parcels, name), nil
}

func rowText(columns []schema.Column, row value.Row) string {
	cells := make([]string, len(row))
	for i, v := range row {
		if cells[i] = string(columns[i].Type.AppendText(nil, v)); v.IsNull() {
			cells[i] = null
		}
	}
	return strings.Join(cells, "|")
}

func (g *gateway) receive(name string) *receiver {
	r := new(receiver)
	g.deliverer(name).Output = r
	return r
}

func troubleAt(row string, err error) func(string) error {
	return func(sent string) error {
		if sent == row {
			return err
		}
		return nil
	}
}

func typesLeave(s *site) {
	g := s.start(`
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
	out := g.receive("out")
	g.send(rows...)
	g.finish()
	s.equal("rows", out.rows, rows)
}

func rowsLeaveInOrder(s *site) {
	g := s.start(`
name: orders
event_time: ts
rows: lines
columns: {ts: timestamp, id: int, sku: {type: text(4), from: lines.sku}}
deliver:
  lines: {kind: publish, mq: {queue: OUT}, columns: [sku, id]}
  heads/all: {kind: export, path: out, grain: message}`)
	lines, heads := g.receive("lines"), g.receive("heads/all")
	const at = "2026-03-01T10:00:00Z|"
	g.load(message{receipt: receipt(1), rows: []string{at + "9|z", at + "9|a"}},
		message{receipt: receipt(2), rows: []string{at + "5|NULL"}, noLines: true}, message{receipt: receipt(3), rows: []string{at + "7|m"}})
	g.load(message{receipt: receipt(4), rows: []string{at + "3|NULL"}, noLines: true})
	g.finish()
	s.equal("lines", lines.rows, []string{"z|9", "a|9", "m|7"})
	s.equal("heads", heads.rows, []string{at + "9", at + "5", at + "7", at + "3"})
	s.equal("parcels, of which none is empty", []int{len(lines.parcels), len(heads.parcels)}, []int{1, 2})
	s.mentions(heads.parcels[1], "heads%2Fall_2", "Z_0000000002")
}

func outletOutage(s *site) {
	g, away := s.start(outboundFeed), errors.New("the receiver is away")
	first := g.receive("out")
	first.trouble = troubleAt("3", sink.Outage(away))
	g.load(sales(1, 4)...)
	g.load(sales(5, 6)...)
	for range 2 {
		_, _, err := g.deliverer("out").DeliverNext(s.ctx)
		s.failsWith(err, away)
	}
	g.drain("fact_sales")
	g.clean(1, 2)
	g.verify()

	other := s.start(outboundFeed)
	second := other.receive("out")
	other.finish()
	s.equal("rows", append(first.rows, second.rows...), numbers(1, 6))
	s.equal("the name of the first bucket", first.parcels, []string{second.parcels[0], second.parcels[0]})
	s.expect("SELECT row_count FROM ctrl_deliverer", "6", "6")
}

func outletFailure(s *site) {
	g := s.start(outboundFeed)
	out := g.receive("out")
	out.trouble = troubleAt("2", errors.New("too large"))
	g.load(sales(1, 3)...)
	g.load(sales(4, 4)...)
	g.expectFailure("out", 1)
	s.equal("delivered meanwhile", g.drain("out"), []int64{})
	s.expect("SELECT last_error FROM ctrl_bucket_deliverer WHERE status = 'failed'", "too large")
	out.trouble = nil
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.equal("rows", out.rows, numbers(1, 4))
}

// slowOutlet does everything else that a gateway does in the middle of a send, with its query open.
func slowOutlet(s *site) {
	g, other := s.start(outboundFeed), s.start(outboundFeed)
	out, second := g.receive("out"), other.receive("out")
	g.load(sales(1, 3)...)
	out.trouble = func(row string) error {
		if row == "2" {
			g.load(sales(4, 5)...)
			s.equal("facts", g.drain("fact_sales"), []int64{1, 2})
			s.eventually("the lease has the first row", func() bool {
				return len(s.query("SELECT bucket_id FROM ctrl_bucket_deliverer WHERE status = 'waiting' AND row_count = 1")) == 1
			})
			s.equal("the other gateway's try", other.deliverNext("out").Taken, true)
		}
		return nil
	}
	g.finish()
	s.equal("rows", out.rows, numbers(1, 5))
	s.equal("the other gateway's rows", second.rows, []string{})
}

func crashedSender(s *site) {
	g, alive := s.start(outboundFeed), true
	g.load(sales(1, 3)...)
	feed, err := control.OpenFeed(s.ctx, s.interrupted(func(string) bool { return alive }).open(), "sales")
	s.must(err)
	var name string
	crashing := deliver.All(feed)[0]
	crashing.Output = outletFunc(func(parcel *outbound.Batch) error {
		name, alive = parcel.Name, false
		return nil
	})
	_, _, err = crashing.DeliverNext(s.ctx)
	s.equal("the crash came between the send and its mark", []bool{name != "", err != nil}, []bool{true, true})

	out := g.receive("out")
	s.eventually("the lease runs out", func() bool { return !g.deliverNext("out").Taken })
	g.finish()
	s.equal("sent again, under the same name", append(out.parcels, out.rows...), []string{name, "1", "2", "3"})
}

func tamperedParcel(s *site) {
	g := s.start(outboundFeed)
	out := g.receive("out")
	g.load(sales(1, 3)...)
	s.exec("DELETE FROM " + s.staging("sales", 1) + " WHERE bucket_id = 1 AND txn = 2")
	failure := g.deliverNext("out").Failure
	s.equal("failed, with nothing sent", []bool{failure != nil, len(out.parcels) == 0}, []bool{true, true})
	s.mentions(failure.Error(), "somebody else has deleted some")
}

func retractedParcel(s *site) {
	g := s.start(outboundFeed + "  files: {kind: export, path: books, format: jsonl}\n")
	out, files := g.receive("out"), g.receive("files")
	g.load(sales(1, 3)...)
	g.finish()
	undone, err := replay.Retract(s.ctx, g.feed, 1, g.outletOf)
	s.must(err)
	s.mentions(undone[0].Stays, out.parcels[0], "MQ queue OUT", "cannot be called back")
	s.mentions(undone[2].Stays, files.parcels[0]+".jsonl, which is removed from books", "may have been read")
	s.equal("recalled", files.recalled, files.parcels)
	s.equal("messages recalled", out.recalled, []string{})
	s.equal("passed over by a replay", []bool{undone[0].Kept, undone[2].Kept}, []bool{true, false})
	g.verify()
}

// overtakenFile has a file appear only after a retraction has looked for it.
func overtakenFile(s *site) {
	const feed = salesColumns + "deliver: {files: {kind: export, path: books}}"
	g, operator := s.start(feed), s.start(feed)
	id := g.load(sales(1, 1)...).ID
	files := new(receiver)
	g.deliverer("files").Output = lateOutlet{files, func() { operator.retract(id) }}
	s.equal("called off", g.deliverNext("files").Taken, true)
	s.equal("files written", len(files.parcels), 1)
	s.equal("recalled", files.recalled, files.parcels)
}

// lateOutlet lets something happen between reading a parcel's last row and returning.
type lateOutlet struct {
	*receiver
	meanwhile func()
}

func (o lateOutlet) Send(ctx context.Context, parcel *outbound.Batch) error {
	defer o.meanwhile()
	return o.receiver.Send(ctx, parcel)
}
