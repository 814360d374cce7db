package schema

// DelivererKind says what a deliverer makes of a bucket.
type DelivererKind string

// The kinds of deliverer.
const (
	KindFact      DelivererKind = "fact"
	KindDimension DelivererKind = "dimension"
	KindAggregate DelivererKind = "aggregate"
	KindRealtime  DelivererKind = "realtime"
	KindSQL       DelivererKind = "sql"
	KindExport    DelivererKind = "export"
	KindPublish   DelivererKind = "publish"
)

// Grain says whether a deliverer takes every line of a message or one row for the whole of it.
type Grain string

// The grains.
const (
	GrainLine    Grain = "line"
	GrainMessage Grain = "message"
)

// Deliverer moves buckets into the table that bears its name. The field named after its Kind is set.
type Deliverer struct {
	Name        string
	Kind        DelivererKind
	Description string
	Priority    int
	Grain       Grain
	Record      string // takes only rows whose Feed.RecordType column equals it; empty for all rows
	Fact        *Fact
	Dimension   *Dimension
	Aggregate   *Aggregate
	Realtime    *Realtime
	Export      *Export
	Publish     *Publish
	Script      *Script       // set for KindSQL
	Spec        DelivererSpec // of any kind that has no field here
}

// DelivererSpec is the keys of a deliverer, in a type of its kind's own package.
type DelivererSpec interface {
	// Reads lists the feed's columns that the deliverer takes.
	Reads() []Column
}

// Aggregate is a table with a row for each period and group.
type Aggregate struct {
	Every    Period
	By       []Column
	Measures []Measure
}

// Function is how a measure sums up its group.
type Function string

// The functions of a measure.
const (
	Count    Function = "count"
	Messages Function = "messages"
	Sum      Function = "sum"
	Min      Function = "min"
	Max      Function = "max"
	Avg      Function = "avg"
)

// Measure is one computed column of an aggregate.
type Measure struct {
	Name     string
	Function Function
	Of       Column // zero for Count and Messages
}
