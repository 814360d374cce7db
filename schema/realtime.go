package schema

import (
	"fmt"
	"time"
)

const (
	maxStages         = 6
	maxStageNameBytes = 24
)

// Realtime is a static table, the last of Stages, and the small ones that rows pass through on their way to it.
type Realtime struct {
	Columns []Column // without the event time, which every stage has
	Stages  []Stage  // the freshest first
}

// Stage is one level of freshness.
type Stage struct {
	Name  string
	View  string        // shows the rows of this stage and of all later ones
	Every time.Duration // it is refreshed: from the stage before it, or else from the buckets
}

// LastRefresh returns when the stage was last due, counting whole intervals on a zone's clock: 24h is midnight.
func (s Stage) LastRefresh(now time.Time, zone *time.Location) time.Time {
	return truncateClock(now.In(zone), s.Every).In(now.Location())
}

func (p *parser) realtime(n *node, d *Deliverer) {
	d.Realtime = &Realtime{Columns: p.withoutEventTime(p.chosenColumns(n.get("columns"), d))}
	const example = "{hour: 1s, day: 5m, history: 24h}"
	stages := p.need(n, "stages", example)
	entries := p.entries(stages, example)
	if len(entries) == 1 || len(entries) > maxStages {
		p.report(stages.line, fmt.Sprintf("a realtime deliverer has 2 to %d stages, not %d", maxStages, len(entries)), "write them as "+example)
	}
	var before Stage
	for _, entry := range entries {
		stage := Stage{Name: entry.key, View: d.Name + "_" + entry.key, Every: p.age(entry)}
		p.name(entry, "stage", maxStageNameBytes, nil)
		p.tableName(&node{key: stage.View, line: entry.line}, "view")
		if stage.Every > 0 && stage.Every <= before.Every {
			p.report(entry.line, fmt.Sprintf("%s is refreshed every %s, no less often than %s before it", stage.Name, entry.text, before.Name),
				"list the stages from the freshest to the static one")
		}
		d.Realtime.Stages, before = append(d.Realtime.Stages, stage), stage
	}
}
