package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// plan is the content of the feed file to write.
type plan struct {
	*survey
	rows        *field // nil if nothing repeats
	columns     []*column
	leftOut     []string
	eventTime   *column // nil if no column is suitable
	mark, order finding
}

type column struct {
	name    string
	from    schema.Path
	perLine bool
	values  *profile
	typ     value.Type
	note    string
}

// finding is the chosen decimal mark or date order, as an index into readings, and the column whose values prove it.
type finding struct {
	reading int
	witness *column
}

func newPlan(s *survey) *plan {
	p := &plan{survey: s}
	p.Name = cmp.Or(p.Name, feedName(p.File))
	p.rows, _ = s.fields.root.bestRows(false)
	if s.isTable() {
		p.addCells()
	} else {
		p.addMembers(s.fields.root, false)
	}
	if len(p.columns) > schema.MaxColumns || s.fields.full {
		p.columns = p.columns[:min(len(p.columns), schema.MaxColumns)]
		p.leftOut = slices.Insert(p.leftOut, 0, "some fields: there are too many, or their names are too long")
	}
	p.nameColumns()
	if !s.typed {
		p.mark = p.settle((*profile).asNumber)
	}
	p.order = p.settle((*profile).asTime)
	for _, c := range p.columns {
		c.chooseType(p.mark.reading, p.order.reading)
	}
	p.chooseEventTime()
	return p
}

func (p *plan) addCells() {
	for i := range p.table.width {
		c := &column{from: schema.Path{strconv.Itoa(i + 1)}, values: &profile{}}
		if f := p.fields.root.byName[c.from[0]]; f != nil {
			c.values = &f.values
		}
		if !p.table.byPosition {
			c.from[0] = p.table.header[i]
		}
		p.columns = append(p.columns, c)
	}
}

func (p *plan) addMembers(parent *field, perLine bool) {
	for _, f := range parent.members {
		why := f.flaw()
		if why == "" && f.repeats() && p.depthInRows(f.path) < len(f.path) {
			why = "it repeats; to read it, name it in rows"
		}
		if why != "" {
			p.leftOut = append(p.leftOut, pathText(f.path)+": "+why)
			continue
		}
		if f.isLeaf() {
			p.columns = append(p.columns, &column{from: f.path, perLine: perLine || f.repeats(), values: &f.values})
		} else if f.values.count > 0 {
			p.leftOut = append(p.leftOut, fmt.Sprintf("the text of %s: it holds elements too", pathText(f.path)))
		}
		p.addMembers(f, perLine || f.repeats())
	}
}

func (p *plan) depthInRows(path schema.Path) int {
	if p.rows == nil {
		return 0
	}
	return path.Shared(p.rows.path)
}

// nameColumns names the columns. Those of the message itself get their names before those of its line items.
func (p *plan) nameColumns() {
	taken := names{}
	for _, perLine := range []bool{false, true} {
		for i, c := range p.columns {
			switch {
			case c.perLine != perLine:
			case !p.table.byPosition:
				c.name = taken.claim(c.from, min(p.depthInRows(c.from), len(c.from)-1))
			case p.table.header != nil && p.table.header[i] != "":
				c.name = taken.claim(p.table.header[i:i+1], 0)
			default:
				c.name = taken.claim(schema.Path{"field", c.from[0]}, 0)
			}
		}
	}
}

// settle chooses between the two decimal marks or date orders. It picks one if some column fits only that one, and no
// column fits only the other.
func (p *plan) settle(fits func(*profile) [readings]bool) (found finding) {
	for _, c := range p.columns {
		under := fits(c.values)
		if under[1] == under[2] {
			continue
		}
		switch reading := 1 + slices.Index(under[1:], true); {
		case found.witness == nil:
			found = finding{reading, c}
		case found.reading != reading:
			return finding{}
		}
	}
	return found
}

// Words that make a time more or less likely to be that of the event.
var (
	eventWords = []string{"event", "timestamp", "ts", "occurred", "sold", "transaction", "end", "created"}
	otherWords = []string{"birth", "dob", "born", "due", "expiry", "expires", "expiration", "updated", "modified", "valid"}
)

// chooseEventTime picks a timestamp column that every message has exactly once. A date is accepted too, unless its name
// suggests another meaning.
func (p *plan) chooseEventTime() {
	best := 0
	for _, c := range p.columns {
		score := map[value.Kind]int{value.Timestamp: 4, value.Date: 1}[c.typ.Kind]
		if score == 0 || c.perLine || c.values.extreme || c.values.count < p.fields.root.objects {
			continue
		}
		if c.says(otherWords) {
			score -= 2
		} else if c.says(eventWords) {
			score++
		}
		if score > best {
			best, p.eventTime = score, c
		}
	}
	if c := p.eventTime; c != nil && c.typ.Kind == value.Date {
		c.typ.Kind, c.note = value.Timestamp, "a date, read as its midnight to serve as the event time"
	}
}
