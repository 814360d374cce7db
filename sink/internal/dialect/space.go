package dialect

// Measurer is a dialect whose database tells any user how much space it takes.
type Measurer interface {
	// UsedBytes returns a query for that number.
	UsedBytes() string
	// RowOverhead is about what a stored row takes beside its values.
	RowOverhead() int
}
