package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
)

func TestANoShareQueueLoadsOnOneConnection(t *testing.T) {
	s := mqSite(t, mqsim.Config{NoShare: true, Clustered: true, ZOS: true})
	s.set("BUCKET_SIZE=100")
	s.manager.Put(kioskQueue, s.numbers(300)...)
	s.start("check").wait(0, "NOSHARE")
	s.drain()
	s.expectNumbersOnce(300)
	gateway := s.start("run")
	gateway.awaitPage("/readyz", "ready")
	s.start("check").wait(0, "NOSHARE")
}

func TestAClusterQueueShowsItsDepth(t *testing.T) {
	s := mqSite(t, mqsim.Config{Clustered: true})
	s.drain()
	s.manager.Put(kioskQueue, s.numbers(7)...)
	s.start("status").wait(1, "7 messages")
}

func TestAnOversizedMessageStaysWhileTheRestLoad(t *testing.T) {
	for _, noBrowse := range []bool{false, true} {
		t.Run(fmt.Sprint("no BROWSE right: ", noBrowse), func(t *testing.T) {
			s := mqSite(t, mqsim.Config{MaxMessageLength: 10_000, NoBrowse: noBrowse})
			messages := s.numbers(300)
			messages[200].Payload = append(messages[200].Payload, strings.Repeat(" ", 9000)...)
			for i, message := range messages {
				if i == 100 || i == 150 {
					s.manager.Put(kioskQueue, s.manager.Text(strings.Repeat("x", 30_000-i)))
				}
				s.manager.Put(kioskQueue, message)
			}
			s.start("run", "--drain").wait(1, "MAXMSGL")
			loaded := map[bool]int{false: 300, true: 100}[noBrowse]
			s.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM fact_count", fmt.Sprint(loaded, loaded))
			if left := len(s.manager.Ready(kioskQueue)); left != 302-loaded {
				t.Errorf("%d messages are left", left)
			}
		})
	}
}

func TestDisablingGetsLosesNoOpenBucket(t *testing.T) {
	s := mqSite(t, mqsim.Config{})
	s.set("MQ_CONNECTIONS=1")
	s.manager.Put(kioskQueue, s.numbers(10)...)
	s.manager.Inject(mqsim.Nth(6, mqsim.Get, mqi.GetInhibited))
	s.start("run", "--drain").awaitExit()
	if backedOut := s.manager.Stats().BackedOut; backedOut > 0 {
		t.Errorf("%d messages were backed out", backedOut)
	}
	s.expect("SELECT n FROM fact_count WHERE n < 5", "0", "1", "2", "3", "4")
}

func (s *site) segments(group byte, parts ...string) (segments []mqsim.Message) {
	offset := 0
	for _, part := range parts {
		m := s.manager.Text(part)
		m.GroupID[0], m.Offset, m.Flags = group, int32(offset), mqi.FlagSegment
		segments, offset = append(segments, m), offset+len(part)
	}
	segments[len(parts)-1].Flags |= mqi.FlagLastSegment
	return segments
}

func TestSegmentsAreJoined(t *testing.T) {
	s := mqSite(t, mqsim.Config{})
	split, late := s.segments(1, `{"n"`, `:`, `0}`), s.segments(2, `{"n":`, `2}`)
	s.manager.Put(kioskQueue, late[0], split[2], split[0], s.segments(3, `{"n":1}`)[0], split[1])
	s.start("run", "--drain").wait(1, "segment")
	s.expect("SELECT n FROM fact_count", "0", "1")
	s.manager.Put(kioskQueue, late[1])
	s.drain()
	s.expectNumbersOnce(3)
}

func TestSegmentsThatMQCannotJoinAreRejects(t *testing.T) {
	s := mqSite(t, mqsim.Config{ZOS: true})
	s.manager.Inject(mqsim.Always(mqsim.Inquire, mqi.NotAuthorized)) // so the platform is unknown
	s.manager.Put(kioskQueue, append(s.segments(1, `{"n":`, `9}`), s.segments(2, `{"n":0}`)...)...)
	s.drain()
	s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE reason LIKE '%segment%'", "2")
	s.expectNumbersOnce(1)
}

func TestOneGatewayDrainsSeveralQueueManagers(t *testing.T) {
	s := mqSite(t, mqsim.Config{Name: "QM1"})
	other := mqsim.New(t, mqsim.Config{Name: "QM2", Queues: []string{kioskQueue}})
	s.others = []*mqsim.Manager{other}
	s.set("MQ_QUEUE_MANAGER=QM1,QM2", "MQ_CONNECTION_NAME=QM1(1414);QM2(1414)", "BUCKET_SIZE=70", "BUCKET_MAX_AGE=100ms")
	messages := s.numbers(600)
	s.manager.Put(kioskQueue, messages[:200]...)
	other.Put(kioskQueue, messages[200:400]...)
	other.Inject(mqsim.Nth(2, mqsim.Commit, mqi.ConnectionBroken))
	s.start("check").wait(0)
	s.drain()
	s.expectNumbersOnce(400)

	other.Quiesce()
	s.manager.Put(kioskQueue, messages[400:500]...)
	other.Put(kioskQueue, messages[500:]...)
	gateway := s.start("run")
	s.eventually("the one that is up is drained", func() bool { return s.manager.Stats().Removed == 300 })
	gateway.awaitPage("/readyz", "QM2")
	other.Restart()
	s.eventually("the other is drained too", func() bool { return other.Stats().Removed == 300 })
	gateway.stop()
	gateway.wait(0)
	s.drain()
	s.expectNumbersOnce(600)
}
