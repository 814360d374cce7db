package schema

import "strings"

// Source says where a feed's messages come from. Exactly one field is set.
type Source struct {
	NATS  *NATSSource
	MQ    *MQSource
	Files *FilesSource
	Table *TableSource

	InReceipts string // the names that the warehouse stores with receipts, and so must be able to encode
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

// FilesSource is the files that match a pattern.
type FilesSource struct {
	Path   string // as filepath.Match reads it, from the working directory
	Follow bool   // the files grow, and are read as they do
}

// TableSource is an application's table, whose changes triggers capture.
type TableSource struct {
	URL    SecretURL
	Schema string // empty for the connection's own
	Name   string
	Key    []string // the columns that identify a row; empty for the primary key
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

// Overlaps reports whether two sources would take messages from each other. Reading a file takes nothing away,
// and each feed of a table has a queue of its own.
func (s Source) Overlaps(other Source) bool {
	if s.NATS == nil || other.NATS == nil {
		return s.MQ != nil && other.MQ != nil && *s.MQ == *other.MQ
	}
	if s.NATS.Stream != other.NATS.Stream {
		return false
	}
	a, b := strings.Split(s.NATS.Subject, "."), strings.Split(other.NATS.Subject, ".")
	for i := range min(len(a), len(b)) {
		if a[i] == ">" || b[i] == ">" {
			return true
		}
		if a[i] != b[i] && a[i] != "*" && b[i] != "*" {
			return false
		}
	}
	return len(a) == len(b)
}
