package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
)

// booksFeed voids a sale when it arrives again with a qty of 0. A sale listed in the table refused makes its delivery
// fail.
const booksFeed = `
name: books
source: {nats: {stream: BOOKS, subject: books}}
columns: {txn: int, qty: int}
deliver:
  books:
    kind: sql
    setup:
      - create table books (txn int, voided int not null)
      - create table refused (txn int)
    sql:
      - insert into books select txn, case when txn not in (select txn from refused) then 0 end from {{bucket}} where qty > 0
      - update books set voided = 1 where txn in (select txn from {{bucket}} where qty = 0)`

func TestAVoidWaitsForTheBucketWithItsSale(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(booksFeed)
		s.set("BUCKET_SIZE=1")
		s.run("schema", "apply")
		s.exec("INSERT INTO refused VALUES (1)")
		s.publish("books", `{"txn": 1, "qty": 1}`, `{"txn": 1, "qty": 0}`, `{"txn": 2, "qty": 1}`)
		s.start("run", "--drain").wait(1).expectOutput("deliver bucket 1 to books")
		s.expect("SELECT COUNT(*) FROM books", "0")
		s.start("status").wait(1).expectOutput("books fails on bucket 1", "2 buckets waiting")

		s.exec("DELETE FROM refused")
		s.run("run", "--drain")
		s.expect("SELECT txn, voided FROM books ORDER BY txn", "1 1, 2 0")
		s.run("status")
	})
}

const approvalsFeed = `
name: approvals
source: {nats: {stream: APPROVALS, subject: approvals}}
event_time: day
columns: {day: timestamp, id: int, state: text(8)}
deliver:
  dim_now: {kind: dimension, key: [id], attributes: [state]}
  dim_ever: {kind: dimension, key: [id], attributes: [state], history: true}`

func TestTheLaterEventOfAnInstantWinsThroughReplays(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(approvalsFeed)
		s.set("BUCKET_SIZE=3", "ARCHIVE_DIR=archive")
		event := func(id int, state string) string {
			return fmt.Sprintf(`{"day": "2026-03-01", "id": %d, "state": %q}`, id, state)
		}
		s.publish("approvals", event(1, "pending"), event(1, "approved"), event(2, "pending"), event(2, "approved"))
		for _, command := range [][]string{{"run", "--drain"}, {"replay", "2"}, {"replay", "1"}} {
			s.run(command...)
			for _, dimension := range []string{"dim_now", "dim_ever"} {
				s.expect("SELECT id, state FROM "+dimension+" WHERE id IS NOT NULL ORDER BY id", "1 approved, 2 approved")
			}
		}
	})
}

// The release has logged a price of 320 for that instant.
func TestALaterEventWinsOverOneThatAReleaseStored(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		onEachDatabase(t, func(s *site) {
			s.openStored(release)
			s.set("FEEDS=" + s.write("prices.yaml", s.read(filepath.Join(release, "feeds", "prices.yaml"))))
			const versions = "SELECT cents FROM dim_loaf WHERE loaf = 'rye' ORDER BY valid_from"
			s.run("load", "prices", s.write("corrected.csv", "loaf,since,cents\nrye,2020-02-01T00:00:00Z,310\n"))
			s.expect(versions, "300, 310")
			s.run("replay", "prices", s.query("SELECT MIN(bucket_id) FROM ctrl_bucket WHERE feed = 'prices'"))
			s.expect(versions, "300, 310")
		})
	})
}
