package capturing

import (
	"bytes"
	"context"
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
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// CaptureTests are the cases for change capture.
var CaptureTests = rig.Tests{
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
func createStock(s *rig.Site) {
	statements, err := s.Dialect.CreateTable(dialect.Table{Name: "stock", PrimaryKey: []string{"id"}, Columns: []dialect.Column{
		{Name: "id", Type: value.Type{Kind: value.BigInt}, NotNull: true},
		{Name: "qty", Type: value.Type{Kind: value.Int}},
		{Name: "order", Type: value.Type{Kind: value.Text, Length: 40}},
		{Name: "price", Type: value.Type{Kind: value.Decimal, Precision: 19, Scale: 2}},
		{Name: "weight", Type: value.Type{Kind: value.Float}},
		{Name: "due", Type: value.Type{Kind: value.Date}},
		{Name: "seen", Type: value.Type{Kind: value.Timestamp}},
	}})
	s.Must(err)
	for _, statement := range statements {
		s.Exec(statement)
	}
}

// captured is a feed on the table stock.
type captured struct {
	*rig.Site
	*capture.Table
	feed *schema.Feed
}

func captureTable(s *rig.Site, settings, columns string) captured {
	s.Helper()
	feed, err := feedtest.Parser.Parse("feed.yaml", fmt.Appendf(nil, "{name: stock, source: {table: {url: %q, %s}}, columns: {%s}}", s.URL, settings, columns))
	s.Must(err)
	capture, err := capture.Open([]sink.Database{s.Harness.Database}, feed)
	s.Must(err)
	s.Cleanup(func() { _ = capture.Close() })
	return captured{s, capture, feed}
}

func captureStock(s *rig.Site, columns string) captured {
	s.Helper()
	c := captureTable(s, "name: stock", columns)
	_, err := c.Install(s.Ctx, false)
	s.Must(err)
	return c
}

func (c captured) reader() *capture.Reader {
	c.Helper()
	r, err := c.NewReader(c.Ctx)
	c.Must(err)
	return r
}

// read empties the queue, and formats each change as its operation and the feed's values.
func (c captured) read(r *capture.Reader) (changes []string) {
	c.Helper()
	for empty := false; !empty; {
		var err error
		empty, err = r.Read(c.Ctx, 100, func(change *capture.Change) bool {
			changes = append(changes, change.Operation+" "+c.values(change.Row))
			return true
		})
		c.Must(err)
	}
	return changes
}

func (c captured) values(object []byte) string {
	var row map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	c.Must(decoder.Decode(&row))
	var cells []string
	for i, column := range c.feed.Columns[:c.feed.EventTime] {
		if row[column.Name] == nil {
			cells = append(cells, rig.Null)
			continue
		}
		converter := convert.New(c.feed, i)
		value, err := converter.Convert(fmt.Append(nil, row[column.Name]))
		c.Must(err)
		cells = append(cells, string(column.Type.AppendText(nil, value)))
	}
	return strings.Join(cells, "|")
}

func (c captured) expectBacklog(want int64) {
	c.Helper()
	entries, err := c.Backlog(c.Ctx)
	c.Must(err)
	c.Equal("the backlog", entries, want)
}

func capturesChanges(s *rig.Site) {
	createStock(s)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	c := captureStock(s, stockColumns)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (2, 20)")
	_, rollBack := s.Begin("INSERT INTO {stock} (id, qty) VALUES (3, 30)")
	s.Must(rollBack())
	s.Exec("UPDATE {stock} SET qty = NULL WHERE id = 2")
	s.Exec("UPDATE {stock} SET id = 4, qty = 4 WHERE id = 1")
	s.Exec("DELETE FROM {stock} WHERE id = 2")
	r := c.reader()
	s.Equal("changes", c.read(r), []string{"insert 2|20", "update 2|NULL", "delete 1|1", "insert 4|4", "delete 2|NULL"})
	first := r.Cut()
	s.Exec("UPDATE {stock} SET qty = 5")
	s.Equal("later changes", c.read(r), []string{"update 4|5"})
	c.expectBacklog(6)
	s.Must(r.Delete(s.Ctx, first))
	c.expectBacklog(1)
	s.Must(r.Close(s.Ctx))
	s.Equal("what was not deleted", c.read(c.reader()), []string{"update 4|5"})
}

func capturesValues(s *rig.Site) {
	createStock(s)
	c := captureStock(s, "id: bigint, order: text(40), price: 'decimal(19,2)', weight: float, due: date, seen: timestamp")
	const text = "'a' \"b\" \\n\n\t\x01 ? Müll 🚚 "
	insert := "INSERT INTO {stock} (id, " + s.Dialect.Quote("order") + ", price, weight, due, seen) VALUES (?, ?, ?, ?, ?, ?)"
	s.Exec(insert, int64(9223372036854775807), text, "12345678901234567.89", 0.30000000000000004, "2026-03-01",
		s.Instant(time.Date(2026, time.March, 1, 23, 59, 59, 999999000, time.UTC)))
	s.Exec(insert, int64(-9007199254740993), "", "-0.10", 1e-200, nil, s.Instant(time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)))
	s.Exec("INSERT INTO {stock} (id) VALUES (0)")
	s.Equal("changes", c.read(c.reader()), []string{
		"insert 9223372036854775807|" + text + "|12345678901234567.89|0.30000000000000004|2026-03-01|2026-03-01T23:59:59.999999Z",
		"insert -9007199254740993||-0.10|1e-200|NULL|2026-03-01T00:00:00Z",
		"insert 0|NULL|NULL|NULL|NULL|NULL",
	})
}

// countingCapturer counts how often a reader asks who is writing to its queue.
type countingCapturer struct {
	dialect.Capturer
	asked *atomic.Int64
}

func (c countingCapturer) Writers(ctx context.Context, q dialect.Querier, queue string) ([]string, error) {
	c.asked.Add(1)
	return c.Capturer.Writers(ctx, q, queue)
}

func capturesLateCommit(s *rig.Site) {
	if s.Dialect.Traits().SingleWriter {
		s.Skip("transactions commit in order")
	}
	var asked atomic.Int64
	plain := s.Harness.Database.New
	s.Harness.Database.New = func(url string) (dialect.Dialect, error) {
		d, err := plain(url)
		d.Capturer = countingCapturer{d.Capturer, &asked}
		return d, err
	}
	createStock(s)
	c := captureStock(s, stockColumns)
	r := c.reader()
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (6, 0)")
	commit, _ := s.Begin("INSERT INTO {stock} (id, qty) VALUES (7, 0)")
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (8, 0)")
	s.Equal("changes", c.read(r), []string{"insert 6|0", "insert 8|0"})
	early := r.Cut()
	// The reader asks who is writing to decide that a missing number was rolled back. It must keep waiting for 7.
	enough := asked.Load() + 3
	s.Eventually("the reader to ask for the writers", func() bool {
		s.Equal("changes meanwhile", c.read(r), []string{})
		return asked.Load() >= enough || s.Dialect.Capturer.CaptureTraits().HiddenWriters
	})
	s.Must(commit())
	s.Exec("UPDATE {stock} SET qty = 1 WHERE id = 7")
	s.Must(r.Delete(s.Ctx, early))
	s.Equal("late changes", c.read(r), []string{"insert 7|0", "update 7|1"})
	s.Must(r.Delete(s.Ctx, r.Cut()))
	c.expectBacklog(0)
}

// capturesExistingRows plays the changes back, and compares each with the row that it changes.
func capturesExistingRows(s *rig.Site) {
	const rows = 300
	createStock(s)
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, 0)", i)
	}
	s.Exec("INSERT INTO {stock} (id, qty) VALUES " + strings.Join(values, ", "))
	c := captureTable(s, "name: stock", stockColumns)
	var rounds atomic.Int64
	var done atomic.Bool
	await := func(more int64) {
		for end, start := rounds.Load()+more, time.Now(); rounds.Load() < end && time.Since(start) < rig.Deadline; {
			time.Sleep(time.Millisecond)
		}
	}
	s.Together(func() error {
		for i := 0; !done.Load(); i++ {
			for _, statement := range []string{"UPDATE {stock} SET qty = qty + 1 WHERE id = %d", "DELETE FROM {stock} WHERE id = %d - 5", "INSERT INTO {stock} (id, qty) VALUES (%d + 300, 0)"} {
				if _, err := s.DB.ExecContext(s.Ctx, s.Render(fmt.Sprintf(statement, i))); err != nil {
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
		_, err := c.Install(s.Ctx, true)
		await(10)
		return err
	})
	stock := map[int]int{}
	for _, change := range c.read(c.reader()) {
		var operation string
		var id, qty int
		_, err := fmt.Sscanf(change, "%s %d|%d", &operation, &id, &qty)
		s.Must(err)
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
	s.Expect("SELECT id, qty FROM {stock}", played...)
	_, err := c.Install(s.Ctx, true)
	s.IsSetupError(err, "twice")
}

func capturesNewColumn(s *rig.Site) {
	createStock(s)
	old := captureStock(s, "id: bigint")
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 10)")
	c, wholeRows := captureTable(s, "name: stock", stockColumns), s.Dialect.Capturer.CaptureTraits().WholeRows
	if !wholeRows {
		_, err := c.NewReader(s.Ctx)
		s.IsSetupError(err, "qty", "capture install stock")
	}
	captureStock(s, stockColumns)
	_, err := old.Install(s.Ctx, false) // installing an earlier file removes no column
	s.Must(err)
	want := []string{"insert 1|10", "insert 2|20"}
	if !wholeRows {
		captureStock(s, stockColumns+", weight: float") // a second addition does not hide the first
		_, err = c.NewReader(s.Ctx)
		s.IsSetupError(err, "before qty was captured")
		r := old.reader()
		s.Equal("the earlier file's changes", old.read(r), []string{"insert 1"})
		s.Must(errors.Join(r.Delete(s.Ctx, r.Cut()), r.Close(s.Ctx)))
		want = want[1:]
	}
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (2, 20)")
	s.Equal("changes", c.read(c.reader()), want)
}

func readerIsFenced(s *rig.Site) {
	createStock(s)
	c := captureStock(s, stockColumns)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	frozen, standby := c.reader(), c.reader()
	s.Equal("changes", c.read(frozen), []string{"insert 1|1"})
	s.Equal("the standby's changes", c.read(standby), []string{})
	s.Exec("UPDATE {bg_capture_stock} SET read_until = ?", s.Instant(time.Now().Add(-time.Hour)))
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (2, 2)")
	s.Equal("the changes after the lease", c.read(standby), []string{"insert 1|1", "insert 2|2"})

	_, err := frozen.Read(s.Ctx, 10, func(*capture.Change) bool { s.Error("the reader took an entry"); return true })
	s.Mentions(fmt.Sprint(err), "another gateway")
	s.Mentions(fmt.Sprint(frozen.Delete(s.Ctx, frozen.Cut())), "another gateway")
	s.Must(frozen.Close(s.Ctx))
	s.Must(standby.Delete(s.Ctx, standby.Cut()))
	c.expectBacklog(0)
}

func planInstalls(s *rig.Site) {
	createStock(s)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	c := captureTable(s, "name: stock, key: [qty]", stockColumns)
	statements, err := c.Plan(s.Ctx, true)
	s.Must(err)
	_, err = c.Check(s.Ctx)
	s.IsSetupError(err, "capture install stock")
	s.RunAsOne(statements)
	warnings, err := c.Check(s.Ctx)
	s.Must(err)
	s.Equal("warnings", warnings, []string{})
	s.Exec("UPDATE {stock} SET qty = NULL")
	s.Exec("UPDATE {stock} SET id = 2")
	s.Equal("changes", c.read(c.reader()), []string{"insert 1|1", "delete 1|1", "insert 1|NULL", "update 2|NULL"})
}

func removalKeepsEntries(s *rig.Site) {
	createStock(s)
	c := captureStock(s, stockColumns)
	remove := func(discard bool, want int64) {
		s.Helper()
		left, err := c.Remove(s.Ctx, discard)
		s.Must(err)
		s.Equal("entries left", left, want)
	}
	number := func() (no int64) {
		r := c.reader()
		_, err := r.Read(s.Ctx, 10, func(change *capture.Change) bool { no = change.No; return true })
		s.Must(errors.Join(err, r.Delete(s.Ctx, r.Cut())))
		return no
	}
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (1, 1)")
	remove(false, 1)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (2, 2)")
	c.expectBacklog(1)
	warnings, err := c.Check(s.Ctx)
	s.Must(err)
	s.Mentions(fmt.Sprint(warnings), "being missed")
	before := number()
	remove(false, 0)
	_, err = c.Backlog(s.Ctx)
	s.IsSetupError(err, "not captured")

	_, err = c.Install(s.Ctx, false)
	s.Must(err)
	s.Exec("DELETE FROM {stock} WHERE id = 1")
	if after := number(); after <= before {
		s.Errorf("change %d follows change %d of the earlier installation", after, before)
	}
	s.Exec("DELETE FROM {stock}")
	remove(true, 1)
	remove(false, 0)
	s.Exec("INSERT INTO {stock} (id, qty) VALUES (3, 3)")
}

func captureMistakes(s *rig.Site) {
	createStock(s)
	install := func(settings, columns string) error {
		_, err := captureTable(s, settings, columns).Install(s.Ctx, false)
		return err
	}
	s.IsSetupError(install("name: stocks", stockColumns), "no table", "stocks")
	s.IsSetupError(install("name: stock", "quantity: int"), `no column "quantity"`, "qty")
	s.IsSetupError(install("name: stock, key: sku", stockColumns), `no column "sku"`)
	s.Must(install("name: stock", stockColumns))
	s.IsSetupError(install("name: other", stockColumns), "put on stock", "capture remove stock")
}
