package config

import "github.com/bucketgate/bucketgate/gateway/mq"

// MQ is the BUCKETGATE_MQ_* settings, which docs/mq.md describes. They are checked when a feed first needs them.
type MQ struct {
	QueueManager   string `split_words:"true"`
	ConnectionName string `split_words:"true"`
	Channel        string
	CCDT           struct{ URL URL }
	Connections    int `default:"8"`

	User     string
	Password Secret

	TLS struct {
		Cipher           string
		PeerName         string `split_words:"true"`
		KeyRepository    string `split_words:"true"`
		KeyPassword      Secret `split_words:"true"`
		CertificateLabel string `split_words:"true"`
	}
}

// Target returns the connection parameters with their secrets in plain text. Pass it only to the dialer.
func (m *MQ) Target() mq.Target {
	return mq.Target{
		QueueManager:          m.QueueManager,
		ConnectionName:        m.ConnectionName,
		Channel:               m.Channel,
		ChannelTable:          m.CCDT.URL.Reveal(),
		User:                  m.User,
		Password:              m.Password.Reveal(),
		Cipher:                m.TLS.Cipher,
		PeerName:              m.TLS.PeerName,
		KeyRepository:         m.TLS.KeyRepository,
		KeyRepositoryPassword: m.TLS.KeyPassword.Reveal(),
		CertificateLabel:      m.TLS.CertificateLabel,
	}
}
