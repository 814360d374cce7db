package gateway

import (
	"fmt"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
)

const outQueue = "KIOSK.OUT"

func publishingSite(t *testing.T, count int) *site {
	t.Helper()
	s := newSite(t, mqsim.Config{Queues: []string{kioskQueue, outQueue}})
	s.set("MQ_CONNECTIONS=1", "FEEDS="+s.file("relay.yaml", fmt.Sprintf(`{name: relay, source: {mq: {queue: %s}}, format: json, columns: {n: bigint},
  deliver: {out: {kind: publish, mq: {queue: %s}, columns: [n]}}}`, kioskQueue, outQueue)), "ROLES=loader")
	s.manager.Put(kioskQueue, s.numbers(count)...)
	s.start("run", "--drain").wait(0)
	s.set("ROLES=deliverer")
	return s
}

// expectPublished drops repeats by their MsgId, as a receiver would, and then finds each number once.
func (s *site) expectPublished(count, repeats int) {
	s.t.Helper()
	messages, byID, bodies := s.manager.Ready(outQueue), map[[24]byte]string{}, map[string]bool{}
	for _, m := range messages {
		if first, repeated := byID[m.ID]; repeated && first != string(m.Payload) || !m.Persistent {
			s.t.Fatalf("%s is not persistent, or has the id of %s", m.Payload, first)
		}
		byID[m.ID], bodies[string(m.Payload)] = string(m.Payload), true
	}
	if len(byID) != count || len(bodies) != count || len(messages) != count+repeats || !bodies[`{"n":0}`] {
		s.t.Errorf("%d messages have %d ids and %d bodies, want %d and %d repeats", len(messages), len(byID), len(bodies), count, repeats)
	}
}

func TestPublishToMQGoesOnAfterABrokenConnection(t *testing.T) {
	s := publishingSite(t, 2500)
	s.start("check").wait(0, "MQ queue "+outQueue)
	s.manager.Inject(mqsim.Nth(1500, mqsim.Put, mqi.ConnectionBroken))
	s.start("run", "--drain").wait(0, "the connection broke")
	s.expectPublished(2500, 0)
}

func TestPublishToMQRepeatsWhatIsInDoubtUnderTheSameIDs(t *testing.T) {
	s := publishingSite(t, 1500)
	s.manager.Inject(mqsim.Nth(2, mqsim.Committed, mqi.ConnectionBroken))
	s.start("run", "--drain").wait(0)
	s.expectPublished(1500, 500)
}
