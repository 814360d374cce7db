package infer

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// connectSchema describes a value in the envelope of Kafka Connect, which Debezium also uses.
type connectSchema struct {
	Field, Name string
	Fields      []connectSchema
	Items       *connectSchema
	Parameters  struct{ Scale string }
}

// readConnectSchema returns the schema in a message's envelope, or nil.
func readConnectSchema(message []byte) *connectSchema {
	var envelope struct{ Schema *connectSchema }
	if json.Unmarshal(message, &envelope) != nil || envelope.Schema == nil {
		return nil
	}
	envelope.Schema.Field = "payload"
	return &connectSchema{Fields: []connectSchema{*envelope.Schema}}
}

func (s *connectSchema) at(path schema.Path) *connectSchema {
	if s != nil && s.Items != nil {
		s = s.Items
	}
	if s == nil || len(path) == 0 {
		return s
	}
	i := slices.IndexFunc(s.Fields, func(f connectSchema) bool { return f.Field == path[0] })
	if i < 0 {
		return nil
	}
	return s.Fields[i].at(path[1:])
}

var connectTimes = map[string]schema.ValueFormat{
	"org.apache.kafka.connect.data.Date":      schema.EpochDays,
	"org.apache.kafka.connect.data.Timestamp": "epoch_ms",
	"io.debezium.time.Date":                   schema.EpochDays,
	"io.debezium.time.Timestamp":              "epoch_ms",
	"io.debezium.time.MicroTimestamp":         "epoch_us",
	"io.debezium.time.NanoTimestamp":          "epoch_ns",
}

// useSchema gives a column the logical type that the envelope declares, since its values do not show it.
func (c *column) useSchema(s *connectSchema) {
	if s == nil {
		return
	}
	scale, err := strconv.Atoi(s.Parameters.Scale)
	isDecimal := s.Name == "org.apache.kafka.connect.data.Decimal" && err == nil && scale >= 0 && scale <= db2Precision
	switch format := connectTimes[s.Name]; {
	case format == schema.EpochDays:
		c.typ, c.format, c.note = value.Type{Kind: value.Date}, format, ""
	case format != "":
		c.typ, c.format, c.note = value.Type{Kind: value.Timestamp}, format, ""
	case isDecimal && (c.values.quoted || c.values.count == 0):
		c.typ, c.format, c.note = value.Type{Kind: value.Decimal, Precision: db2Precision, Scale: scale}, schema.Base64, ""
	}
}
