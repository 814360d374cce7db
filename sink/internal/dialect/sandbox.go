package dialect

// Isolator can keep a second set of tables apart from the warehouse, as `bucketgate selftest` needs.
type Isolator interface {
	// Isolate describes the sandbox of the given name, which must be a plain lower-case word. It does not connect.
	Isolate(name string) Sandbox
}

// Sandbox is a schema or a file beside the warehouse.
type Sandbox struct {
	// Dialect reaches the tables in the sandbox, and no others.
	Dialect Dialect
	// Place names the sandbox for an operator.
	Place string

	// Tables is a query for the names of its tables and views, without their partitions.
	Tables string
	// Detaching is a query for the tables that cannot be dropped yet. It is empty where there are never any.
	Detaching string

	// Exists is a query that yields a row if the schema exists. Create and Drop are the statements for an empty schema.
	// All three are empty if the sandbox is a file.
	Exists       string
	Create, Drop []string
	// Files lists what to delete once the connections are closed, if the sandbox is a file.
	Files []string
}
