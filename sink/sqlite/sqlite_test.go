package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, rig.Harness{Database: sqlite.Database, URL: func(t testing.TB) string {
		t.Helper()
		return "sqlite:" + filepath.Join(t.TempDir(), "warehouse.db")
	}})
}

func TestACommitIsFlushedToTheDrive(t *testing.T) {
	d, err := sqlite.Database.New("sqlite:" + filepath.Join(t.TempDir(), "warehouse.db"))
	if err != nil {
		t.Fatal(err)
	}
	write, read, err := d.Open(false)
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	defer write.Close()
	for pragma, want := range map[string]int{"synchronous": 2, "fullfsync": 1, "checkpoint_fullfsync": 1} {
		var got int
		if err := write.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got); err != nil || got != want {
			t.Errorf("%s is %d, want %d; error: %v", pragma, got, want, err)
		}
	}
}
