package dialect

// Views are over tables that rows move between while queries read them.
type Views interface {
	// CreateView makes a view, or the next version of one that was released. That has the earlier columns first.
	CreateView(name, query string) string
	// ReleaseView returns what must come before the tables of a view gain columns, or have the types of some changed.
	ReleaseView(name string, retypes bool) []string
	// YieldToReaders returns statements after which a transaction fails rather than waits for a query's lock.
	// A query that holds one table of a view, and waits for another, then cannot be the victim of a deadlock.
	YieldToReaders() []string
	// Reclaim returns statements, for outside a transaction, that free the space of a table's deleted rows for new ones.
	// To shrink is to give that space up, which may take a while where queries are reading.
	Reclaim(table string, shrink bool) []string
}
