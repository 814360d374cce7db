package gateway

import (
	"encoding/hex"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
)

func (s *site) useFeed(keys string) {
	s.set("FEEDS=" + s.file("towns.yaml", "name: towns\nsource: {mq: {queue: "+kioskQueue+"}}\n"+keys+
		"\ndeliver: {fact_town: {kind: fact}}"))
}

func (s *site) textIn(ccsid int32, payload string) mqsim.Message {
	m := s.manager.Text(payload)
	m.CCSID = ccsid
	return m
}

func TestPropertiesAndTheDescriptorAreColumnsAndKeys(t *testing.T) {
	s := newSite(t, mqsim.Config{})
	s.set("ARCHIVE_DIR="+t.TempDir(), "MQ_CONNECTIONS=1")
	const keys = `format: {csv: {header: false}}
dedupe: {key: [correl], within: 1h}
columns:
  town: text(9)
  correl: {type: text(48), from: $header.MQMD.CorrelId}
  program: {type: text(28), from: $header.MQMD.PutApplName}
  kind: {type: text(9), from: $header.JMSType}
  till: {from: $header.till, type: `
	s.useFeed(keys + "int}")
	send := func(correl byte, till string) {
		m := s.textIn(278, "\xd4\x81\x93\x94\x6a")
		m.CorrelID[0], m.ApplName = correl, "POS"
		m.Properties = []string{"<mcd><Type>sale</Type></mcd>", "<usr><till>" + till + "</till></usr>"}
		s.manager.Put(kioskQueue, m)
	}
	send(1, "7")
	send(1, "7")
	send(2, "3000000000")
	s.drain()
	row := func(correl byte, till string) string {
		return hex.EncodeToString(append([]byte{correl}, make([]byte, 23)...)) + " POS sale Malmö " + till
	}
	const query = "SELECT correl, program, kind, town, till FROM fact_town"
	s.expect(query, row(1, "7"))
	s.expect("SELECT hex(payload) FROM ctrl_reject", "D48193946A")

	s.useFeed(keys + "bigint}")
	s.start("rejects", "replay", "towns").wait(0)
	s.start("replay", "towns", "--all").wait(0)
	s.expect(query, row(1, "7"), row(2, "3000000000"))
	s.expect("SELECT repeated_count FROM ctrl_feed", "1")
}

func TestADeclaredEncodingWinsAlsoInAReplay(t *testing.T) {
	s := newSite(t, mqsim.Config{})
	s.set("ARCHIVE_DIR=" + t.TempDir())
	const columns = "\ncolumns: {town: text(9)}"
	s.useFeed("format: {csv: {header: false}}" + columns)
	s.manager.Put(kioskQueue, s.textIn(819, "Malmö"), s.textIn(954, "Åbo"), s.textIn(1200, "\xd6\x00"))
	s.drain()
	s.expect("SELECT town FROM fact_town", "MalmÃ¶", "Ö")

	s.useFeed("format: {csv: {header: false, encoding: UTF-8}}" + columns)
	s.start("rejects", "replay", "towns").wait(0)
	s.start("replay", "towns", "--all").wait(0)
	s.expect("SELECT town FROM fact_town", "Malmö", "Åbo", "Ö")
}

func TestAMisspeltFieldOfTheDescriptorIsRefused(t *testing.T) {
	s := newSite(t, mqsim.Config{})
	s.useFeed("format: json\ncolumns: {id: {type: text(48), from: $header.MQMD.MessageId}}")
	s.start("check").wait(2, "MQMD.MessageId", "MsgId")
}
