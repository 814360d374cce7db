package schema

// DelivererKind is the kind of a deliverer, such as fact or aggregate.
type DelivererKind string

// Grain is the name of the part whose rows a deliverer takes, or GrainMessage for one row for each message.
type Grain string

// GrainLine is the default name of a part.
const (
	GrainLine    Grain = "line"
	GrainMessage Grain = "message"
)

// Deliverer copies each bucket from staging to its target. A target table has the deliverer's name.
type Deliverer struct {
	Name        string
	Kind        DelivererKind
	Description string
	Priority    int
	Grain       Grain
	Record      string // only rows of this record type are delivered; empty for all rows
	Filter      string // takes only rows in which this derived column is 1; empty for all rows

	// Conditions are the derived columns that must have a value in its rows: its filter's, and those of its kind's keys.
	Conditions []string

	// The kind's Read sets the fields below. Other code reads them instead of testing for the kind.

	Spec    DelivererSpec // the keys that only the kind's own package needs
	Master  *Dimension    // the dimension that its rows fill, if they are master data
	Joined  []Dimension   // the dimensions that its rows refer to
	Fact    string        // the deliverer of the same feed whose rows it reads, if any
	Storage *FactStorage  // how its table is partitioned, indexed and kept; nil if the kind has no such keys
	Views   []string      // the names of the views that it creates beside its table
	Script  *Script       // the user's own SQL, if it runs any
	Queue   *Destination  // the queue that it sends to, if any
	File    string        // an example path of the files that it writes, if any
}

// DelivererSpec is a deliverer's parsed keys. Each kind defines the type in its own package.
type DelivererSpec interface {
	// Reads lists the feed's columns that the deliverer takes, beside those of its dimensions.
	Reads() []Column
}

// ColumnList is the Spec of a kind that needs only to know which columns it takes.
type ColumnList []Column

// Reads implements DelivererSpec.
func (l ColumnList) Reads() []Column { return l }
