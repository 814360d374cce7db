package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestFaultKillBetweenTheTwoCommits(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("LOADERS=6", "BUCKET_SIZE=400") // the first bucket ends with the bad message
		s.publish("sales", slices.Insert(sales(999), 399, `{"amt":`)...)
		queue := s.relayQueue()
		queue.silenceAt("$JS.ACK.")
		gateway := s.start("run")
		gateway.awaitLog("bucket loaded")
		s.eventually("an acknowledgement is lost", queue.isSilent)
		gateway.kill()
		s.expectQueued(1000)

		queue.reconnect(s.t.Context())
		s.run("run", "--drain")
		s.expectSalesOnce(999)
		s.expect("SELECT COUNT(*) FROM ctrl_reject", "1")
		s.expect("SELECT message_count FROM ctrl_feed WHERE redelivered_count >= 400", "1000")
	})
}

func TestFaultConsumerAllowsTooFewPendingAcks(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.createStream(jetstream.StreamConfig{})
	_, err := s.js.CreateConsumer(t.Context(), "SALES", jetstream.ConsumerConfig{Durable: "bucketgate_sales", MaxAckPending: 1000})
	s.must(err)
	s.publish("sales", sales(50_000)...)
	s.start("check").wait(0).expectOutput("MaxAckPending 1000")

	gateway := s.gateway() // no drain, and an age limit of ten minutes
	s.await("SELECT message_count > 49000 FROM ctrl_feed", "true")
	gateway.stop()
	gateway.expectOutput("MaxAckPending 1000, so buckets close short of 20000 rows", "keeps buckets from filling")
	s.run("run", "--drain")
	s.expectSalesOnce(50_000)
}

func TestFaultStreamDropsUnreadMessages(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.createStream(jetstream.StreamConfig{MaxMsgs: 100})
		messages := sales(300)
		s.publish("sales", messages[:50]...)
		s.run("run", "--drain")
		s.run("verify")
		s.publish("sales", messages[50:]...)
		s.expectGap(51, 200)
		s.expect("SELECT COUNT(*), MIN(txn_id), MAX(txn_id) FROM fact_sales WHERE txn_id > 50", "100 201 300")
	})
}

func TestFaultRecreatedStreamDropsUnreadMessages(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		messages := sales(300)
		s.publish("sales", messages[:180]...)
		s.run("run", "--drain")
		s.must(s.js.DeleteStream(s.t.Context(), "SALES"))
		s.createStream(jetstream.StreamConfig{MaxMsgs: 100})
		s.publish("sales", messages[180:]...)
		s.expectGap(1, 20)
		s.expect("SELECT COUNT(*), MIN(txn_id), MAX(txn_id) FROM fact_sales WHERE txn_id > 180", "100 201 300")
	})
}

func TestManyGapsAreSummedUp(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.run("run", "--drain")
	s.publish("sales", sales(51)...)
	stream, err := s.js.Stream(t.Context(), "SALES")
	s.must(err)
	for seq := uint64(2); seq <= 50; seq += 2 {
		s.must(stream.DeleteMsg(t.Context(), seq))
	}
	s.start("run", "--drain").wait(0).expectOutput(`"gaps":15`)
	const rest = "and 15 more gaps, 25 messages in all"
	s.start("status").wait(1).expectOutput("messages 20-20", rest)
	s.start("verify").wait(1).expectOutput("messages 20-20", rest)
}

// expectGap drains, and checks that the log, the control tables, `status` and `verify` all report one gap.
func (s *site) expectGap(first, last int) {
	s.t.Helper()
	s.start("run", "--drain").wait(0).expectOutput("gap: ", fmt.Sprintf(`"first":%d,"last":%d`, first, last))
	s.expect("SELECT first_seq, last_seq FROM ctrl_gap", fmt.Sprint(first, last))
	gap := fmt.Sprintf("gap: messages %d-%d of SALES", first, last)
	s.start("status").wait(1).expectOutput(gap)
	s.start("verify").wait(1).expectOutput("MISMATCH", gap)
}

func TestFaultStreamOrConsumerDeletedUnderAGateway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		retention jetstream.RetentionPolicy
		remove    func(*site)
	}{
		"stream, so that sequences start again": {jetstream.LimitsPolicy, func(s *site) { s.must(s.js.DeleteStream(s.t.Context(), "SALES")) }},
		"consumer of a work queue":              {jetstream.WorkQueuePolicy, (*site).deleteConsumer},
		"consumer of a stream that keeps all":   {jetstream.LimitsPolicy, (*site).deleteConsumer},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sqliteSite(t)
			s.createStream(jetstream.StreamConfig{Retention: c.retention})
			s.set("BUCKET_MAX_AGE=100ms")
			gateway, messages := s.loadingGateway(), sales(20)
			s.publish("sales", messages[:10]...)
			s.await("SELECT SUM(sales) FROM terminal_hours", "10")
			s.awaitHandedOut("sales", 0)

			c.remove(s)
			s.publish("sales", messages[10:]...)
			s.await("SELECT SUM(sales) FROM terminal_hours", "20")
			gateway.awaitHealthy()
			s.expectSalesOnce(20)
		})
	}
}

func TestFaultEmptyMessageWithAStatusHeader(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	messages := sales(10)
	s.publish("sales", messages[:5]...)
	for _, status := range []string{"100", "404", "408", "409", "503"} {
		_, err := s.js.PublishMsg(t.Context(), &nats.Msg{Subject: "sales", Header: nats.Header{"Status": {status}}})
		s.must(err)
	}
	s.publish("sales", messages[5:]...)
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*) FROM ctrl_reject", "5")
	s.expectSalesOnce(10)
}

// Package loop tests minutes of this on a fake clock.
func TestFaultBrokerIsAway(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=100")
	direct := s.settings
	queue := s.relayQueue()
	gateway := s.loadingGateway()
	queue.cut()
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, "BUCKETGATE_NATS_URL")
	s.start("status").wait(1).expectOutput("UNHEALTHY", "NATS stream SALES")
	s.settings = direct
	s.publish("sales", sales(100)...)

	queue.reconnect(t.Context())
	s.await("SELECT SUM(sales) FROM terminal_hours", "100")
	gateway.awaitHealthy()
	gateway.expectOutput("will retry", "working again")
	s.expectSalesOnce(100)
}

// A short MaxRequestExpires simulates a server so busy that a pull expires before it has read the message.
func TestAMessageThatOutlastsEveryPullIsLoaded(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useNATS(&server.Options{MaxPayload: 8 << 20})
	s.createStream(jetstream.StreamConfig{})
	_, err := s.js.CreateConsumer(t.Context(), "SALES",
		jetstream.ConsumerConfig{Durable: "bucketgate_sales", MaxAckPending: -1, MaxRequestExpires: time.Millisecond})
	s.must(err)
	messages := sales(3)
	messages[1] += strings.Repeat(" ", 7<<20)
	s.publish("sales", messages...)
	s.run("run", "--drain")
	s.expectSalesOnce(3)
}
