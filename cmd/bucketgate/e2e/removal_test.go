package e2e

import (
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

const membersFeed = `
name: members
source: {nats: {stream: MEMBERS, subject: members}}
event_time: at
columns:
  at: {type: timestamp, required: true}
  card: {type: text(64), protect: token}
  email: text(40)
  amount: decimal(4,2)
deliver:
  dim_member: {kind: dimension, key: [card], attributes: [email], history: true}
  fact_visit: {kind: fact, columns: [amount]}
`

func memberVisit(card, email, amount string) string {
	return fmt.Sprintf(`{"at":"2020-03-01T10:00:00Z","card":%q,"email":%q,"amount":%s}`, card, email, amount)
}

func TestARebuildKeepsOutWhatWasRemoved(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(membersFeed)
	s.archived()
	s.set("SECRET_KEY=" + firstKey)
	// This stream keeps its messages after they are acknowledged.
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "MEMBERS", Subjects: []string{"members"}})
	s.must(err)
	s.publish("members", memberVisit(cardNumbers[0], "ann@example.com", "1"),
		memberVisit(cardNumbers[2], "bob@example.com", "2"), memberVisit(cardNumbers[2], "bob@example.com", "300"))
	s.run("run", "--drain")
	s.run("rejects", "discard", "members", "--all")
	s.run("forget", "dim_member", "card="+cardNumbers[1])

	// The wider column would now load the discarded message, and the new consumer gets every message again.
	s = s.afterLoss()
	s.useFeed(s.edit(membersFeed, "decimal(4,2)", "decimal(6,2)"))
	s.run("replay", "--all", "--missing")
	s.expect("SELECT email FROM dim_member WHERE email IS NOT NULL", "bob@example.com")
	s.expect("SELECT COUNT(*) FROM fact_visit", "2")
	s.must(s.js.DeleteConsumer(t.Context(), "MEMBERS", "bucketgate_members"))
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*) FROM fact_visit", "2")
	s.run("verify")
}

// A line's checksum would give away its card number to somebody who tries the few candidates that the tables leave.
func TestChecksumsOfAFileAreEncrypted(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(membersFeed)
	s.archived()
	s.set("SECRET_KEY=" + firstKey)
	line := memberVisit(cardNumbers[0], "ann@example.com", "1")
	s.run("load", "members", s.write("visits.jsonl", line+"\n"))
	record := crc32.Checksum([]byte(line), crc32.MakeTable(crc32.Castagnoli))
	checksums := []string{
		fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(line+"\n"))), fmt.Sprintf("%08x", record), fmt.Sprint(record),
	}
	if places := placesWith(s.stored(), checksums); places != "" {
		t.Errorf("the line's checksums are in %s", places)
	}

	// After a change of keys, the checksums still show which part of the grown file is new.
	s.set("SECRET_KEY=" + secondKey + "," + firstKey)
	s.run("encrypt")
	s.append("visits.jsonl", memberVisit(cardNumbers[2], "bob@example.com", "2")+"\n")
	s.run("load", "members", "visits.jsonl")
	s.expect("SELECT COUNT(*) FROM fact_visit", "2")
}
