package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

func (s *site) read(path string) string {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

// edit applies replacements, given as pairs of old and new. It fails the test if an old text does not occur.
func (s *site) edit(text string, oldAndNew ...string) string {
	s.t.Helper()
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(text, oldAndNew[i]) {
			s.t.Fatalf("there is no %q to replace in:\n%s", oldAndNew[i], text)
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

// useFeed gives later commands a feed file of their own.
func (s *site) useFeed(yaml string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "feed.yaml")
	s.must(os.WriteFile(file, []byte(yaml), 0o600))
	s.set("FEEDS=" + file)
}

// amend is useFeed for an edited copy of a feed file.
func (s *site) amend(file string, oldAndNew ...string) {
	s.t.Helper()
	s.useFeed(s.edit(s.read(file), oldAndNew...))
}

// salesFeed is the text of the feed that a site starts with.
func (s *site) salesFeed() string {
	s.t.Helper()
	return s.read(s.testdata("feeds/sales.yaml"))
}

func (s *site) useEditedSales(oldAndNew ...string) {
	s.t.Helper()
	s.useFeed(s.edit(s.salesFeed(), oldAndNew...))
}

func (s *site) testdata(name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	s.must(err)
	return path
}

// write makes a file in the site's folder, old enough to count as complete, and returns its path.
func (s *site) write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path+".tmp", []byte(text), 0o600))
	s.must(os.Chtimes(path+".tmp", time.Time{}, time.Now().Add(-time.Minute)))
	s.must(os.Rename(path+".tmp", path))
	return path
}

func (s *site) append(name, text string) {
	s.t.Helper()
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	s.must(err)
	_, err = file.WriteString(text)
	s.must(err)
	s.must(file.Close())
}

func (s *site) glob(parts ...string) []string {
	files, err := filepath.Glob(filepath.Join(parts...))
	s.must(err)
	return files
}
