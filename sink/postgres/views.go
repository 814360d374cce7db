package postgres

import "fmt"

func (p postgres) CreateView(name, query string) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS\n  %s", p.Table(name), query)
}

// ReleaseView locks the view before its tables, as queries do, so that none of them meets a deadlock.
// LOCK TABLE would take the tables too; resetting an option that the view does not have takes only the view.
func (p postgres) ReleaseView(name string, retypes bool) []string {
	if retypes {
		return []string{"DROP VIEW " + p.Table(name)}
	}
	return []string{"ALTER VIEW " + p.Table(name) + " RESET (check_option)"}
}

func (postgres) YieldToReaders() []string { return nil }

// Reclaim does not leave it to autovacuum, which comes by about once a minute.
func (p postgres) Reclaim(table string, shrink bool) []string {
	return []string{fmt.Sprintf("VACUUM (SKIP_LOCKED, TRUNCATE %t) %s", shrink, p.Table(table))}
}
