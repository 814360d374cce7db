package e2e

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// sales returns good messages, numbered from 1, over ten terminals and two days.
func sales(count int) []string {
	start := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	messages := make([]string, count)
	for i := range messages {
		at := start.Add(48 * time.Hour / time.Duration(count) * time.Duration(i)).Format(time.RFC3339)
		messages[i] = fmt.Sprintf(`{"txn_id":%d,"terminal":"T%d","ts":%q,"qty":2,"price":12.95}`, i+1, i%10, at)
	}
	return messages
}

// expectSalesOnce checks that the warehouse has each of sales(count) once, and that the queue has none left.
func (s *site) expectSalesOnce(count int) {
	s.t.Helper()
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id), MIN(txn_id), MAX(txn_id) FROM fact_sales", fmt.Sprintf("%d %[1]d 1 %[1]d", count))
	s.expect("SELECT SUM(sales), SUM(units) FROM terminal_hours", fmt.Sprint(count, 2*count))
	s.run("verify")
	s.eventually("the queue is empty", func() bool {
		c := s.consumer("sales")
		return c.NumPending == 0 && c.NumAckPending == 0
	})
}

// expectQueued checks how many sales are not acknowledged.
func (s *site) expectQueued(count int) {
	s.t.Helper()
	if c := s.consumer("sales"); c.NumAckPending+int(c.NumPending) != count {
		s.t.Errorf("%d messages are unacknowledged and %d waiting; want %d in all", c.NumAckPending, c.NumPending, count)
	}
}

// createStream makes the stream of sales before any command does.
func (s *site) createStream(config jetstream.StreamConfig) {
	s.t.Helper()
	config.Name, config.Subjects = "SALES", []string{"sales"}
	_, err := s.js.CreateStream(s.t.Context(), config)
	s.must(err)
}

// loadingGateway starts the first gateway of sales, and waits until it has written a heartbeat and stored the queue's
// watermark.
func (s *site) loadingGateway() *process {
	s.t.Helper()
	gateway := s.gateway()
	s.await("SELECT (SELECT COUNT(*) FROM ctrl_gateway), (SELECT COUNT(*) FROM ctrl_sequence)", "1 1")
	return gateway
}

// fillingGateway returns a gateway that has count sales in its open bucket.
func (s *site) fillingGateway(count int) *process {
	s.t.Helper()
	s.publish("sales", sales(count)...)
	gateway := s.gateway()
	gateway.awaitLog("created the consumer")
	s.awaitHandedOut("sales", count)
	return gateway
}

// blockCommits locks the ledger row of sales, until the transaction ends.
func (s *site) blockCommits() *sql.Tx {
	s.t.Helper()
	return s.begin("UPDATE ctrl_feed SET commit_no = commit_no WHERE feed = 'sales'")
}
