package realtime

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/feedfile"
)

const (
	maxStages         = 6
	maxStageNameBytes = 24
)

// Spec is the keys of a realtime deliverer.
type Spec struct {
	schema.ColumnList                // without the event time, which every stage has
	Stages            []schema.Stage // the freshest first
}

var keys = feedfile.DelivererKind{
	Name: "realtime",
	Keys: []feedfile.Key{
		{Name: "columns", Help: "The columns to take. The default is all.", Value: feedfile.Texts},
		{
			Name: "stages", Required: true,
			Help: "How often each stage is refreshed, from the freshest to the static one. Each has a view.",
			Value: `{
			"type": "object",
			"minProperties": 2,
			"maxProperties": 6,
			"additionalProperties": {"$ref": "#/$defs/age"}
		}`,
		},
	},
	Read: readKeys,
}

func readKeys(scope *feedfile.Scope, n *document.Node, d *schema.Deliverer) {
	isEventTime := func(c schema.Column) bool { return scope.Feed.ColumnIndex(c.Name) == scope.Feed.EventTime }
	spec := &Spec{ColumnList: slices.DeleteFunc(scope.ColumnsOrAll(n.Get("columns")), isEventTime)}
	d.Spec = spec
	const example = "{hour: 1s, day: 5m, history: 24h}"
	stages := n.Need("stages", example)
	entries := stages.Entries(example)
	if len(entries) == 1 || len(entries) > maxStages {
		stages.Report(fmt.Sprintf("a realtime deliverer has 2 to %d stages, not %d", maxStages, len(entries)),
			"write them as "+example)
	}
	var before schema.Stage
	for _, entry := range entries {
		stage := schema.Stage{Name: entry.Key, View: d.Name + "_" + entry.Key, Every: entry.Age()}
		feedfile.CheckName(entry, "stage", maxStageNameBytes)
		feedfile.AddView(entry, d, stage.View)
		if stage.Every > 0 && stage.Every <= before.Every {
			entry.Report(fmt.Sprintf("%s is refreshed every %s, no less often than %s before it", stage.Name, entry.Raw, before.Name),
				"list the stages from the freshest to the static one")
		}
		spec.Stages, before = append(spec.Stages, stage), stage
	}
}
