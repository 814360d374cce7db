package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// createSharedStream makes a stream of sales from several regions, and has the feed read one.
func (s *site) createSharedStream(config jetstream.StreamConfig) jetstream.Stream {
	s.t.Helper()
	config.Name, config.Subjects = "SALES", []string{"sales.>"}
	stream, err := s.js.CreateStream(s.t.Context(), config)
	s.must(err)
	s.useEditedSales("subject: sales", "subject: sales.eu")
	return stream
}

// publishInTurn sends each message to the next of some subjects.
func (s *site) publishInTurn(messages []string, subjects ...string) {
	s.t.Helper()
	for i, message := range messages {
		_, err := s.js.Publish(s.t.Context(), subjects[i%len(subjects)], []byte(message))
		s.must(err)
	}
}

func (s *site) deleteConsumer() {
	s.t.Helper()
	s.must(s.js.DeleteConsumer(s.t.Context(), "SALES", "bucketgate_sales"))
}

func TestAWidenedSubjectLoadsTheMessagesBehindTheMark(t *testing.T) {
	t.Parallel()
	ways := map[string]func(*site){
		"deleted": (*site).deleteConsumer,
		"claimed": func(s *site) { s.run("claim", "sales") },
		"edited": func(s *site) {
			config := s.consumer("sales").Config
			config.FilterSubject = "sales.>"
			_, err := s.js.UpdateConsumer(s.t.Context(), "SALES", config)
			s.must(err)
		},
	}
	for _, retention := range []jetstream.RetentionPolicy{jetstream.WorkQueuePolicy, jetstream.LimitsPolicy} {
		for way, mendConsumer := range ways {
			t.Run(retention.String()+"/"+way, func(t *testing.T) {
				t.Parallel()
				s := sqliteSite(t)
				s.createSharedStream(jetstream.StreamConfig{Retention: retention})
				s.publishInTurn(sales(1000), "sales.eu", "sales.us")
				s.run("run", "--drain")
				s.expect("SELECT COUNT(*) FROM fact_sales", "500")
				s.run("verify")

				s.useEditedSales("subject: sales", "subject: sales.>")
				s.start("run", "--drain").wait(2).expectOutput("reads sales.eu, not the feed's subject sales.>")
				mendConsumer(s)
				s.run("run", "--drain")
				s.expectSalesOnce(1000)
			})
		}
	}
}

func TestClaimKeepsTheBacklogOfAnInterestStream(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	stream := s.createSharedStream(jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	s.run("run", "--drain")
	s.publishInTurn(sales(50), "sales.eu")
	s.useEditedSales("subject: sales", "subject: sales.*")
	s.start("run", "--drain").wait(2).expectOutput("`bucketgate claim sales`")
	s.run("claim", "sales")
	s.run("run", "--drain")
	s.expectSalesOnce(50)
	if info, err := stream.Info(t.Context()); err != nil || info.State.Consumers != 1 {
		t.Errorf("the stream is left as %+v, %v", info, err)
	}
}

func TestDropsOnASharedStreamLeaveTheLossUnknown(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]jetstream.StreamConfig{
		"a limit":                 {MaxMsgs: 200},
		"a limit of a work queue": {MaxMsgs: 200, Retention: jetstream.WorkQueuePolicy},
		"a limit for a subject":   {MaxMsgsPerSubject: 100},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, messages := sqliteSite(t), sales(3100)
			s.createSharedStream(config)
			s.publishInTurn(messages[:100], "sales.eu", "sales.us")
			s.run("run", "--drain")
			s.start("status").wait(0).expectOutput("lost?      no")

			s.publishInTurn(messages[100:], "sales.eu", "sales.us")
			s.run("run", "--drain")
			s.expect("SELECT COUNT(*) FROM fact_sales", "150")
			s.start("verify").wait(1).expectOutput("possible gap")
			var status struct {
				Verdict struct{ Lost struct{ Answer string } }
			}
			s.must(json.Unmarshal([]byte(s.start("status", "--json").wait(1).stdout.String()), &status))
			if answer := status.Verdict.Lost.Answer; answer != "unknown" {
				t.Errorf("lost? %s, want unknown", answer)
			}
			s.run("accept-loss", "sales", "--reason", "sent again")
			s.run("run", "--drain")
			s.run("verify")
		})
	}
}

