package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const partitionedStock = `CREATE TABLE stock (id bigint PRIMARY KEY, title text) PARTITION BY LIST (id);
	CREATE TABLE p1 PARTITION OF stock FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF stock FOR VALUES IN (2);
	INSERT INTO stock VALUES (1, 'rye'), (2, 'oat')`

// expectMiss checks that missed changes are still reported after a new install, and then accepts the loss.
func (s *site) expectMiss(cause string) {
	s.t.Helper()
	s.start("status").wait(1).expectOutput("unknown: changes of the table", cause)
	s.run("capture", "install", "stock")
	s.start("status").wait(1).expectOutput("unknown: changes of the table", cause)
	s.run("run", "--drain")
	s.start("status").wait(1).expectOutput("unknown: changes of the table", "bucketgate accept-loss stock")
	s.run("accept-loss", "stock", "--reason", "compared")
	s.run("status")
}

func TestInstallKeepsAMissThatNoGatewayHasSeen(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		app := s.stockApplication()
		s.run("capture", "install", "stock")
		s.run("run", "--drain")
		app.exec("DROP TABLE stock; CREATE TABLE stock (id bigint PRIMARY KEY, title text); INSERT INTO stock VALUES (1, 'rye')")
		s.run("capture", "install", "stock")
		s.expectMiss("gone or disabled")
	})
}

func TestATableThatTakesTheCapturedOnesNameIsAMiss(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		app := s.stockApplication()
		s.run("capture", "install", "stock")
		s.run("run", "--drain")
		app.exec("ALTER TABLE stock RENAME TO old_stock; CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
		s.expectMiss("old_stock")
		app.exec("INSERT INTO stock VALUES (1, 'rye'); INSERT INTO old_stock VALUES (2, 'oat')")
		s.run("run", "--drain")
		s.expect(liveStock, "1 rye")
	})
}

func TestPartitionsThatChangeACapturedTableUnseenAreAMiss(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.application(partitionedStock)
	s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
	s.run("capture", "install", "stock", "--existing-rows")

	// None of these statements may count as missed changes.
	app.exec("VACUUM FULL p1")
	app.exec(`TRUNCATE p2; CREATE TABLE p3 PARTITION OF stock FOR VALUES IN (3); INSERT INTO stock VALUES (3, 'teff');
		CREATE TABLE p4 (LIKE stock); ALTER TABLE stock ATTACH PARTITION p4 FOR VALUES IN (4)`)
	s.run("run", "--drain")
	app.exec("INSERT INTO stock VALUES (4, 'spelt')")
	s.run("run", "--drain")
	s.run("status")

	const detach, attach = "ALTER TABLE stock DETACH PARTITION p1;", "ALTER TABLE stock ATTACH PARTITION p1 FOR VALUES IN (1)"
	for _, c := range []struct{ change, cause string }{
		{"TRUNCATE p3; DROP TABLE p4", "p3 was truncated or rewritten, partition p4 was detached or dropped"},
		{detach, "p1 was detached or dropped"},
		{attach, "p1 was attached and has rows"},
		{detach + "DELETE FROM p1;" + attach, "p1 was detached"},
		{`CREATE TABLE p5 (LIKE stock); INSERT INTO p5 VALUES (5, 'corn');
			ALTER TABLE stock ATTACH PARTITION p5 FOR VALUES IN (5)`, "p5 was attached and has rows"},
		{`CREATE TABLE p6 PARTITION OF stock FOR VALUES IN (6); INSERT INTO stock VALUES (6, 'rice');
			COMMIT; TRUNCATE p6`, "p6 was truncated"},
		{"ALTER TABLE p2 DISABLE TRIGGER USER", "gone or disabled"},
	} {
		app.exec(c.change)
		s.expectMiss(c.cause)
	}
}

func TestPartitionsThatWereNeverRecordedAreRefused(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.application(partitionedStock)
	s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
	s.run("capture", "install", "stock")
	app.exec("ALTER TABLE bg_capture_stock DROP COLUMN IF EXISTS partitions") // as release 0.1.0 made it
	s.start("run", "--drain").wait(2).expectOutput("partitions", "bucketgate capture install stock")
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	s.run("status")
}

func TestReplaceThroughAnyUniqueIndexArrivesAsADelete(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ index, title, deleted string }{
		{"(title) WHERE stock.id < 10 AND title <> ')' -- a comment", "rye", "1"},
		{`(lower("title") DESC, /* , */ id > 10)`, "RYE", "1"},
		{"(substr(title, 1, 2) COLLATE NOCASE)", "RYa", "1"},
		{"(json_extract(title, '$[0]')) WHERE json_valid(title)", "[7, 8]", "2"},
	} {
		s := sqliteSite(t)
		app := s.application(`CREATE TABLE stock (id INTEGER PRIMARY KEY, title text); CREATE UNIQUE INDEX "a(" ON stock ` + c.index)
		s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
		s.run("capture", "install", "stock")
		app.exec(`INSERT INTO stock VALUES (1, 'rye'), (2, '[7]'), (11, 'oat'); REPLACE INTO stock VALUES (3, '` + c.title + `')`)
		s.run("run", "--drain")
		s.expect("SELECT id FROM fact_stock WHERE change = 'delete'", c.deleted)
		s.expect(liveStock, app.query("SELECT id, title FROM stock ORDER BY id"))
		s.run("status")
	}
}

