package sqlite

import "fmt"

func (s sqlite) CreateView(name, query string) string {
	return fmt.Sprintf("CREATE VIEW %s AS\n  %s", s.Table(name), query)
}

func (s sqlite) ReleaseView(name string, _ bool) []string {
	return []string{"DROP VIEW " + s.Table(name)}
}

func (sqlite) YieldToReaders() []string      { return nil }
func (sqlite) Reclaim(string, bool) []string { return nil }