func TestAPurgeOfASharedWorkQueueLeavesTheLossUnknown(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	stream := s.createSharedStream(jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	s.run("run", "--drain")
	s.publishInTurn(sales(10), "sales.eu", "sales.us")
	s.must(stream.Purge(t.Context()))
	s.run("run", "--drain")
	s.start("verify").wait(1).expectOutput("possible gap", "1-10")
}

func TestALimitForASubjectRaisesNoDoubtWhileTheFeedKeepsUp(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.createSharedStream(jetstream.StreamConfig{MaxMsgsPerSubject: 5})
	s.run("run", "--drain")
	for three := range slices.Chunk(sales(12), 3) {
		s.publishInTurn([]string{"{}"}, "sales.us")
		s.publishInTurn(three, "sales.eu")
		s.run("run", "--drain")
	}
	s.expectSalesOnce(12)
}

func TestWhatAnotherConsumerTookBeforeASubjectWasWidenedIsNoCertainLoss(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	stream := s.createSharedStream(jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	s.run("run", "--drain")
	s.publishInTurn(sales(4), "sales.us", "sales.us", "sales.eu", "sales.eu")
	s.must(stream.Purge(t.Context(), jetstream.WithPurgeSubject("sales.us"))) // as its acknowledgements would
	s.useEditedSales("subject: sales", "subject: sales.>")
	s.run("claim", "sales")
	s.run("run", "--drain")
	s.expect("SELECT first_seq, last_seq, possible FROM ctrl_gap", "1 2 1")
}

func TestAnotherConsumerOfASharedWorkQueueRaisesNoDoubt(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.createSharedStream(jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy, MaxMsgs: 10_000, MaxAge: time.Hour})
	other := s.afterLoss()
	other.dir = t.TempDir()
	other.useEditedSales("name: sales", "name: others", "subject: sales", "subject: sales.us")
	s.run("run", "--drain")
	s.publishInTurn(sales(100), "sales.us", "sales.us", "sales.eu", "sales.us")
	other.run("run", "--drain")
	s.run("run", "--drain")
	s.run("verify")
}

func TestAMessageDroppedWhileAGatewayHoldsItIsLoaded(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	stream := s.createSharedStream(jetstream.StreamConfig{})
	holder := s.gateway()
	holder.awaitLog("created the consumer")
	s.publishInTurn(sales(10), "sales.eu")
	s.awaitHandedOut("sales", 10)
	s.must(stream.Purge(t.Context()))
	s.run("run", "--drain") // another gateway passes their numbers
	holder.stop()
	s.run("run", "--drain")
	s.expectSalesOnce(10)
}

// A mirror keeps its origin's timestamps, so mirroring two origins in turn simulates a clock that was set back.
func TestAStreamRecreatedWithEarlierTimesIsLoaded(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useEditedSales("subject: sales", `subject: ">"`)
		for _, origin := range []string{"old", "new"} {
			_, err := s.js.CreateStream(s.t.Context(), jetstream.StreamConfig{Name: origin, Subjects: []string{origin}})
			s.must(err)
		}
		s.publishInTurn(sales(200), "old", "new")
		for _, origin := range []string{"old", "new"} {
			s.createMirror(&jetstream.StreamSource{Name: origin}, 100)
			s.run("run", "--drain")
			if origin == "old" {
				s.must(s.js.DeleteStream(s.t.Context(), "SALES"))
			}
		}
		s.expectSalesOnce(200)
	})
}

// createMirror makes the stream of sales a mirror, and waits until it has so many messages.
func (s *site) createMirror(of *jetstream.StreamSource, count uint64) {
	s.t.Helper()
	_, err := s.js.CreateStream(s.t.Context(), jetstream.StreamConfig{Name: "SALES", Mirror: of})
	s.must(err)
	s.awaitStored(count)
}

func (s *site) awaitStored(count uint64) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("the stream has %d messages", count), func() bool {
		stream, err := s.js.Stream(s.t.Context(), "SALES")
		s.must(err)
		return stream.CachedInfo().State.Msgs == count
	})
}

