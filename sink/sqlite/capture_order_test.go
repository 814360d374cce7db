package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func TestANewerTriggerThatMayReachTheCapturedTableIsReported(t *testing.T) {
	const tables = `CREATE TABLE shelf (id int PRIMARY KEY); CREATE TABLE audit (id int); CREATE TABLE relay (id int);
		CREATE TABLE stock (id int, shelf int REFERENCES shelf ON DELETE SET NULL);
		CREATE TRIGGER back AFTER INSERT ON relay BEGIN UPDATE stock SET id = id + 1; END;
		CREATE TRIGGER "queue.insert" AFTER INSERT ON stock BEGIN SELECT 1; END;`
	for action, want := range map[string]int{
		"INSERT INTO audit SELECT id FROM relay": 0,
		"UPDATE /* all */ 'stock' SET id = 1":    1,
		"INSERT INTO relay VALUES (1)":           1,
		"DELETE FROM shelf":                      1,
	} {
		db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "application.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		_, err = db.ExecContext(t.Context(), tables+"CREATE TRIGGER newer AFTER INSERT ON stock BEGIN "+action+"; END")
		if err != nil {
			t.Fatal(err)
		}
		found, err := overtakingTriggers(t.Context(), db, dialect.Capture{Queue: "queue", Table: dialect.SourceTable{Bare: "stock"}})
		if err != nil || len(found) != want {
			t.Errorf("%s: got %q and the error %v, want %d", action, found, err, want)
		}
	}
}
