package files

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

// sampleSize is how many records represent a file when another is compared with it.
const sampleSize = 32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// summary sums up the records of a file, from its start.
type summary struct {
	count     int64
	last      uint32
	lastStart int64
	sum       uint32
	// sample has the least checksums, so that it is spread over the file and does not depend on the records' order.
	sample []uint32
}

func checksum(record []byte) uint32 { return crc32.Checksum(record, castagnoli) }

// chain folds one more record's checksum into that of the records before it. ctrl_file stores its results.
func chain(sum, record uint32) uint32 {
	const odd = 0x9e3779b1 // so that the product loses nothing
	return bits.RotateLeft32(sum^record, 13)*odd + 1
}

// add counts the rest of a broken gzip as an empty record. That is a reject, so the whole file can still load later.
func (s *summary) add(m *source.Message, start int64) {
	record := m.Payload
	if errors.Is(m.Flaw, format.ErrBrokenGzip) {
		record = nil
	}
	s.count++
	s.last, s.lastStart = checksum(record), start
	s.sum = chain(s.sum, s.last)
	if len(s.sample) == sampleSize && s.last > s.sample[sampleSize-1] {
		return
	}
	if i, found := slices.BinarySearch(s.sample, s.last); !found {
		s.sample = slices.Insert(slices.Clone(s.sample), i, s.last)
		s.sample = s.sample[:min(len(s.sample), sampleSize)]
	}
}

// describe stores the last record so far as the last one taken from the file.
func (s *summary) describe(f *bucketer.File) {
	f.LastRecord, f.LastStart, f.RecordsSum, f.Sample = s.last, s.lastStart, s.sum, s.sample
}
