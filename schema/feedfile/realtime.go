package feedfile

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
)

const (
	maxStages         = 6
	maxStageNameBytes = 24
)

// Realtime has the feed keys of real-time stages.
var Realtime = DelivererKind{
	Name: schema.KindRealtime,
	Keys: []Key{
		{Name: "columns", Help: "The columns to take. The default is all.", Value: Texts},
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
	Read: readRealtime,
}

func readRealtime(scope *Scope, n *document.Node, d *schema.Deliverer) {
	d.Realtime = &schema.Realtime{Columns: withoutEventTime(scope.Feed, scope.ColumnsOrAll(n.Get("columns")))}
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
		checkName(entry, "stage", maxStageNameBytes, nil)
		checkTableName(entry.Derive(stage.View, ""), "view")
		if stage.Every > 0 && stage.Every <= before.Every {
			entry.Report(fmt.Sprintf("%s is refreshed every %s, no less often than %s before it", stage.Name, entry.Raw, before.Name),
				"list the stages from the freshest to the static one")
		}
		d.Realtime.Stages, before = append(d.Realtime.Stages, stage), stage
	}
}
