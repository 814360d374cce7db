package db2_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/capture"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/status/usage"
)

func (g *gateway) inspect() (notes string, err error) {
	all, err := preflight.Inspect(g.t.Context(), g.store, []*schema.Feed{g.feed.Feed})
	return strings.Join(all, "\n"), err
}

func TestWrongSettingsAreRefused(t *testing.T) {
	t.Parallel()
	g := start(t)
	for _, c := range []struct{ name, wrong, right, remedy string }{
		{"codepage", "819", "1208", "USING CODESET UTF-8"},
		{"cur_commit", "DISABLED", "ON", "USING cur_commit ON"},
		{"varchar2_compat", "ON", "OFF", "DB2_COMPATIBILITY_VECTOR"},
		{"date_compat", "ON", "OFF", "DB2_COMPATIBILITY_VECTOR"},
		{"number_compat", "ON", "OFF", "DB2_COMPATIBILITY_VECTOR"},
	} {
		const set = "UPDATE SYSIBMADM.DBCFG SET VALUE = '%s' WHERE NAME = '%s'"
		g.exec(fmt.Sprintf(set, c.wrong, c.name))
		expectSetupError(t, open(t, g.server.URL).Ping(t.Context()), c.name+" is "+c.wrong, c.remedy)
		_, err := g.inspect()
		mentions(t, err, c.name+" is "+c.wrong)
		g.exec(fmt.Sprintf(set, c.right, c.name))
	}
	g.server.FailNext("DBCFG", "SQL0551N")
	expectSetupError(t, open(t, g.server.URL).Ping(t.Context()), "GRANT SELECT ON SYSIBMADM.DBCFG TO USER")

	g.exec("UPDATE SYSIBMADM.DBCFG SET VALUE_FLAGS = 'NONE' WHERE NAME = 'locklist'")
	g.exec("UPDATE SYSIBMADM.DBCFG SET VALUE = 'DISABLE' WHERE NAME = 'extended_row_sz'")
	notes, err := g.inspect()
	must(t, err)
	mentions(t, errors.New(notes), "locklist", "extended_row_sz", "log holds 100 MiB")

	g.exec("INSERT INTO SYSCAT.TABDEP VALUES ('DW', 'SUMMARY', 'S', 'BUCKETGATE', 'STAGE_TILLS')")
	_, err = g.inspect()
	mentions(t, err, "materialized query table DW.SUMMARY")
}

func TestCheckWantsALimitOnTransactions(t *testing.T) {
	t.Parallel()
	g := start(t)
	_, err := g.inspect()
	must(t, err)
	g.exec("UPDATE SYSCAT.THRESHOLDS SET DOMAIN = 'SP'")
	notes, err := g.inspect()
	must(t, err)
	mentions(t, errors.New(notes), "LONG_TRANSACTIONS")

	g.exec("UPDATE SYSCAT.THRESHOLDS SET EXECUTION = 'C'")
	_, err = g.inspect()
	mentions(t, err, "frozen gateway", "TO PUBLIC; COMMIT; CREATE THRESHOLD", "UOWTOTALTIME > 35 MINUTES")
	for _, statement := range regexp.MustCompile(`(?:CREATE|GRANT) [^;]+`).FindAllString(err.Error(), -1) {
		g.exec(statement)
	}
	if notes, err = g.inspect(); err != nil || strings.Contains(notes, "threshold") {
		t.Errorf("after the printed statements, got the notes %q and the error %v", notes, err)
	}
}

