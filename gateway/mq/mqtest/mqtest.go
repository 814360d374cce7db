// Package mqtest runs the source suite through a binding, against the queue manager in BUCKETGATE_TEST_MQ_*.
package mqtest

import (
	"context"
	"os"
	"testing"

	"go.uber.org/zap/zaptest"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
)

// Run skips the test unless BUCKETGATE_TEST_MQ_QUEUE names a queue. That must be an empty local queue which nothing
// else uses, with a MAXDEPTH of 10,000 or more.
func Run(t *testing.T, dial mq.Dialer) {
	t.Helper()
	if setting("QUEUE") == "" {
		t.Skip("BUCKETGATE_TEST_MQ_QUEUE is not set, so no queue manager is tested")
	}
	sourcetest.Run(t, harness{dial})
}

func setting(name string) string { return os.Getenv("BUCKETGATE_TEST_MQ_" + name) }

type harness struct{ dial mq.Dialer }

func (h harness) NewSource(t *testing.T) source.Source {
	t.Helper()
	target := mq.Target{
		QueueManager:          setting("QUEUE_MANAGER"),
		ConnectionName:        setting("CONNECTION_NAME"),
		Channel:               setting("CHANNEL"),
		ChannelTable:          setting("CCDT_URL"),
		User:                  setting("USER"),
		Password:              setting("PASSWORD"),
		Cipher:                setting("TLS_CIPHER"),
		PeerName:              setting("TLS_PEER_NAME"),
		KeyRepository:         setting("TLS_KEY_REPOSITORY"),
		KeyRepositoryPassword: setting("TLS_KEY_PASSWORD"),
		CertificateLabel:      setting("TLS_CERTIFICATE_LABEL"),
	}
	src := ibmmq.New(h.dial, ibmmq.Options{Target: target}, schema.MQSource{Queue: setting("QUEUE")}, zaptest.NewLogger(t))
	t.Cleanup(func() { sourcetest.Must(t, src.Close()) })

	backlog, err := src.Backlog(t.Context())
	sourcetest.Must(t, err)
	if backlog != (source.Backlog{}) {
		t.Fatalf("the suite destroys messages, and queue %s is not known to be empty: %+v", setting("QUEUE"), backlog)
	}
	t.Cleanup(func() { sourcetest.Must(t, drain(src)) })
	return src
}

func drain(src source.Source) error {
	ctx := context.Background() // the test's context has already ended
	session, err := src.Open(ctx, source.Needs{})
	if err != nil {
		return err
	}
	defer session.Close()
	for {
		pause, err := session.Receive(ctx, &sourcetest.Bucket{Size: 1000})
		if err != nil || pause.Empty {
			return err
		}
		if err := session.Cut().Ack(ctx); err != nil {
			return err
		}
	}
}
