package gateway

import (
	"fmt"
	"sync"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

const kioskQueue = "KIOSK.SALES"

// useCountingFeed has no dedupe, so that only receipts stand between a redelivery and a second row.
func (s *site) useCountingFeed(source string) {
	s.set("BUCKET_MAX_AGE=10m", "FEEDS="+s.file("counts.yaml", "name: counts\nsource: "+source+`
format: json
columns: {n: bigint}
deliver:
  fact_count: {kind: fact, columns: [n]}
  count_days: {kind: aggregate, every: day, measures: {seen: count}}`))
}

func mqSite(t *testing.T, config mqsim.Config) *site {
	t.Helper()
	s := newSite(t, config)
	s.useCountingFeed("{mq: {queue: " + kioskQueue + "}}")
	return s
}

func (s *site) numbers(count int) (messages []mqsim.Message) {
	for n := range count {
		messages = append(messages, s.manager.Text(fmt.Sprintf(`{"n":%d}`, n)))
	}
	return messages
}

func (s *site) expectNumbersOnce(count int) {
	s.t.Helper()
	s.expect("SELECT COUNT(*), COUNT(DISTINCT n), (SELECT SUM(seen) FROM count_days) FROM fact_count", fmt.Sprint(count, count, count))
	s.start("verify").wait(0)
	if left := len(s.manager.Ready(kioskQueue)) + s.manager.Stats().Uncommitted; left > 0 {
		s.t.Errorf("%d messages are still queued", left)
	}
}

func TestFaultMQLimitsUncommittedMessages(t *testing.T) {
	for _, limit := range []int{10_000, 500} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			s := mqSite(t, mqsim.Config{MaxUncommitted: limit})
			s.manager.Put(kioskQueue, s.numbers(25_000)...)
			drain := s.start("run", "--drain").wait(0)
			if limit == 500 {
				drain.wait(0, "MAXUMSGS of the queue manager (500 messages")
			} else {
				s.expect("SELECT row_count FROM ctrl_bucket", "20000", "5000")
			}
			if backedOut := s.manager.Stats().BackedOut; backedOut > 0 {
				t.Errorf("%d messages were backed out", backedOut)
			}
			s.expectNumbersOnce(25_000)
		})
	}
}

func TestFaultMQBreaksBetweenTheTwoCommits(t *testing.T) {
	s := mqSite(t, mqsim.Config{})
	s.set("LOADERS=6", "BUCKET_SIZE=100")
	messages := s.numbers(999)
	s.manager.Put(kioskQueue, messages[:399]...)
	s.manager.Put(kioskQueue, s.manager.Text(`{"amt":`))
	s.manager.Put(kioskQueue, messages[399:]...)
	s.manager.Inject(mqsim.Always(mqsim.Commit, mqi.ConnectionBroken))
	gateway := s.start("run")
	gateway.awaitPage("/readyz", "acknowledge: commit on MQ queue")
	gateway.stop()
	gateway.wait(0)

	s.manager.Inject(nil)
	s.start("run", "--drain").wait(0)
	s.expect("SELECT reject_count, redelivered_count >= 100 FROM ctrl_feed", "1 1")
	s.expectNumbersOnce(999)
}

func TestSeveralGatewaysShareAQueueWhoseMessagesShareAnID(t *testing.T) {
	const count = 3000
	s := mqSite(t, mqsim.Config{})
	s.set("BUCKET_SIZE=50", "BUCKET_MAX_AGE=100ms", "MQ_CONNECTIONS=2")
	gateways := []*command{s.start("run"), s.start("run"), s.start("run")}
	for _, gateway := range gateways {
		gateway.awaitPage("/readyz", "ready")
	}
	messages := s.numbers(count)
	for i := range messages {
		messages[i].Descriptor = messages[0].Descriptor // the put time too
	}
	s.manager.Inject(mqsim.Nth(5, mqsim.Commit, mqi.ConnectionBroken)) // so that what one has stored goes to the others
	s.manager.Put(kioskQueue, messages...)
	s.eventually("the queue is empty", func() bool { return s.manager.Stats().Removed == count })
	for _, gateway := range gateways {
		gateway.stop()
		gateway.wait(0)
	}
	s.start("run", "--drain").wait(0)
	s.expect("SELECT redelivered_count > 0 FROM ctrl_feed", "1")
	s.expectNumbersOnce(count)
}

func TestMetricsDoNotHangWithTheQueueManager(t *testing.T) {
	s := mqSite(t, mqsim.Config{})
	gateway := s.start("run")
	gateway.awaitPage("/metrics", `bucketgate_queue_up{feed="counts"} 1`)
	answering := make(chan struct{})
	answer := sync.OnceFunc(func() { close(answering) })
	defer answer()
	s.manager.Inject(func(mqsim.Step) mq.Reason { <-answering; return 0 })
	gateway.awaitPage("/metrics", `bucketgate_queue_up{feed="counts"} 0`)
	answer()
	gateway.awaitPage("/metrics", `bucketgate_queue_up{feed="counts"} 1`)
}

func TestBadSettingsOfMQAreNamed(t *testing.T) {
	for name, value := range map[string]string{"MQ_PASSWORD": "swordfish", "MQ_CHANNEL": "NO.SUCH", "MQ_QUEUE_MANAGER": "QM9"} {
		t.Run(name, func(t *testing.T) {
			s := mqSite(t, mqsim.Config{})
			s.secrets = append(s.secrets, "swordfish")
			s.set(name + "=" + value)
			s.expectMistake("counts", "BUCKETGATE_"+name)
		})
	}
	t.Run("no such queue", func(t *testing.T) {
		mqSite(t, mqsim.Config{Queues: []string{"OTHER"}}).expectMistake("counts", "no such queue", "mq.queue", kioskQueue)
	})
	t.Run("a missing right", func(t *testing.T) {
		s := mqSite(t, mqsim.Config{})
		s.manager.Inject(mqsim.Always(mqsim.Open, mqi.NotAuthorized))
		s.expectMistake("counts", "BUCKETGATE_MQ_USER lacks the")
	})
}

func (s *site) expectMistake(feed string, texts ...string) {
	s.t.Helper()
	for _, args := range [][]string{{"check"}, {"run"}, {"publish", feed, s.file("one.jsonl", "{}")}} {
		s.start(args...).wait(2, texts...)
	}
}
