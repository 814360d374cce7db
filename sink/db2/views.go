package db2

import "fmt"

func (d db2) CreateView(name, query string) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS\n  %s", d.Table(name), query)
}

// ReleaseView has nothing to do: Db2 lets a view's tables change, and a replaced view keeps its grants.
func (db2) ReleaseView(string, bool) []string { return nil }

func (d db2) YieldToReaders() []string { return d.Begin(0) }

func (db2) Reclaim(string, bool) []string { return nil }
