package sinktest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/capture"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var captureTests = tests{
	"changes arrive in order, and none that was rolled back": capturesChanges,
	"values arrive exactly":                                  capturesValues,
	"a transaction that commits late is not missed":          capturesLateCommit,
	"existing rows and concurrent changes arrive once":       capturesExistingRows,
	"a column added to the feed is captured":                 capturesNewColumn,
	"a reader that has lost the queue takes nothing":         readerIsFenced,
	"the plan installs":                                      planInstalls,
	"removal keeps what is not loaded":                       removalKeepsEntries,
	"mistakes are named":                                     captureMistakes,
	"a change that moves a member is a delete and an insert": capturesWhatMovesAMember,
}

const stockColumns = "id: bigint, qty: int"

// createStock makes the application's table.
func (s *site) createStock() {
	statements, err := s.dialect.CreateTable(dialect.Table{Name: "stock", PrimaryKey: []string{"id"}, Columns: []dialect.Column{
		{Name: "id", Type: value.Type{Kind: value.BigInt}, NotNull: true},
		{Name: "qty", Type: value.Type{Kind: value.Int}},
		{Name: "order", Type: value.Type{Kind: value.Text, Length: 40}},
		{Name: "price", Type: value.Type{Kind: value.Decimal, Precision: 19, Scale: 2}},
		{Name: "weight", Type: value.Type{Kind: value.Float}},
		{Name: "due", Type: value.Type{Kind: value.Date}},
		{Name: "seen", Type: value.Type{Kind: value.Timestamp}},
	}})
	s.must(err)
	for _, statement := range statements {
		s.exec(statement)
	}
}

// captured is a feed on the table stock.
type captured struct {
	*site
	*capture.Table
	feed *schema.Feed
}

func (s *site) capture(settings, columns string) captured {
	s.Helper()
	feed, err := feedtest.Parser.Parse("feed.yaml", fmt.Appendf(nil, "{name: stock, source: {table: {url: %q, %s}}, columns: {%s}}", s.url, settings, columns))
	s.must(err)
	capture, err := capture.Open([]sink.Database{s.harness.Database}, feed)
	s.must(err)
	s.Cleanup(func() { _ = capture.Close() })
	return captured{s, capture, feed}
}

func (s *site) captureStock(columns string) captured {
	s.Helper()
	c := s.capture("name: stock", columns)
	_, err := c.Install(s.ctx, false)
	s.must(err)
	return c
}

func (c captured) reader() *capture.Reader {
	c.Helper()
	r, err := c.NewReader(c.ctx)
	c.must(err)
	return r
}

// read empties the queue, and spells each change as its operation and the feed's values.
func (c captured) read(r *capture.Reader) (changes []string) {
	c.Helper()
	for empty := false; !empty; {
		var err error
		empty, err = r.Read(c.ctx, 100, func(change *capture.Change) bool {
			changes = append(changes, change.Operation+" "+c.values(change.Row))
			return true
		})
		c.must(err)
	}
	return changes
}

func (c captured) values(object []byte) string {
	var row map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	c.must(decoder.Decode(&row))
	var cells []string
	for i, column := range c.feed.Columns[:c.feed.EventTime] {
		if row[column.Name] == nil {
			cells = append(cells, null)
			continue
		}
		converter := convert.New(c.feed, i)
		value, err := converter.Convert(fmt.Append(nil, row[column.Name]))
		c.must(err)
		cells = append(cells, string(column.Type.AppendText(nil, value)))
	}
	return strings.Join(cells, "|")
}

func (c captured) expectBacklog(want int64) {
	c.Helper()
	entries, err := c.Backlog(c.ctx)
	c.must(err)
	c.equal("the backlog", entries, want)
}

func capturesChanges(s *site) {
	s.createStock()
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	c := s.captureStock(stockColumns)
	s.exec("INSERT INTO {stock} (id, qty) VALUES (2, 20)")
	_, rollBack := s.begin("INSERT INTO {stock} (id, qty) VALUES (3, 30)")
	s.must(rollBack())
	s.exec("UPDATE {stock} SET qty = NULL WHERE id = 2")
	s.exec("UPDATE {stock} SET id = 4, qty = 4 WHERE id = 1")
	s.exec("DELETE FROM {stock} WHERE id = 2")
	r := c.reader()
	s.equal("changes", c.read(r), []string{"insert 2|20", "update 2|NULL", "delete 1|1", "insert 4|4", "delete 2|NULL"})
	first := r.Cut()
	s.exec("UPDATE {stock} SET qty = 5")
	s.equal("later changes", c.read(r), []string{"update 4|5"})
	c.expectBacklog(6)
	s.must(r.Delete(s.ctx, first))
	c.expectBacklog(1)
	s.must(r.Close(s.ctx))
	s.equal("what was not deleted", c.read(c.reader()), []string{"update 4|5"})
}