func TestReplaceInATableWithoutAKeyArrivesAsADelete(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	app := s.application("CREATE TABLE stock (id bigint, title text UNIQUE)")
	factOnly, _, _ := strings.Cut(fmt.Sprintf(stockFeed, app.databaseURL), "  dim_stock")
	s.useFeed(factOnly)
	s.run("capture", "install", "stock")
	app.exec("INSERT INTO stock VALUES (1, 'rye'); REPLACE INTO stock VALUES (2, 'rye'); UPDATE stock SET id = 3")
	s.run("run", "--drain")
	s.expect("SELECT change, id FROM fact_stock ORDER BY change_no", "insert 1, delete 1, insert 2, update 3")
}

func TestAUniqueIndexThatIsNewerThanTheTriggersIsAMiss(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	app := s.application("CREATE TABLE stock (id INTEGER PRIMARY KEY, title text, code text UNIQUE)")
	s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	app.exec("CREATE UNIQUE INDEX with_key ON stock (title, id); ALTER TABLE stock RENAME code TO sku")
	s.run("status")
	app.exec("CREATE UNIQUE INDEX titles ON stock (title) WHERE id < 10")
	s.expectMiss("index titles is newer")
	app.exec("DROP INDEX titles; CREATE UNIQUE INDEX titles ON stock (title)")
	s.expectMiss("index titles is newer")
}

func TestAMirrorOfADeferrableKeyIsRefused(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY DEFERRABLE, title text UNIQUE)")
	feed := fmt.Sprintf(stockFeed, app.databaseURL)
	s.useFeed(feed + "filter: title != 'gone'\n")
	s.start("capture", "install", "stock").wait(2).expectOutput("dim_stock", "stock_pkey", "NOT DEFERRABLE")

	s.useFeed(s.edit(feed, "key: [id], attributes: [title]", "key: [title], attributes: [id]"))
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	app.exec("ALTER TABLE stock DROP CONSTRAINT stock_title_key, ADD CONSTRAINT titles UNIQUE (title) DEFERRABLE")
	s.start("run", "--drain").wait(2).expectOutput("dim_stock", "titles", "NOT DEFERRABLE")
}

func TestChangesQueuedBeforeAColumnWasCapturedLoadWithoutIt(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY, title text, qty int)")
	narrow := fmt.Sprintf(stockFeed, app.databaseURL)
	wide := s.edit(narrow, "  id: bigint", "  id: bigint\n  qty: int", "id, title]}", "id, title, qty]}")
	s.useFeed(narrow)
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	app.exec("INSERT INTO stock VALUES (1, 'rye', 10)")
	s.useFeed(wide)
	s.run("capture", "install", "stock")
	s.start("run", "--drain").wait(2).expectOutput("before qty was captured", "run --drain")
	s.useFeed(narrow)
	s.run("run", "--drain")
	app.exec("INSERT INTO stock VALUES (2, 'oat', 20)")
	s.useFeed(wide)
	s.run("run", "--drain")
	s.expect("SELECT id, COALESCE(qty, 0) FROM fact_stock ORDER BY id", "1 0, 2 20")
}

func TestATableThatInheritsFromTheCapturedOneIsAMiss(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.stockApplication()
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	app.exec("CREATE TABLE more_stock () INHERITS (stock); INSERT INTO more_stock VALUES (9, 'corn')")
	s.start("status").wait(1).expectOutput("unknown: changes of the table", "more_stock inherits from it")
}

func TestANewerTriggerThatChangesTheCapturedRowIsAMiss(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	app := s.stockApplication()
	s.run("capture", "install", "stock")
	s.run("run", "--drain")
	app.exec(`CREATE TABLE stock_audit (id int);
		CREATE TRIGGER audit AFTER UPDATE ON stock BEGIN INSERT INTO stock_audit VALUES (NEW.id); END`)
	s.run("status")
	app.exec(`CREATE TRIGGER shout AFTER INSERT ON stock BEGIN UPDATE "Stock" SET title = upper(title) WHERE id = NEW.id; END`)
	s.expectMiss("the trigger shout is newer")
	app.exec("INSERT INTO stock VALUES (9, 'corn')")
	s.run("run", "--drain")
	s.expect("SELECT title FROM dim_stock WHERE id = 9", "CORN")
}