func TestAnOlderTriggerThatChangesTheCapturedTableIsReported(t *testing.T) {
	t.Parallel()
	url := db2test.URL(t)
	g := &gateway{t: t}
	var err error
	g.operator, err = db2test.Connect(url)
	must(t, err)
	t.Cleanup(func() { _ = g.operator.Close() })
	const trigger = "CREATE TRIGGER shop.%s AFTER INSERT ON shop.notes REFERENCING NEW TABLE AS n FOR EACH STATEMENT %s"
	stamp := fmt.Sprintf(trigger, "stamp", "UPDATE shop.notes SET body = 'stamped' WHERE id IN (SELECT id FROM n)")
	g.exec("CREATE TABLE shop.notes (id INTEGER NOT NULL, body VARCHAR(20 OCTETS), PRIMARY KEY (id)) ORGANIZE BY ROW")
	g.exec("CREATE TABLE audit.notes (id INTEGER) ORGANIZE BY ROW")
	g.exec(fmt.Sprintf(trigger, "audit", "INSERT INTO audit.notes SELECT id FROM shop.notes"))
	g.exec(stamp)
	for _, name := range []string{"relay", "parent"} {
		g.exec("CREATE TABLE shop." + name + " (id INTEGER) ORGANIZE BY ROW")
		g.exec(fmt.Sprintf(trigger, "to_"+name, "UPDATE shop."+name+" SET id = 1"))
	}
	g.exec("CREATE TRIGGER shop.back AFTER UPDATE ON shop.relay REFERENCING NEW TABLE AS n FOR EACH STATEMENT " +
		"UPDATE shop.notes SET body = 'relayed' WHERE id IN (SELECT id FROM n)")
	g.exec("INSERT INTO SYSCAT.REFERENCES VALUES ('SHOP', 'PARENT', 'C')")
	g.exec(fmt.Sprintf(trigger, "by_function", "UPDATE audit.notes SET id = coalesce(id, 0)"))
	g.exec("INSERT INTO SYSCAT.ROUTINES VALUES ('COALESCE', 'F', 'M')")

	feed, err := feedtest.Parser.Parse("notes.yaml",
		fmt.Appendf(nil, "{name: notes, source: {table: {url: %q, name: shop.notes}}, columns: {body: text(20)}}", url))
	must(t, err)
	table, err := capture.Open([]sink.Database{standIn}, feed)
	must(t, err)
	t.Cleanup(func() { _ = table.Close() })
	_, err = table.Install(t.Context(), false)
	must(t, err)

	const firstEntry = "SELECT operation FROM bucketgate.bg_changes_notes ORDER BY change_no FETCH FIRST 1 ROWS ONLY"
	g.exec("INSERT INTO shop.notes VALUES (1, 'new')")
	g.expect(firstEntry, "update")
	for _, name := range []string{"SHOP.STAMP", "SHOP.TO_RELAY", "SHOP.TO_PARENT", "SHOP.BY_FUNCTION"} {
		missed, err := table.Missed(t.Context())
		must(t, err)
		if !strings.Contains(missed, "trigger "+name+" is older than ours") || strings.Contains(missed, "AUDIT") {
			t.Errorf("for %s, got the miss %q", name, missed)
		}
		g.exec("DROP TRIGGER " + name)
	}

	g.exec(stamp)
	g.exec("DELETE FROM bucketgate.bg_changes_notes")
	g.exec("INSERT INTO shop.notes VALUES (2, 'new')")
	g.expect(firstEntry, "insert")
	if missed, err := table.Missed(t.Context()); err != nil || missed != "" {
		t.Errorf("once the trigger is newer, got the miss %q and the error %v", missed, err)
	}
}

func TestTablespacesAreMeasured(t *testing.T) {
	t.Parallel()
	g := startOn(t, db2test.New(t), "?tablespace=fixed&fact_tablespace=capped", tills(t))
	// Each has 100 pages of 1,000 bytes, of which 30 are free. CAPPED and USERSPACE1 can grow on one disk.
	g.exec("DELETE FROM standin.mon_get_tablespace")
	g.exec(`INSERT INTO standin.mon_get_tablespace VALUES (2, 'USERSPACE1', 0, 'DMS', 1000, 70, 30, 100, 1, -1),
		(3, 'FIXED', 0, 'DMS', 1000, 70, 30, 100, 0, NULL), (4, 'CAPPED', 0, 'DMS', 1000, 70, 30, 100, 1, 105000),
		(5, 'FOREIGN', 0, 'DMS', 1000, 70, 30, 100, 1, -1)`)
	g.exec("DELETE FROM standin.mon_get_container")
	g.exec("INSERT INTO standin.mon_get_container SELECT tbsp_id, '7', 500000, 420000 FROM standin.mon_get_tablespace")
	must(t, g.pay(1))
	must(t, g.deliver())
	u, err := usage.Read(t.Context(), g.store, "tills", time.Now().Add(-time.Hour))
	must(t, err)
	if u.KeptBytes == 0 || u.Growth["stage_tills"] != u.KeptBytes || u.Growth["fact_payment"]+u.Growth["bg_part_till_hours"] != u.WarehouseBytes {
		t.Errorf("the growth by table does not add up: %+v", u)
	}
	space, err := usage.Measure(t.Context(), g.store, map[string]usage.Usage{"tills": u})
	must(t, err)
	got := space.Tablespaces(map[string]int64{"stage_tills": 1000, "fact_payment": 3000, "bg_part_till_hours": 1000})
	want := []usage.Tablespace{
		{Name: "CAPPED", UsedBytes: 70_000, FreeBytes: 35_000, GrowthPerDay: 3000},
		{Name: "FIXED", UsedBytes: 70_000, FreeBytes: 30_000, GrowthPerDay: 1000},
		{Name: "USERSPACE1", UsedBytes: 70_000, FreeBytes: 50_000, GrowthPerDay: 1000},
	}
	if !slices.Equal(got, want) || space.UsedBytes != 210_000 {
		t.Errorf("got %+v with %d bytes used, want %+v", got, space.UsedBytes, want)
	}
	if room, first := usage.Room(got, 5000); room != 58_333 || first != "CAPPED" {
		t.Errorf("%s is full first, after %d bytes", first, room)
	}

	g.server.FailNext("MON_GET", "SQL0551N")
	if space, err := usage.Measure(t.Context(), g.store, map[string]usage.Usage{"tills": u}); err != nil || space.Measured {
		t.Errorf("without the right to measure, got %+v and the error %v", space, err)
	}
	g.server.FailNext("MON_GET", "SQL0551N")
	notes, err := g.inspect()
	must(t, err)
	mentions(t, errors.New(notes), "GRANT EXECUTE ON FUNCTION SYSPROC.MON_GET_CONTAINER TO USER")
}