func TestAFilteredMirrorHasNoGaps(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useEditedSales("subject: sales", `subject: ">"`)
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ALL", Subjects: []string{"returns", "sold"}})
	s.must(err)
	s.createMirror(&jetstream.StreamSource{Name: "ALL", FilterSubject: "sold"}, 0)
	s.run("run", "--drain")
	for _, sale := range sales(10) {
		s.publishInTurn([]string{"{}", sale}, "returns", "sold")
	}
	s.awaitStored(10)
	s.run("run", "--drain")
	s.expectSalesOnce(10)
}

func TestAConsumerThatStartsLateIsRefused(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.createStream(jetstream.StreamConfig{})
	s.publish("sales", sales(100)...)
	_, err := s.js.CreateConsumer(t.Context(), "SALES", jetstream.ConsumerConfig{Durable: "bucketgate_sales", DeliverPolicy: jetstream.DeliverNewPolicy})
	s.must(err)
	s.start("check").wait(2).expectOutput("DeliverPolicy new")
	s.start("run", "--drain").wait(2).expectOutput("DeliverPolicy new", "`bucketgate claim sales`")
	s.run("claim", "sales")
	s.run("run", "--drain")
	s.expectSalesOnce(100)
}

// Deleting a message acknowledges it, and on an AckAll consumer that acknowledges all earlier messages too.
func TestDeletingAMessageLosesNoOther(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.createStream(jetstream.StreamConfig{})
	gateway := s.fillingGateway(10)
	s.publishInTurn([]string{"unwanted"}, "sales")
	s.awaitHandedOut("sales", 11)
	gateway.kill()
	stream, err := s.js.Stream(t.Context(), "SALES")
	s.must(err)
	s.must(stream.DeleteMsg(t.Context(), 11))
	s.awaitHandedOut("sales", 0)

	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), MAX(txn_id) FROM fact_sales", "10 10")
	s.expect("SELECT first_seq, last_seq FROM ctrl_gap", "11 11")
}

func TestTheUnreadEndOfADeletedStreamIsAGap(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	gateway := s.fillingGateway(10)
	gateway.kill()
	s.must(s.js.DeleteStream(t.Context(), "SALES"))
	s.expectGap(1, 10)
}

func TestACapOnPendingAcknowledgementsIsUsed(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*site){
		"of the server": func(s *site) { s.useNATS(&server.Options{JetStreamLimits: server.JSLimitOpts{MaxAckPending: 300}}) },
		"of the stream": func(s *site) {
			s.createStream(jetstream.StreamConfig{ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 300}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sqliteSite(t)
			limit(s)
			s.publish("sales", sales(1000)...)
			s.start("run", "--drain").wait(0).expectOutput("MaxAckPending 300")
			s.expectSalesOnce(1000)
		})
	}
}

func TestCheckNamesWhatLetsAStreamLoseMessages(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.createStream(jetstream.StreamConfig{Storage: jetstream.MemoryStorage, MaxMsgsPerSubject: 10})
	_, err := s.js.CreateConsumer(t.Context(), "SALES",
		jetstream.ConsumerConfig{Durable: "bucketgate_sales", InactiveThreshold: time.Hour, PauseUntil: new(time.Now().Add(time.Hour))})
	s.must(err)
	s.start("check").wait(0).expectOutput("MemoryStorage", "MaxMsgsPerSubject", "InactiveThreshold", "PauseUntil")
}

// A cluster gives a restored stream a new creation time but keeps its sequence numbers. A recreated mirror simulates
// that.
func TestAStreamRestoredWithOnlyUnreadMessagesHasNoGap(t *testing.T) {
	t.Parallel()
	s, messages := sqliteSite(t), sales(20)
	s.useEditedSales("subject: sales", `subject: ">"`)
	origin, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ALL", Subjects: []string{"sold"}})
	s.must(err)
	s.createMirror(&jetstream.StreamSource{Name: "ALL"}, 0)
	s.publishInTurn(messages[:10], "sold")
	s.awaitStored(10)
	s.run("run", "--drain")
	s.must(origin.Purge(t.Context()))
	s.must(s.js.DeleteStream(t.Context(), "SALES"))

	s.publishInTurn(messages[10:], "sold")
	s.createMirror(&jetstream.StreamSource{Name: "ALL"}, 10)
	s.run("run", "--drain")
	s.expectSalesOnce(20)
}
