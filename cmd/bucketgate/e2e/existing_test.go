package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

const existingPage = "docs/feeds/existing.md"

// carrierSite has the tables of the manual's example, and a user with only the privileges that the manual grants.
func carrierSite(t *testing.T) *site {
	t.Helper()
	s := postgresSite(t)
	scripts := examples(t, existingPage, "sql")
	s.exec(scripts[0])
	user, address := sinktest.PostgresUser(t, s.databaseURL)
	_, grants, _ := strings.Cut(scripts[1], "\n") // the first line creates the role
	s.exec(strings.ReplaceAll(grants, " gateway", " "+user))
	s.set("DATABASE_URL=" + address)
	return s
}

func TestTheManualsExistingTablesAreFilledWithTheLeastPrivileges(t *testing.T) {
	t.Parallel()
	s := carrierSite(t)
	s.useFeed(s.example(existingPage, "yaml"))
	s.run("check")
	s.publish("scans", strings.Split(strings.TrimSpace(s.example(existingPage, "json")), "\n")...)
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), SUM(depot_id) FROM dw.scan", "4 4")
	s.expect("SELECT * FROM dw.parcel", "P1 2 in transit 2.5")
	s.expect("SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner LIKE 'gateway%'", "bucketgate")
	s.start("verify").wait(0).expectOutput("dw.parcel, and its rows by bucket")
}

func TestTwoMessagesInAThousandWaitUntilTheTablesAllowThem(t *testing.T) {
	t.Parallel()
	s := carrierSite(t)
	s.exec("ALTER TABLE dw.scan ADD CONSTRAINT not_blank CHECK (parcel_no <> '')")
	s.useFeed(s.edit(s.example(existingPage, "yaml"), ", missing: 0", ""))
	messages := make([]string, 1000)
	for i := range messages {
		messages[i] = fmt.Sprintf(`{"parcel":"P%d","step":1,"status":"new","depot":"OSL","at":"2026-05-04T08:00:00Z"}`, i)
	}
	messages[300] = s.edit(messages[300], "P300", "")
	messages[700] = s.edit(messages[700], "OSL", "TOS")
	s.publish("scans", messages...)
	s.run("run", "--drain")
	const counts = "SELECT (SELECT COUNT(*) FROM dw.scan), (SELECT COUNT(*) FROM dw.parcel)"
	s.expect(counts, "998 1000")
	s.start("rejects", "list", "scans").wait(0).expectOutput("not_blank", `dw.depot has no row with code "TOS"`)

	s.exec("ALTER TABLE dw.scan DROP CONSTRAINT not_blank; INSERT INTO dw.depot VALUES (3, 'TOS')")
	s.run("rejects", "replay", "scans")
	s.expect(counts, "1000 1000")
	s.run("verify")
}
