package natsjs

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

// firstMessage is an intake with room for one.
type firstMessage struct{ source.Message }

func (f *firstMessage) Add(m *source.Message) { f.Message = *m }

func (f *firstMessage) Room() int {
	if f.Receipt.Seq == 0 {
		return 1
	}
	return 0
}

func TestAMessageHasItsSubjectHeadersAndTime(t *testing.T) {
	r := newRig(t, limits)
	_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "sales", Header: nats.Header{"Till": {"7"}}})
	st.Must(t, err)
	stored, err := r.stream.GetMsg(t.Context(), 1)
	st.Must(t, err)
	session, m := st.Open(t, r, 1), &firstMessage{}
	st.Eventually(t, "the message", func() bool {
		_, err := session.Receive(t.Context(), m)
		st.Must(t, err)
		return m.Room() == 0
	})
	if m.Subject != "sales" || nats.Header(m.Headers).Get("Till") != "7" || !m.ArrivedAt.Equal(stored.Time) {
		t.Errorf("got %+v, stored at %s", m, stored.Time)
	}
}