func capturesValues(s *site) {
	s.createStock()
	c := s.captureStock("id: bigint, order: text(40), price: 'decimal(19,2)', weight: float, due: date, seen: timestamp")
	const text = "'a' \"b\" \\n\n\t\x01 ? Müll 🚚 "
	insert := "INSERT INTO {stock} (id, " + s.dialect.Quote("order") + ", price, weight, due, seen) VALUES (?, ?, ?, ?, ?, ?)"
	s.exec(insert, int64(9223372036854775807), text, "12345678901234567.89", 0.30000000000000004, "2026-03-01",
		s.instant(time.Date(2026, time.March, 1, 23, 59, 59, 999999000, time.UTC)))
	s.exec(insert, int64(-9007199254740993), "", "-0.10", 1e-200, nil, s.instant(time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)))
	s.exec("INSERT INTO {stock} (id) VALUES (0)")
	s.equal("changes", c.read(c.reader()), []string{
		"insert 9223372036854775807|" + text + "|12345678901234567.89|0.30000000000000004|2026-03-01|2026-03-01T23:59:59.999999Z",
		"insert -9007199254740993||-0.10|1e-200|NULL|2026-03-01T00:00:00Z",
		"insert 0|NULL|NULL|NULL|NULL|NULL",
	})
}

func capturesLateCommit(s *site) {
	if s.dialect.Traits().SingleWriter {
		s.Skip("transactions commit in order")
	}
	s.createStock()
	c := s.captureStock(stockColumns)
	r := c.reader()
	s.exec("INSERT INTO {stock} (id, qty) VALUES (6, 0)")
	commit, _ := s.begin("INSERT INTO {stock} (id, qty) VALUES (7, 0)")
	s.exec("INSERT INTO {stock} (id, qty) VALUES (8, 0)")
	s.equal("changes", c.read(r), []string{"insert 6|0", "insert 8|0"})
	early := r.Cut()
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) { // for the reader to give up on 7, if it would
		s.equal("changes meanwhile", c.read(r), []string{})
	}
	s.must(commit())
	s.exec("UPDATE {stock} SET qty = 1 WHERE id = 7")
	s.must(r.Delete(s.ctx, early))
	s.equal("late changes", c.read(r), []string{"insert 7|0", "update 7|1"})
	s.must(r.Delete(s.ctx, r.Cut()))
	c.expectBacklog(0)
}

// capturesExistingRows plays the changes back, and holds each against the row that it changes.
func capturesExistingRows(s *site) {
	const rows = 300
	s.createStock()
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, 0)", i)
	}
	s.exec("INSERT INTO {stock} (id, qty) VALUES " + strings.Join(values, ", "))
	c := s.capture("name: stock", stockColumns)
	var rounds atomic.Int64
	var done atomic.Bool
	await := func(more int64) {
		for end, start := rounds.Load()+more, time.Now(); rounds.Load() < end && time.Since(start) < deadline; {
			time.Sleep(time.Millisecond)
		}
	}
	s.together(func() error {
		for i := 0; !done.Load(); i++ {
			for _, statement := range []string{"UPDATE {stock} SET qty = qty + 1 WHERE id = %d", "DELETE FROM {stock} WHERE id = %d - 5", "INSERT INTO {stock} (id, qty) VALUES (%d + 300, 0)"} {
				if _, err := s.db.ExecContext(s.ctx, s.spell(fmt.Sprintf(statement, i))); err != nil {
					return err
				}
			}
			rounds.Add(1)
			time.Sleep(2 * time.Millisecond) // SQLite's wait for a lock is not fair
		}
		return nil
	}, func() error {
		defer done.Store(true)
		await(10)
		_, err := c.Install(s.ctx, true)
		await(10)
		return err
	})
	stock := map[int]int{}
	for _, change := range c.read(c.reader()) {
		var operation string
		var id, qty int
		_, err := fmt.Sscanf(change, "%s %d|%d", &operation, &id, &qty)
		s.must(err)
		if was, known := stock[id]; known == (operation == "insert") || operation == "update" && qty != was+1 {
			s.Fatalf("%s, of a row that is known (%t) with %d", change, known, was)
		}
		if stock[id] = qty; operation == "delete" {
			delete(stock, id)
		}
	}
	var played []string
	for id, qty := range stock {
		played = append(played, fmt.Sprintf("%d|%d", id, qty))
	}
	s.expect("SELECT id, qty FROM {stock}", played...)
	_, err := c.Install(s.ctx, true)
	s.isSetupError(err, "twice")
}

