package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestAMirrorFollowsRowsOutOfItsFilter(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
		s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL) + "filter: title != 'gone'\n")
		s.run("capture", "install", "stock")
		app.exec(`INSERT INTO stock VALUES (1, 'rye'), (2, 'oat'), (3, 'gone'), (4, 'gone');
			UPDATE stock SET title = 'gone' WHERE id = 1; UPDATE stock SET title = 'spelt' WHERE id = 2; UPDATE stock SET title = 'barley' WHERE id = 3`)
		s.run("run", "--drain")
		s.expect(liveStock, "2 spelt, 3 barley")
		s.expect("SELECT id FROM dim_stock WHERE deleted_at IS NOT NULL", "1")
	})
}

func TestTriggersOfAReleaseThatMissAMirrorsFilterAreRefused(t *testing.T) {
	const release = "testdata/stored/0.1.0"
	onEachDatabase(t, func(s *site) {
		app := s.openStored(release)
		s.amend(filepath.Join(release, "feeds", "stock.yaml"), "columns:", "filter: title != 'gone'\ncolumns:")
		s.start("run", "--drain").wait(2).expectOutput("a change of title", "bucketgate capture install stock")
		s.run("capture", "install", "stock")
		app.exec("UPDATE stock SET title = 'gone' WHERE id = 1")
		s.run("run", "--drain")
		s.expect(liveStock, "3 barley")
	})
}

func TestARowThatReplaceDisplacesByItsRowIDArrivesAsADelete(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	app := s.stockApplication()
	s.run("capture", "install", "stock")
	app.exec(`INSERT INTO stock (rowid, id, title) VALUES (7, 1, 'rye'), (8, 2, 'oat'), (9, 3, 'teff');
		REPLACE INTO stock (rowid, id, title) VALUES (7, 4, 'spelt');
		UPDATE OR REPLACE stock SET rowid = 8 WHERE id = 3`)
	s.run("run", "--drain")
	s.expect(liveStock, "3 teff, 4 spelt")
}

func TestARowThatReplaceDisplacesArrivesAsADelete(t *testing.T) {
	t.Parallel()
	const changes = `INSERT INTO stock VALUES (1, 'rye'), (2, 'oat'), (3, 'spelt'), (4, 'millet');
		REPLACE INTO stock VALUES (5, 'RYE');
		UPDATE OR REPLACE stock SET title = 'oat' WHERE id = 3;
		INSERT OR IGNORE INTO stock VALUES (6, 'millet');
		INSERT INTO stock VALUES (7, 'millet') ON CONFLICT DO UPDATE SET id = 8;
		INSERT INTO stock VALUES (9, 'teff')`
	for _, recursive := range []string{"OFF", "ON"} {
		s := sqliteSite(t)
		app := s.application("CREATE TABLE stock (id INTEGER PRIMARY KEY, title text COLLATE NOCASE UNIQUE)")
		s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
		s.run("capture", "install", "stock")
		app.exec("PRAGMA recursive_triggers = " + recursive + ";" + changes)
		s.run("run", "--drain")
		s.expect(liveStock, app.query("SELECT id, title FROM stock ORDER BY id"))
		s.expect("SELECT id FROM fact_stock WHERE change = 'delete' ORDER BY change_no", "1, 2, 4")
		s.run("capture", "remove", "stock")
		app.expect("SELECT COUNT(*) FROM sqlite_schema WHERE name GLOB 'bg_*'", "0")
	}
}
