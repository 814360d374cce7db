package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// takingsFeed is CSV. The arguments are its source's settings, and the type of its amount.
const takingsFeed = `
name: takings
source: {files: %s}
format: csv
columns: {till: text(8), amount: "%s"}
deliver:
  fact_taking: {kind: fact, columns: [till, amount]}
`

func TestALoadResumesInMidFile(t *testing.T) {
	const records = 30_000
	onEachDatabase(t, func(s *site) {
		file := s.write("sales.jsonl", strings.Join(sales(records), "\n"))
		s.set("BUCKET_SIZE=20", "NATS_URL=nats://"+newRelay(s.t, "").addr)
		s.killMidway(4, "load", "sales", file)
		s.set("BUCKET_SIZE=")
		got := s.load("sales", file)
		if f := got.Files[0]; f.Before < 80 || f.Records == 0 || f.Before+f.Records != records || got.Messages != f.Records {
			s.t.Errorf("the last load did not go on in mid-file: %+v", got)
		}
		s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id) FROM fact_sales", fmt.Sprint(records, records))
		s.expect("SELECT redelivered_count FROM ctrl_feed", "0")
		s.run("verify")
		s.expectStaged("sales", 0)
	})
}

func TestAFileLoadsOnce(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
		var rows strings.Builder
		for i := range 2000 {
			fmt.Fprintf(&rows, "T1,%d\n", i%2)
		}
		s.write("monday.csv", "till,amount\n"+rows.String())
		s.write("copy.csv", "till,amount\n"+rows.String())
		s.set("BUCKET_SIZE=100")
		first, second := s.start("load", "takings", "monday.csv"), s.start("load", "takings", "copy.csv")
		first.wait(0)
		second.wait(0)
		s.start("load", "takings", "copy.csv").wait(0).expectOutput("copy.csv: already loaded", "--again")
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*), SUM(amount) FROM fact_taking", "2000 1000")

		s.run("load", "takings", "monday.csv", "--again")
		s.expect("SELECT COUNT(*), SUM(amount) FROM fact_taking", "4000 2000")
		s.run("verify")
	})
}

func TestABadFileIsReportedAndStopsNoOther(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
	s.write("a.csv", "some,other\n1,2\n")
	s.write("b.csv", "till,amount\nT1,5\nT2,five\n")
	s.start("load", "takings", "b.csv", "missing.csv").wait(2).expectOutput("missing.csv: no such file", "nothing was loaded")
	s.start("load", "takings", "a.csv", "b.csv").wait(1).expectOutput("a.csv: FAILED", "header", "2 messages = 1 loaded + 1 rejected")
	s.expect("SELECT origin FROM ctrl_reject", "b.csv:3")

	s.write("c.csv", "till,amount\nT3,7\n")
	s.start("run", "--drain").wait(0).expectOutput("cannot read a file")
	s.expect("SELECT SUM(amount) FROM fact_taking", "12")
	s.start("status").wait(1).expectOutput("PROBLEM", "a.csv: ", "1 of 3 files")
	s.start("publish", "takings", "c.csv").wait(2).expectOutput("bucketgate load")
}

func TestAWatchedFileIsNotTakenHalfWritten(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv', follow: true}", "int"))
		s.set("BUCKET_MAX_AGE=50ms")
		gateway := s.gateway()
		s.append("till.csv", "till,amount\nT1,12")
		s.await("SELECT byte_count, record_count, finished FROM ctrl_file", "17 0 1")
		s.append("till.csv", "50\n")
		s.await("SELECT till, amount FROM fact_taking", "T1 1250")

		gateway.kill()
		s.append("till.csv", "T2,1\n")
		s.must(os.Rename(filepath.Join(s.dir, "till.csv"), filepath.Join(s.dir, "till.csv.1")))
		s.append("till.csv", "till,amount\nT1,1250\nT3,")
		s.run("run", "--drain")
		s.expect("SELECT till, amount FROM fact_taking ORDER BY till", "T1 1250, T1 1250, T2 1")
		s.expect("SELECT redelivered_count FROM ctrl_feed", "0")
		s.run("verify")
	})
}

func TestTwoGatewaysFollowOneFile(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv', follow: true}", "int"))
		s.set("BUCKET_MAX_AGE=50ms")
		a, b := s.gateway(), s.gateway()
		s.append("till.csv", "till,amount\n")
		for n := 1; n <= 4; n++ {
			s.append("till.csv", "T1,1\n")
			s.await("SELECT COUNT(*) FROM fact_taking", strconv.Itoa(n))
		}
		a.kill()
		b.kill()
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM fact_taking", "4")
	})
}

func TestRecordTypesGoToTheirDeliverers(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(`
name: till
source: {files: {path: '*.txt'}}
format: fixed
record_type: kind
columns: {kind: {type: text(1), from: 1-1}}
records:
  H: {columns: {shop: {type: text(5), from: 2-6}}}
  D: {columns: {amount: {type: int, from: 2-4}}}
deliver:
  fact_header: {kind: fact, record: H, columns: [shop]}
  fact_detail: {kind: fact, record: D, columns: [amount]}
`)
		s.load("till", s.write("day.txt", "Hnorth\nD120\nD005\nX\n"))
		s.expect("SELECT shop FROM fact_header", "north")
		s.expect("SELECT COUNT(*), SUM(amount) FROM fact_detail", "2 125")
		s.expect("SELECT COUNT(*) FROM ctrl_reject", "1")
		s.run("verify")
	})
}
