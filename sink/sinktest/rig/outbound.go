package rig

import (
	"context"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// OutboundFeed publishes its sales, and also stores them in a fact.
const OutboundFeed = SalesColumns + `
deliver:
  out: {kind: publish, mq: {queue: OUT}, columns: [txn]}
  fact_sales: {kind: fact, columns: [txn]}
`

// OutputFunc adapts a function to outbound.Output.
type OutputFunc func(*outbound.Batch) error

// Send calls the function.
func (f OutputFunc) Send(_ context.Context, batch *outbound.Batch) error { return f(batch) }

// Receiver is an output that records what it is sent. A retry continues where the last attempt ended.
type Receiver struct {
	Batches, Rows, Recalled []string
	// Trouble is called before each row. Its error fails the send.
	Trouble func(row string) error
}

// Send records the batch's rows that have not been sent yet.
func (r *Receiver) Send(_ context.Context, batch *outbound.Batch) error {
	r.Batches = append(r.Batches, batch.Name)
	var number int64
	for row, err := range batch.Rows {
		if err != nil {
			return err
		}
		if number++; number <= batch.Sent.Load() {
			continue
		}
		text := rowText(batch.Columns, row)
		if r.Trouble != nil {
			if err := r.Trouble(text); err != nil {
				return err
			}
		}
		r.Rows = append(r.Rows, text)
		batch.Sent.Add(1)
	}
	return nil
}

// Recall records the batch's name, and reports whether that batch was sent.
func (r *Receiver) Recall(name string) (found bool, err error) {
	r.Recalled = append(r.Recalled, name)
	return slices.Contains(r.Batches, name), nil
}

func rowText(columns []schema.Column, row value.Row) string {
	cells := make([]string, len(row))
	for i, v := range row {
		if cells[i] = string(columns[i].Type.AppendText(nil, v)); v.IsNull() {
			cells[i] = Null
		}
	}
	return strings.Join(cells, "|")
}

// Receive gives a deliverer a new Receiver.
func Receive(g *Gateway, name string) *Receiver {
	r := new(Receiver)
	g.Deliverer(name).Output = r
	return r
}

// TroubleAt returns a Receiver.Trouble that fails on one row.
func TroubleAt(row string, err error) func(string) error {
	return func(sent string) error {
		if sent == row {
			return err
		}
		return nil
	}
}