func capturesNewColumn(s *site) {
	s.createStock()
	old := s.captureStock("id: bigint")
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 10)")
	c, wholeRows := s.capture("name: stock", stockColumns), s.dialect.Capturer.CaptureTraits().WholeRows
	if !wholeRows {
		_, err := c.NewReader(s.ctx)
		s.isSetupError(err, "qty", "capture install stock")
	}
	s.captureStock(stockColumns)
	_, err := old.Install(s.ctx, false) // an earlier file takes no column away
	s.must(err)
	want := []string{"insert 1|10", "insert 2|20"}
	if !wholeRows {
		s.captureStock(stockColumns + ", weight: float") // a second addition does not hide the first
		_, err = c.NewReader(s.ctx)
		s.isSetupError(err, "before qty was captured")
		r := old.reader()
		s.equal("the earlier file's changes", old.read(r), []string{"insert 1"})
		s.must(errors.Join(r.Delete(s.ctx, r.Cut()), r.Close(s.ctx)))
		want = want[1:]
	}
	s.exec("INSERT INTO {stock} (id, qty) VALUES (2, 20)")
	s.equal("changes", c.read(c.reader()), want)
}

func readerIsFenced(s *site) {
	s.createStock()
	c := s.captureStock(stockColumns)
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	frozen, standby := c.reader(), c.reader()
	s.equal("changes", c.read(frozen), []string{"insert 1|1"})
	s.equal("the standby's changes", c.read(standby), []string{})
	s.exec("UPDATE {bg_capture_stock} SET read_until = ?", s.instant(time.Now().Add(-time.Hour)))
	s.exec("INSERT INTO {stock} (id, qty) VALUES (2, 2)")
	s.equal("the changes after the lease", c.read(standby), []string{"insert 1|1", "insert 2|2"})

	_, err := frozen.Read(s.ctx, 10, func(*capture.Change) bool { s.Error("the reader took an entry"); return true })
	s.mentions(fmt.Sprint(err), "another gateway")
	s.mentions(fmt.Sprint(frozen.Delete(s.ctx, frozen.Cut())), "another gateway")
	s.must(frozen.Close(s.ctx))
	s.must(standby.Delete(s.ctx, standby.Cut()))
	c.expectBacklog(0)
}

func planInstalls(s *site) {
	s.createStock()
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	c := s.capture("name: stock, key: [qty]", stockColumns)
	statements, err := c.Plan(s.ctx, true)
	s.must(err)
	_, err = c.Check(s.ctx)
	s.isSetupError(err, "capture install stock")
	s.runAsOne(statements)
	warnings, err := c.Check(s.ctx)
	s.must(err)
	s.equal("warnings", warnings, []string{})
	s.exec("UPDATE {stock} SET qty = NULL")
	s.exec("UPDATE {stock} SET id = 2")
	s.equal("changes", c.read(c.reader()), []string{"insert 1|1", "delete 1|1", "insert 1|NULL", "update 2|NULL"})
}

func removalKeepsEntries(s *site) {
	s.createStock()
	c := s.captureStock(stockColumns)
	remove := func(discard bool, want int64) {
		s.Helper()
		left, err := c.Remove(s.ctx, discard)
		s.must(err)
		s.equal("entries left", left, want)
	}
	number := func() (no int64) {
		r := c.reader()
		_, err := r.Read(s.ctx, 10, func(change *capture.Change) bool { no = change.No; return true })
		s.must(errors.Join(err, r.Delete(s.ctx, r.Cut())))
		return no
	}
	s.exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	remove(false, 1)
	s.exec("INSERT INTO {stock} (id, qty) VALUES (2, 2)")
	c.expectBacklog(1)
	warnings, err := c.Check(s.ctx)
	s.must(err)
	s.mentions(fmt.Sprint(warnings), "being missed")
	before := number()
	remove(false, 0)
	_, err = c.Backlog(s.ctx)
	s.isSetupError(err, "not captured")

	_, err = c.Install(s.ctx, false)
	s.must(err)
	s.exec("DELETE FROM {stock} WHERE id = 1")
	if after := number(); after <= before {
		s.Errorf("change %d follows change %d of the earlier installation", after, before)
	}
	s.exec("DELETE FROM {stock}")
	remove(true, 1)
	remove(false, 0)
	s.exec("INSERT INTO {stock} (id, qty) VALUES (3, 3)")
}

func captureMistakes(s *site) {
	s.createStock()
	install := func(settings, columns string) error {
		_, err := s.capture(settings, columns).Install(s.ctx, false)
		return err
	}
	s.isSetupError(install("name: stocks", stockColumns), "no table", "stocks")
	s.isSetupError(install("name: stock", "quantity: int"), `no column "quantity"`, "qty")
	s.isSetupError(install("name: stock, key: sku", stockColumns), `no column "sku"`)
	s.must(install("name: stock", stockColumns))
	s.isSetupError(install("name: other", stockColumns), "put on stock", "capture remove stock")
}
