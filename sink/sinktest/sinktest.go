// Package sinktest is the conformance suite that every database must pass. It also provides databases for other tests.
// The cases are in the packages under internal, and their shared helpers in package rig.
package sinktest

import (
	"maps"
	"slices"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest/internal/capturing"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/delivering"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/dimensions"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/existing"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/loading"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/monitoring"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/reconciling"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/refusing"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/replaying"
	"github.com/bucketgate/bucketgate/sink/sinktest/internal/storing"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

var topics = map[string]rig.Tests{
	"aggregates": delivering.AggregateTests,
	"alerts":     monitoring.AlertTests,
	"archive":    replaying.ArchiveTests,
	"backup":     storing.BackupTests,
	"capture":    capturing.CaptureTests,
	"changes":    delivering.ChangeTests,
	"cleaner":    loading.CleanerTests,
	"dedupe":     replaying.DedupeTests,
	"delivery":   delivering.DeliveryTests,
	"dimensions": dimensions.Tests,
	"existing":   existing.Tests,
	"facts":      delivering.FactTests,
	"files":      loading.FileTests,
	"flow":       monitoring.FlowTests,
	"growth":     storing.GrowthTests,
	"late":       dimensions.LateTests,
	"life":       loading.LifeTests,
	"load":       loading.LoadTests,
	"log":        loading.LogTests,
	"outward":    delivering.OutwardTests,
	"parts":      delivering.PartTests,
	"preview":    replaying.PreviewTests,
	"realtime":   delivering.RealtimeTests,
	"receipts":   loading.ReceiptTests,
	"reconcile":  reconciling.Tests,
	"records":    loading.RecordTests,
	"refusals":   refusing.Tests,
	"replay":     replaying.ReplayTests,
	"retract":    replaying.RetractTests,
	"scripts":    delivering.ScriptTests,
	"secrets":    dimensions.SecretTests,
	"status":     monitoring.StatusTests,
	"storage":    storing.StorageTests,
	"tasks":      monitoring.TaskTests,
	"upgrade":    loading.UpgradeTests,
	"values":     loading.ValueTests,
	"verify":     delivering.VerifyTests(),
}

// Run runs the conformance suite on a database.
func Run(t *testing.T, h rig.Harness) { //nolint:thelper // failures belong to the suite's own lines
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		if h.Topics != nil && !slices.Contains(h.Topics, topic) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(topics[topic])) {
			t.Run(topic+"/"+name, func(t *testing.T) {
				t.Parallel()
				topics[topic][name](rig.NewSite(t, h))
			})
		}
	}
}
