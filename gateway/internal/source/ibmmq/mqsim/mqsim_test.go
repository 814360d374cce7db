package mqsim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

type client struct {
	mq.Conn
	manager *mqsim.Manager
	queue   mq.Object
}

func connect(t testing.TB) client {
	t.Helper()
	m := mqsim.New(t, mqsim.Config{Queues: []string{"Q"}, Stored: func(mqsim.Message) bool { return false }})
	m.Put("Q", m.Text("one"), m.Text("two"))
	conn, err := m.Dial(mqsim.Target, mqi.ConnectNoReconnect)
	if err != nil {
		t.Fatal(err)
	}
	queue, err := conn.Open("Q", mqi.OpenInputShared)
	if err != nil {
		t.Fatal(err)
	}
	return client{conn, m, queue}
}

func (c client) get(options mq.GetOptions, wait time.Duration) error {
	_, err := c.queue.Get(&mq.Descriptor{}, options, wait, make([]byte, 8))
	return err
}

func TestMisuseFailsTheTest(t *testing.T) {
	for want, misuse := range map[string]func(client) error{
		"without syncpoint": func(c client) error { return c.get(0, 0) },
		"truncated":         func(c client) error { return c.get(mqi.GetSyncpoint|mqi.GetAcceptTruncated, 0) },
		"waits for":         func(c client) error { return c.get(mqi.GetSyncpoint|mqi.GetWait, -1) },
		"disconnecting":     func(c client) error { return errors.Join(c.get(mqi.GetSyncpoint, 0), c.Disconnect()) },
		"not stored":        func(c client) error { return errors.Join(c.get(mqi.GetSyncpoint, 0), c.Commit()) },
		"reconnection": func(c client) error {
			_, err := c.manager.Dial(mqsim.Target, 0)
			return err
		},
		"two calls": func(c client) (err error) {
			c.manager.Inject(func(step mqsim.Step) mq.Reason {
				if step == mqsim.Get {
					err = c.Back()
				}
				return 0
			})
			return errors.Join(c.get(mqi.GetSyncpoint, 0), err)
		},
	} {
		heard := &complaints{TB: t}
		if err := misuse(connect(heard)); err != nil || !strings.Contains(heard.text, want) {
			t.Errorf("complaints = %q and error = %v, want %q", heard.text, err, want)
		}
	}
}

func TestAReusedDescriptorSeesAnEmptyQueue(t *testing.T) {
	c := connect(t)
	var md mq.Descriptor
	for _, want := range []error{nil, mqi.NoMessage} {
		if _, err := c.queue.Get(&md, mqi.GetSyncpoint, 0, make([]byte, 8)); !errors.Is(err, want) {
			t.Errorf("error = %v, want %v", err, want)
		}
	}
}

func TestAForcedBackOutFailsGetsUntilItIsSettled(t *testing.T) {
	c := connect(t)
	get := func() error { return c.get(mqi.GetSyncpoint, 0) }
	first := get()
	c.manager.FreeLogSpace()
	got := fmt.Sprint(first, get(), get(), c.Back(), get())
	if want := fmt.Sprint(nil, error(mqi.BackedOut), error(mqi.BackedOut), nil, nil); got != want {
		t.Errorf("results = %s, want %s", got, want)
	}
}
