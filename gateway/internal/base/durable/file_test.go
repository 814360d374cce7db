package durable

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, path, text string) *File {
	t.Helper()
	f, err := Create(path)
	must(t, err)
	t.Cleanup(f.Discard)
	_, err = f.Write([]byte(text))
	must(t, err)
	return f
}

func wantFiles(t *testing.T, dir string, count int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != count {
		t.Fatalf("the folder holds %v (%v), want %d files", entries, err, count)
	}
}

func TestFileAppearsWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folders", "day.csv")
	wantText := func(want string) {
		t.Helper()
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Fatalf("the file holds %q, want %q", got, want)
		}
	}
	first := start(t, path, "first")
	wantText("")
	must(t, first.Commit())
	first.Discard()
	wantText("first")
	start(t, path, "given up").Discard()
	wantText("first")
	must(t, start(t, path, "second").Commit())
	wantText("second")
	wantFiles(t, filepath.Dir(path), 1)
}

func TestSweepRemovesOnlyWhatCrashesLeft(t *testing.T) {
	dir := t.TempDir()
	left, busy, whole := start(t, filepath.Join(dir, "left"), "x"), start(t, filepath.Join(dir, "busy"), "x"), start(t, filepath.Join(dir, "whole"), "x")
	must(t, whole.Commit())
	long := time.Now().Add(-2 * abandonedAfter)
	must(t, os.Chtimes(left.partial.Name(), long, long))
	must(t, os.Chtimes(whole.path, long, long))
	must(t, Sweep(dir))
	must(t, busy.Commit())
	if left.Commit() == nil {
		t.Error("a file that was swept could be committed")
	}
	wantFiles(t, dir, 2)
	must(t, Sweep(filepath.Join(dir, "missing")))
}

func TestTryLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	must(t, Try(filepath.Join(dir, "not", "yet")))
	wantFiles(t, dir, 0)
	file := filepath.Join(dir, "file")
	must(t, start(t, file, "x").Commit())
	if err := Try(file); err == nil || !strings.Contains(err.Error(), "cannot write in "+file) {
		t.Errorf("trying a file as a folder gave %v", err)
	}
}
