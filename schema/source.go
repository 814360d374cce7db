package schema

import (
	"strings"
)

// Source says where a feed's messages come from, as far as code outside the source's own package must know.
// It is zero in a feed that was read from a stored definition. Reloading compares two with reflect.DeepEqual.
type Source struct {
	Name string // for an operator, as in "MQ queue PAY"
	// Spec is the source's own keys, in a type of its package. The gateway asks it for the running source.
	Spec any

	Queue Destination  // how other feeds can send to this source; zero if they cannot
	Files string       // the pattern of the files that it reads, if any, as filepath.Match takes it
	Table *TableSource // the table whose changes it captures, if any

	InReceipts string // the names that the warehouse stores with receipts, and so must be able to encode
	// UnseenLoss says how the source can lose a message without telling. UnseenLossWhenIdle is the same for a time
	// when no gateway reads it. Each is empty if there is no such way.
	UnseenLoss, UnseenLossWhenIdle string
}

// NATSSource is a subject of a JetStream stream.
type NATSSource struct {
	Stream  string
	Subject string
}

// MQSource is an IBM MQ queue.
type MQSource struct {
	Queue string
}

// TableSource is an application's table, whose changes triggers capture.
type TableSource struct {
	URL    SecretURL
	Schema string // empty for the connection's default schema
	Name   string
	Key    []string // the columns that identify a row; empty for the primary key
}

// NewTableSource takes a name that may start with its schema and a dot.
func NewTableSource(url, name string, key []string) *TableSource {
	table := &TableSource{URL: SecretURL(url), Name: name, Key: key}
	if owner, bare, qualified := strings.Cut(name, "."); qualified {
		table.Schema, table.Name = owner, bare
	}
	return table
}

func (t TableSource) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// SecretURL may hold a password, so no printing or encoding shows it.
type SecretURL string

func (SecretURL) String() string { return "***" }

// MarshalText gives what String does.
func (u SecretURL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }
