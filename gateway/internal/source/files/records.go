package files

import (
	"hash/crc32"
	"io"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// records hands the records of one file to the intake.
type records struct {
	*session
	file   *bucketer.File
	name   string
	reader *format.Reader
	number int64
}

func (s *session) newRecords(f *bucketer.File, name string, from io.Reader) *records {
	return &records{session: s, file: f, name: name, reader: format.NewReader(s.feed, from)}
}

// take passes over the records that were taken before, since a file can be cut only from its start.
// It reports whether to go on.
func (r *records) take(m *source.Message) bool {
	f := r.file
	if r.number++; r.number < f.Records {
		return !r.closed
	}
	sum := crc32.Checksum(m.Payload, castagnoli)
	if r.closed || r.number == f.Records && sum == f.LastRecord {
		return !r.closed
	}
	m.Receipt = bucketer.Receipt{Scope: f.Scope, Seq: uint64(r.number)}
	m.Origin, m.Subject, m.ArrivedAt = r.name+":"+strconv.Itoa(r.reader.Line()), r.name, time.Unix(0, f.Modified)
	if r.number == f.Records {
		r.log.Error("a file was taken while its last record was half written; that record is now loaded whole, "+
			"so look for a row or a reject that came of its first part", zap.String("record", m.Origin))
	}
	for _, note := range r.reader.Notes() {
		r.onNote(r.name, note)
	}
	f.Records, f.LastRecord = r.number, sum
	r.markMoved(f)
	r.into.Add(m)
	for r.into.Room() == 0 {
		if r.waited = true; !r.pause(source.Pause{}) {
			return false
		}
	}
	return true
}
