package layout

// View is a union of several tables that have the same columns.
type View struct {
	Name   string
	Tables []string
}
