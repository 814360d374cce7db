package rig

import (
	"database/sql"
	"testing"

	"github.com/bucketgate/bucketgate/sink"
)

// Harness is what the suite needs of a database.
type Harness struct {
	Database sink.Database
	// URL returns the URL of an empty database, which is removed when the test ends.
	URL func(t testing.TB) string
	// Connect opens the database for the tests' own SQL, which the dialect adapts.
	// The suite closes it. If Connect is nil, the dialect opens it.
	Connect func(url string) (*sql.DB, error)
	// Cannot gives the reason for each ability that the database lacks. Tests that need one are skipped.
	Cannot map[Ability]string
	// Topics names the topics to run; nil for all.
	Topics []string
}

// Ability is a feature that some databases, or their stand-ins, lack.
type Ability int

// The abilities.
const (
	// WideDecimals means decimals of more than 31 digits.
	WideDecimals Ability = iota
	// ReadDuringWrites means that other connections can commit while a reading transaction is open.
	ReadDuringWrites
	// HundredsOfPartitions means that a fact can get that many within seconds.
	HundredsOfPartitions
	// WidenNumbers means that a numeric column can get more digits without an operator's help.
	WidenNumbers
)

// Tests are the cases of one topic, by name. Each gets an empty database.
type Tests map[string]func(*Site)
