// Package sinktest is the conformance suite that every database runs, and gives other tests a database.
package sinktest

import (
	"database/sql"
	"maps"
	"slices"
	"testing"

	"github.com/bucketgate/bucketgate/sink"
)

// Harness is what the suite needs of a database.
type Harness struct {
	Database sink.Database
	// URL returns the URL of an empty database, which is removed when the test ends.
	URL func(t testing.TB) string
	// Connect opens the database for the tests' own SQL, which the dialect spells names and markers for.
	// The suite closes it. If Connect is nil, the dialect opens it.
	Connect func(url string) (*sql.DB, error)
	// Cannot gives the reason for each ability that the database lacks. Tests that need one are skipped.
	Cannot map[Ability]string
	// Topics are those to run; nil for all.
	Topics []string
}

// Ability is something that not every database, or stand-in for one, can do.
type Ability int

// The abilities.
const (
	// WideDecimals have more than 31 digits.
	WideDecimals Ability = iota
	// ReadDuringWrites is keeping a reading transaction open while other connections commit.
	ReadDuringWrites
	// HundredsOfPartitions can be added to a fact in seconds.
	HundredsOfPartitions
	// WidenNumbers is giving a column of numbers more digits, without an operator's help.
	WidenNumbers
)

// tests are the cases of one topic, by name. Each gets an empty database.
type tests map[string]func(*site)

var topics = map[string]tests{
	"aggregates": aggregateTests,
	"alerts":     alertTests,
	"archive":    archiveTests,
	"backup":     backupTests,
	"capture":    captureTests,
	"changes":    changeTests,
	"cleaner":    cleanerTests,
	"dedupe":     dedupeTests,
	"delivery":   deliveryTests,
	"dimensions": dimensionTests,
	"facts":      factTests,
	"files":      fileTests,
	"flow":       flowTests,
	"growth":     growthTests,
	"life":       lifeTests,
	"load":       loadTests,
	"log":        logTests,
	"outward":    outwardTests,
	"realtime":   realtimeTests,
	"receipts":   receiptTests,
	"records":    recordTests,
	"replay":     replayTests,
	"retract":    retractTests,
	"scripts":    scriptTests,
	"status":     statusTests,
	"storage":    storageTests,
	"tasks":      taskTests,
	"upgrade":    upgradeTests,
	"values":     valueTests,
	"verify":     verifyTests(),
}

// Run holds a database to all that the store promises.
func Run(t *testing.T, h Harness) { //nolint:thelper // failures belong to the suite's own lines
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		if h.Topics != nil && !slices.Contains(h.Topics, topic) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(topics[topic])) {
			t.Run(topic+"/"+name, func(t *testing.T) {
				t.Parallel()
				topics[topic][name](newSite(t, h))
			})
		}
	}
}
