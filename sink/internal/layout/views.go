package layout

// View is the rows of several tables that have the same columns.
type View struct {
	Name   string
	Tables []string
}
