package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/mq"
)

func TestMQSettingsReachTheTarget(t *testing.T) {
	s := mustLoad(t,
		"MQ_QUEUE_MANAGER=QM1", "MQ_CONNECTION_NAME=a(1414),b(1414)", "MQ_CHANNEL=APP",
		"MQ_CCDT_URL=ftp://u:hush1@host/table", "MQ_CONNECTIONS=3",
		"MQ_USER=app", "MQ_PASSWORD_FILE="+fileWith(t, "hush2\n"),
		"MQ_TLS_CIPHER=ANY_TLS13", "MQ_TLS_PEER_NAME=CN=qm", "MQ_TLS_KEY_REPOSITORY=/keys/key",
		"MQ_TLS_KEY_PASSWORD=hush3", "MQ_TLS_CERTIFICATE_LABEL=gate")

	equal(t, "connections", s.MQ.Connections, 3)
	equal(t, "target", s.MQ.Target(), mq.Target{
		QueueManager: "QM1", ConnectionName: "a(1414),b(1414)", Channel: "APP", ChannelTable: "ftp://u:hush1@host/table",
		User: "app", Password: "hush2",
		Cipher: "ANY_TLS13", PeerName: "CN=qm", KeyRepository: "/keys/key", KeyRepositoryPassword: "hush3", CertificateLabel: "gate",
	})
	if printed := fmt.Sprintf("%+v", s.MQ); strings.Contains(printed, "hush") {
		t.Errorf("a secret shows in %s", printed)
	}
}
