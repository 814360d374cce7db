package infer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/csvfmt"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

const headRecords = 100 // how many records are read to detect the separator and the header

// separators lists the candidates. The first wins a tie, so those least likely to occur inside a value come first.
const separators = "\t;|,"

// table is how a CSV file is laid out.
type table struct {
	width      int
	header     []string // nil if there is none
	doubtful   bool     // the header could also be a data record
	byPosition bool
	above      int // the number of records before the first data record
	skip       int // the number of lines in those records
	headerLine int
}

type record struct {
	cells []string
	line  int
}

func (s *survey) sniffTable() error {
	var best []record
	bestShare, bestWidth, bestSeparator := 0.0, 0, byte(0)
	for _, separator := range []byte(separators) {
		s.syntax = csvSyntax(separator)
		records, err := s.firstRecords()
		if err != nil {
			return err
		}
		width, count := usualWidth(records)
		share := 0.0
		if width > 1 && 2*count >= len(records) {
			share = float64(count) / float64(len(records))
		}
		if share > bestShare || bestShare == 0 { // a file of one column ends up with the comma
			best, bestShare, bestWidth, bestSeparator = records, share, width, separator
		}
	}
	s.syntax, s.table = csvSyntax(bestSeparator), layOut(best, bestWidth)
	return nil
}

// firstRecords returns the sample's first records. A broken record has no cells.
func (s *survey) firstRecords() (records []record, err error) {
	surveyor, size := format.NewSurveyor(s.layout()), 0
	err = s.each(s.layout(), func(m *source.Message, file *format.Reader) bool {
		cells, err := s.cells(surveyor, m)
		if err != nil && s.firstFlaw == nil && s.separator == ',' {
			s.firstFlaw = atLine(file, err)
		}
		records, size = append(records, record{cells, file.Line()}), size+len(m.Body)
		return len(records) < headRecords && (size < headBytes || len(records) < 2)
	})
	return records, err
}

func (s *survey) cells(surveyor *format.Surveyor, m *source.Message) ([]string, error) {
	text, err := surveyor.Text(m)
	if err != nil {
		return nil, err
	}
	return csvfmt.Cells(text, s.separator)
}

// usualWidth returns the commonest number of fields, and how many records have it.
func usualWidth(records []record) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		n := len(r.cells)
		counts[n]++
		if n > 0 && (counts[n] > count || counts[n] == count && n > width) {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// used counts the cells up to the last that is not blank.
func used(cells []string) int {
	n := len(cells)
	for n > 0 && isBlank(cells[n-1]) {
		n--
	}
	return n
}

func layOut(records []record, width int) table {
	t := table{byPosition: true}
	for _, r := range records {
		if len(r.cells) == width {
			t.width = max(t.width, used(r.cells))
		}
	}
	t.above = slices.IndexFunc(records, func(r record) bool {
		isTitle := used(r.cells) == 1 && t.width > 2
		return !isTitle && (len(r.cells) == width || used(r.cells) == t.width)
	})
	if t.above < 0 || t.width == 0 {
		return table{}
	}
	first := records[t.above]
	t.skip = first.line - 1
	isHeader, sure := looksLikeHeader(first.cells[:t.width], records[t.above+1:])
	if !isHeader {
		return t
	}
	t.doubtful, t.byPosition, t.headerLine = !sure, false, first.line
	t.above, t.skip = t.above+1, first.line+strings.Count(strings.Join(first.cells, ""), "\n")
	taken := map[string]bool{"": true}
	for _, cell := range first.cells[:t.width] {
		name := strings.TrimSpace(cell)
		t.byPosition = t.byPosition || taken[name]
		t.header, taken[name] = append(t.header, name), true
	}
	return t
}

// looksLikeHeader guesses whether the first record is a header. It surely is if it has a word above a column of numbers
// or dates. Otherwise, it surely is not if it has a number or a date itself.
func looksLikeHeader(first []string, rest []record) (isHeader, sure bool) {
	readers, anyTyped := newReaders(csvSyntax(',')), false
	for i, cell := range first {
		var top, below profile
		top.add(readers, []byte(cell))
		for _, r := range rest {
			if i < len(r.cells) {
				below.add(readers, []byte(r.cells[i]))
			}
		}
		if top.count > 0 && !top.typed() && below.typed() {
			return true, true
		}
		anyTyped = anyTyped || top.typed()
	}
	return !anyTyped, anyTyped
}

// readRecord adds a CSV record to the survey, with its fields named by their numbers.
func (s *survey) readRecord(surveyor *format.Surveyor, m *source.Message) error {
	cells, err := s.cells(surveyor, m)
	t := &s.table
	if err != nil || len(cells) < t.width || used(cells) > t.width {
		return err
	}
	repeatsHeader := slices.EqualFunc(cells[:t.width], t.header, func(cell, name string) bool { return strings.TrimSpace(cell) == name })
	if repeatsHeader && !t.byPosition {
		return nil
	}
	s.fields.root.Object()
	for i, cell := range cells[:t.width] {
		s.fields.root.Member(strconv.Itoa(i + 1)).Text([]byte(cell))
	}
	return nil
}
