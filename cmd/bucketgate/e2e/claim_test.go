package e2e

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestASecondWarehouseTakesNothingUntilItClaimsTheConsumer(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		messages := sales(300)
		s.createStream(jetstream.StreamConfig{})
		s.publish("sales", messages[:100]...)
		s.run("run", "--drain")
		s.publish("sales", messages[100:200]...)

		second := s.afterLoss()
		second.start("check").wait(2).expectOutput("feeds another warehouse")
		second.start("run", "--drain").wait(2).expectOutput("feeds another warehouse", "`bucketgate claim sales`")
		s.expectQueued(100)

		s.set("BUCKET_MAX_AGE=100ms")
		first := s.gateway()
		s.await("SELECT SUM(sales) FROM terminal_hours", "200")
		second.run("claim", "sales")
		first.awaitLog("feeds another warehouse")
		s.publish("sales", messages[200:]...)
		second.run("run", "--drain")
		second.expectSalesOnce(300)
		s.expect("SELECT COUNT(*) FROM fact_sales", "200")
	})
}

// sqliteCopy returns the site with a copy of its database.
func (s *site) sqliteCopy() *site {
	s.t.Helper()
	copied := s.afterLoss()
	_, err := s.db.ExecContext(s.t.Context(), "VACUUM INTO ?", strings.TrimPrefix(copied.databaseURL, "sqlite:"))
	s.must(err)
	return copied
}

func TestAnEarlierCopyOfTheWarehouseIsRefusedUntilItClaims(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			t.Parallel()
			s, messages := sqliteSite(t), sales(300)
			s.createStream(jetstream.StreamConfig{Retention: retention})
			s.publish("sales", messages[:100]...)
			s.run("run", "--drain")
			earlier := s.sqliteCopy()
			s.publish("sales", messages[100:200]...)
			s.run("run", "--drain")
			s.publish("sales", messages[200:]...)

			earlier.start("run", "--drain").wait(2).expectOutput("is a copy or has been set back")
			s.expectQueued(100)
			earlier.run("claim", "sales")
			if retention == jetstream.WorkQueuePolicy {
				earlier.expectGap(101, 200)
				return
			}
			earlier.run("run", "--drain")
			earlier.expectSalesOnce(300)
		})
	}
}

// A standby database that takes over may lack the last commits, yet have the latest claim.
func TestCommitsThatTheDatabaseHasLostAreReadAgain(t *testing.T) {
	t.Parallel()
	s, messages := sqliteSite(t), sales(200)
	s.createSharedStream(jetstream.StreamConfig{})
	publish := func(messages []string) {
		for _, sale := range messages {
			s.publishInTurn([]string{"{}", sale}, "sales.us", "sales.eu")
		}
	}
	publish(messages[:100])
	s.run("run", "--drain")
	standby, claimed := s.sqliteCopy(), s.consumer("sales").Config
	publish(messages[100:])
	s.run("run", "--drain")
	_, err := s.js.UpdateConsumer(t.Context(), "SALES", claimed)
	s.must(err)

	standby.run("run", "--drain")
	standby.expectSalesOnce(200)
	standby.expect("SELECT redelivered_count FROM ctrl_feed", "0")
	standby.run("run", "--drain")
}
