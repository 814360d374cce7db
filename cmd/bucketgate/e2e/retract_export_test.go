package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARetractionRemovesTheExportedFile(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("FEEDS="+s.testdata("feeds/fanout.yaml"), "BUCKET_SIZE=10")
	s.run("load", "fanout", s.write("sales.jsonl", strings.Join(sales(30), "\n")))
	expectFiles := func(want int, first string) {
		t.Helper()
		if lines, files := s.exported(); files != want || !strings.HasPrefix(lines[0], first+",") {
			t.Fatalf("%d files hold %q, want %d from sale %s on", files, lines, want, first)
		}
	}
	first := s.start("retract", "1").wait(0)
	expectFiles(2, "11")
	first.expectOutput("is removed from exports/accounting", "may have been read", "cannot be called back")

	// A command that cannot see the folder says so, and another finishes the work.
	folder, away := filepath.Join(s.dir, "exports"), filepath.Join(s.dir, "away")
	s.must(os.Rename(folder, away))
	s.start("retract", "2").wait(0).expectOutput("was not found in exports/accounting", "retract again")
	s.must(os.Rename(away, folder))
	expectFiles(2, "11")
	s.start("retract", "2").wait(0).expectOutput("is removed from exports/accounting")
	expectFiles(1, "21")
	s.run("verify")
}

func TestAReplayThatFinishesARetractionRemovesTheExportedFile(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("FEEDS="+s.testdata("feeds/fanout.yaml"), "BUCKET_SIZE=10", "ARCHIVE_DIR=archive")
	s.run("load", "fanout", s.write("sales.jsonl", strings.Join(sales(20), "\n")))
	// Simulate a retraction that was killed just after it wrote the archive's marker.
	first := s.glob(s.dir, "archive/fanout/*/*.bucket")[0]
	s.must(os.WriteFile(strings.TrimSuffix(first, ".bucket")+".retracted", nil, 0o600))
	s.run("replay", "--all", "--missing")
	if lines, files := s.exported(); files != 1 || !strings.HasPrefix(lines[0], "11,") {
		t.Errorf("%d files hold %q, want only the second bucket's", files, lines)
	}
}
