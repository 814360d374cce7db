package schema

import "slices"

// Columns that a dimension has beside those that its feeds name.
const (
	ValidFromColumn = "valid_from"
	ValidToColumn   = "valid_to"
	DeletedAtColumn = "deleted_at"
)

// Columns that a feed of captured changes gets for its dimensions, which follow the order of the changes.
const (
	ChangedAtColumn = "bg_changed_at"
	ChangeNoColumn  = "bg_change_no"
)

// Dimension is one deliverer's use of a table that has a member for each business key.
type Dimension struct {
	Name       string
	Surrogate  string // the surrogate key's column: x_key for dim_x
	Key        []Column
	Attributes []Column // the attributes that this deliverer's rows supply
	History    bool     // a member has a version for each change
	Copy       []Column // attributes that a fact takes from it; each has only a name and a type
	Operation  string   // the column that marks a captured delete; empty if members are never deleted
}

// Describes reports whether the deliverer's rows supply a member's attributes or deletion, and not just its key.
func (d *Dimension) Describes() bool { return len(d.Attributes) > 0 || d.Operation != "" }

// Dimensions lists the dimensions that the deliverer fills or joins.
func (d *Deliverer) Dimensions() (dimensions []Dimension) {
	if d.Master != nil {
		dimensions = append(dimensions, *d.Master)
	}
	return append(dimensions, d.Joined...)
}

// Described lists the dimensions whose members the deliverer's rows describe.
func (d *Deliverer) Described() []Dimension {
	return slices.DeleteFunc(d.Dimensions(), func(dim Dimension) bool { return !dim.Describes() })
}

// Follows reports whether the deliverer must wait for another of its feed before it takes a bucket.
func (d *Deliverer) Follows(other *Deliverer) bool {
	return other.Priority < d.Priority || d.Joins(other)
}

// Joins reports whether the deliverer's rows refer to a dimension that another fills with master data.
func (d *Deliverer) Joins(other *Deliverer) bool {
	return other.Master != nil && slices.ContainsFunc(d.Joined, func(dim Dimension) bool { return dim.Name == other.Name })
}
