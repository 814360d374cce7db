package xlsxfmt

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// storedRow and storedCell mirror a sheet's XML.
type storedRow struct {
	Number int          `xml:"r,attr"`
	Cells  []storedCell `xml:"c"`
}

type storedCell struct {
	Place   string   `xml:"r,attr"`
	Type    string   `xml:"t,attr"`
	Style   int      `xml:"s,attr"`
	Formula *string  `xml:"f"`
	Value   string   `xml:"v"`
	Inline  richText `xml:"is"`
	column  int      // the first column is 0
}

type richText struct {
	Plain string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

func (t *richText) length() int { return len(t.Plain) + len(strings.Join(t.Runs, "")) }

// row is a row that has at least one value.
type row struct {
	number  int
	cells   []cell // those that are not empty, from left to right
	isTotal bool   // a cell adds up the cells above it
}

// rows yields the rows of a sheet that are not empty. It stops after an error.
func (w *workbook) rows(sheet string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		if err := w.eachRow(sheet, func(r row) bool { return len(r.cells) == 0 || yield(r, nil) }); err != nil {
			yield(row{}, err)
		}
	}
}

func (w *workbook) eachRow(sheet string, visit func(row) bool) error {
	part, err := w.sheetPart(sheet)
	if part == nil {
		return err
	}
	texts, err := w.Rows(sheet)
	if err != nil {
		return damaged(err)
	}
	defer texts.Close()
	// The library reads ahead to the start of the next row. So a row is resolved only after the next one has been
	// checked against the limits.
	pending, reached := &storedRow{}, 0
	resolve := func() (more bool, err error) {
		for ; reached < pending.Number; reached++ {
			texts.Next()
		}
		if reached == 0 {
			return true, nil
		}
		r, err := w.resolve(pending, texts)
		if err != nil {
			return false, fmt.Errorf("row %d: %w", pending.Number, err)
		}
		return visit(r), nil
	}
	for stored, err := range elements[storedRow](part, "row") {
		if err != nil {
			return err
		}
		stored.Number = cmp.Or(stored.Number, pending.Number+1)
		if stored.Number <= pending.Number || stored.Number > excelize.TotalRows {
			return damaged(fmt.Errorf("row %d follows row %d", stored.Number, pending.Number))
		}
		if more, err := resolve(); !more {
			return err
		}
		pending = stored
	}
	_, err = resolve()
	return err
}

// resolve combines a stored row with its cells' texts, which come from the library.
func (w *workbook) resolve(stored *storedRow, library *excelize.Rows) (row, error) {
	r := row{number: stored.Number}
	lengths, err := w.placeCells(stored)
	if err != nil {
		return r, err
	}
	texts, err := library.Columns()
	if err != nil {
		return r, damaged(err)
	}
	for i := range stored.Cells {
		s, text := &stored.Cells[i], ""
		if s.column < len(texts) {
			text = texts[s.column]
		}
		if lengths[i] > 0 && text == "" {
			return r, errors.New("a text could not be read; check that the temporary folder has space")
		}
		if c := w.cellOf(s, text); c.text != "" {
			r.cells = append(r.cells, c)
		}
		r.isTotal = r.isTotal || s.addsUpAbove(stored.Number)
	}
	return r, nil
}

// placeCells sets each cell's column, and returns the lengths of the cells' texts. It checks their sum before the
// library copies them, since many cells can share one long text.
func (w *workbook) placeCells(stored *storedRow) (lengths []int, err error) {
	previous, total := 0, 0
	for i := range stored.Cells {
		s, number := &stored.Cells[i], previous+1
		if s.Place != "" {
			number, _, err = excelize.CellNameToCoordinates(s.Place)
		}
		if err != nil || number <= previous || number > excelize.MaxColumns {
			return nil, damaged(errors.New("its cells are out of order"))
		}
		s.column, previous = number-1, number
		length := s.Inline.length()
		if s.Type == "s" && s.Value != "" {
			index, err := strconv.Atoi(strings.TrimSpace(s.Value))
			if err != nil || index < 0 || index >= len(w.lengths) {
				return nil, damaged(errors.New("a cell refers to a text that is missing"))
			}
			length = int(w.lengths[index])
		}
		lengths, total = append(lengths, length), total+length
	}
	if total > int(maxElementBytes) {
		return nil, tooLarge("its text", maxElementBytes)
	}
	return lengths, nil
}

var sumFormula = regexp.MustCompile(`^=?(?:SUM\(\$?([A-Z]+)\$?\d+:\$?([A-Z]+)\$?(\d+)\)|SUBTOTAL\(1?0?9,.*\))$`)

// addsUpAbove reports whether a cell is a subtotal, or the sum of cells above it in its own column.
func (s *storedCell) addsUpAbove(row int) bool {
	if s.Formula == nil {
		return false
	}
	match := sumFormula.FindStringSubmatch(*s.Formula)
	if match == nil || match[1] == "" {
		return match != nil
	}
	last, err := strconv.Atoi(match[3])
	return err == nil && last < row && match[1] == match[2] && match[1] == Letters(s.column)
}
