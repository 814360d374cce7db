package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Harness{Database: sqlite.Database, URL: func(t testing.TB) string {
		t.Helper()
		return "sqlite:" + filepath.Join(t.TempDir(), "warehouse.db")
	}})
}
