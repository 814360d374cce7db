package schema

import (
	"fmt"
	"strings"
)

// place is where a feed file says something.
type place struct {
	file string
	line int
}

func (f *Feed) place(keys ...string) place { return place{f.File, f.document.get(keys...).line} }

func (at place) String() string { return fmt.Sprintf("%s:%d", at.file, at.line) }

func (ps *Problems) add(at place, text, remedy string) {
	*ps = append(*ps, Problem{File: at.file, Line: at.line, Text: text, Remedy: remedy})
}

// checkFeeds finds feeds that would share their staging or their messages.
func checkFeeds(feeds []*Feed) Problems {
	var problems Problems
	for i, f := range feeds {
		for j, other := range feeds {
			if j < i && sameName(f.Name, other.Name) {
				problems.add(f.place("name"), fmt.Sprintf("the feed name %q is taken at %s", f.Name, other.place("name")), "rename one of the two")
			}
			if j < i && f.Source.overlaps(other.Source) {
				problems.add(f.place("source"), fmt.Sprintf("the feed at %s reads the same messages, so each could miss some", other.place("source")),
					"give each feed its own subject or queue, or put all the deliverers in one feed")
			}
			if id, ok := strings.CutPrefix(fold(f.Name), fold(other.Name)+"_"); ok && id != "" && strings.Trim(id, "0123456789") == "" {
				problems.add(f.place("name"), fmt.Sprintf("stage_%s is also the name of a partition of the feed at %s", f.Name, other.place("name")),
					"rename one of the two")
			}
		}
	}
	return problems
}

// checkTables finds target tables that share a name, unless they are one dimension, described alike.
func checkTables(feeds []*Feed) Problems {
	tables := tableSet{uses: map[string][]tableUse{}}
	for _, f := range feeds {
		for _, d := range f.Deliverers {
			if d.Realtime != nil {
				for _, stage := range d.Realtime.Stages {
					tables.add(tableUse{name: stage.View, at: f.place("deliver", d.Name, "stages", stage.Name)})
				}
			}
			if d.Dimension == nil {
				tables.add(tableUse{name: d.Name, at: f.place("deliver", d.Name)})
			}
			for _, use := range f.dimensionUses(&d) {
				tables.add(tableUse{name: use.Name, at: use.at(), dimension: &use})
			}
		}
	}
	return tables.problems
}

type tableUse struct {
	name      string
	at        place
	dimension *dimensionUse
}

type tableSet struct {
	uses     map[string][]tableUse
	problems Problems
}

func (s *tableSet) add(use tableUse) {
	for _, earlier := range s.uses[fold(use.name)] {
		if text, remedy := use.conflict(earlier); text != "" {
			s.problems.add(use.at, text, remedy)
			return
		}
	}
	s.uses[fold(use.name)] = append(s.uses[fold(use.name)], use)
}

func (u tableUse) conflict(earlier tableUse) (text, remedy string) {
	if u.dimension == nil || earlier.dimension == nil || u.name != earlier.name {
		return fmt.Sprintf("the table name %q is taken by %q at %s", u.name, earlier.name, earlier.at), "rename one of the two"
	}
	return u.dimension.conflict(*earlier.dimension)
}
