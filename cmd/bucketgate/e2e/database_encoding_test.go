package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func encodedSite(t *testing.T, encoding string) *site {
	t.Helper()
	url := sinktest.EncodedPostgresURL(t, encoding)
	return newSite(t, url, "pgx", url+"&client_encoding=UTF8")
}

func saleAt(txn int, terminal string) string {
	return fmt.Sprintf(`{"txn_id":%d,"terminal":%q,"ts":"2026-03-01T10:00:00Z","qty":2,"price":1,"żółw":1,"żółć":2}`, txn, terminal)
}

func TestATextThatTheDatabaseCannotHoldIsAReject(t *testing.T) {
	t.Parallel()
	terminals := []string{"plain", "Malmö", "€", "Łódź", "東京", strings.Repeat("ö", 16)}
	for encoding, loaded := range map[string][]int{
		"LATIN1": {0, 1, 5}, "WIN1252": {0, 1, 2, 5}, "SQL_ASCII": {0, 1, 2, 3, 4}, "EUC_JP": {0, 1, 3, 4, 5},
	} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			s := encodedSite(t, encoding)
			s.start("check").wait(0).expectOutput(encoding)
			var messages, want []string
			for txn, terminal := range terminals {
				messages = append(messages, saleAt(txn, terminal))
			}
			for _, txn := range loaded {
				want = append(want, terminals[txn])
			}
			// This reject's reason quotes characters that the database's encoding lacks.
			s.publish("sales", append(messages, `{"txn_id":"`+strings.Repeat("€Ł", 400)+`"}`)...)
			s.run("run", "--drain")
			s.expect("SELECT terminal FROM fact_sales JOIN dim_terminal USING (terminal_key) ORDER BY txn_id", strings.Join(want, ", "))
			s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE reason LIKE '%terminal%"+encoding+"%'", fmt.Sprint(len(terminals)-len(loaded)))
			s.start("rejects", "list", "sales", "--json").wait(0).expectOutput("€Ł€Ł")
			s.run("verify")
		})
	}
}

func TestAFeedThatTheDatabaseCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	s := encodedSite(t, "LATIN1")
	s.useFeed(s.salesFeed() + `filter: terminal != "Łódź"` + "\n")
	s.start("check").wait(2).expectOutput("LATIN1", "Ł")
	s.start("run", "--drain").wait(2).expectOutput("LATIN1", "Ł")
}

func TestAFileKeepsItsNameInAnyEncoding(t *testing.T) {
	t.Parallel()
	s := encodedSite(t, "LATIN1")
	file := s.write("Łódź.jsonl", saleAt(1, "plain")+"\n"+saleAt(2, "€")+"\n")
	s.run("load", "sales", file)
	s.start("load", "sales", file).wait(0).expectOutput("already loaded")
	s.expect("SELECT txn_id FROM fact_sales", "1")
}

func TestWhatAReleaseStoredInLatin1OpensWhole(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		s := encodedSite(t, "LATIN1")
		s.openStored(release)
		s.run("verify")
		s.finishStoredSales()
	})
}

func TestACapturedRowWithBytesOfNoCharacterIsAReject(t *testing.T) {
	t.Parallel()
	for encoding, bytes := range map[string][2]string{"SQL_ASCII": {`\xe282ac`, `\xe9`}, "WIN1252": {`\x80`, `\x81`}} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			s, app := postgresSite(t), encodedSite(t, encoding)
			app.exec("CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
			s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
			s.run("capture", "install", "stock")
			app.exec(fmt.Sprintf("INSERT INTO stock VALUES (1, convert_from('%s', '%[3]s')), (2, convert_from('%[2]s', '%[3]s')), (3, 'rye')", bytes[0], bytes[1], encoding))
			s.run("run", "--drain")
			s.expect(liveStock, "1 €, 3 rye")
			s.expect("SELECT COUNT(*) FROM ctrl_reject", "1")
		})
	}
}
