package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
)

// samplesVariable names a folder with public data in data/ and its feeds in feeds/. The figures here were computed
// from that data apart from Bucketgate.
const samplesVariable = "BUCKETGATE_TEST_SAMPLES"

func (s *site) samples(pattern string) []string {
	s.t.Helper()
	dir := os.Getenv(samplesVariable)
	if dir == "" {
		s.t.Skip(samplesVariable + " is not set")
	}
	files := s.glob(dir, pattern)
	if len(files) == 0 {
		s.t.Fatalf("%s has no %s", dir, pattern)
	}
	return files
}

// loadClean loads files, and checks that they give this many messages and no reject.
func (s *site) loadClean(feed string, messages int64, files ...string) {
	s.t.Helper()
	if got := s.load(feed, files...); got.Messages != messages || got.Loaded != messages {
		s.t.Fatalf("got %+v, want %d messages loaded\n%s", got, messages, s.run("rejects", "list", feed))
	}
	s.run("verify", feed)
}

// expectSum multiplies each row's columns and checks the sum, in exact decimals, since SQLite's own sums are floats.
func (s *site) expectSum(query, want string) {
	s.t.Helper()
	var sum decimal.Decimal
	for row := range strings.SplitSeq(s.query(query), ", ") {
		product := decimal.NewFromInt(1)
		for _, value := range strings.Fields(row) {
			factor, err := decimal.NewFromString(value)
			s.must(err)
			product = product.Mul(factor)
		}
		sum = sum.Add(product)
	}
	if !sum.Equal(decimal.RequireFromString(want)) {
		s.t.Errorf("%s adds up to %s, want %s", query, sum, want)
	}
}

func TestRetailSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.loadClean(s.samples("feeds/retail-files.yaml")[0], 14419, s.samples("data/retail/*.csv")...)
		s.expect(`SELECT COUNT(*), SUM(quantity), COUNT(DISTINCT invoice), COUNT(DISTINCT product), COUNT(DISTINCT country),
			COUNT(DISTINCT customer), COUNT(*) - COUNT(customer) FROM fact_retail`, "14419 127005 537 2740 18 343 5821")
		s.expectSum("SELECT quantity, price FROM fact_retail", "185328.791")
		s.expectSum("SELECT quantity, price FROM fact_retail WHERE country = 'France'", "3663.25")
		for day, want := range map[string][2]string{
			"2010-12-01": {"3108 26814", "58635.56"}, "2011-01-05": {"1743 18435", "-1566.23"}, "2011-04-15": {"1483 12726", "28327.131"},
			"2011-08-12": {"1122 11962", "10049.48"}, "2011-12-05": {"5331 44119", "57751.32"}, "2011-12-09": {"1632 12949", "32131.53"},
		} {
			rows := fmt.Sprintf(" FROM fact_retail WHERE sold_at BETWEEN '%s 00:00:00' AND '%[1]s 23:59:59'", day)
			s.expect("SELECT COUNT(*), SUM(quantity)"+rows, want[0])
			s.expectSum("SELECT quantity, price"+rows, want[1])
		}
		s.expect("SELECT COUNT(*) FROM ctrl_bucket", "1")
	})
}

func TestTillLogSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.loadClean(s.samples("feeds/poslog.yaml")[0], 51, s.samples("data/poslog/POSLog.xml")...)
		s.expect("SELECT COUNT(*) FROM fact_till_line", "552")
		s.expect("SELECT COUNT(*), COUNT(CASE WHEN voided THEN 1 END) FROM fact_till_line WHERE amount < 0", "5 4")
		s.expectSum("SELECT amount FROM fact_till_line", "2789.57")
		s.expectSum("SELECT quantity FROM fact_till_line", "652.15")
	})
}

func TestMainframeSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.loadClean(s.samples("feeds/mainframe.yaml")[0], 379, s.samples("data/ebcdic/DTAR020.bin")...)
		s.expect("SELECT store, COUNT(*), SUM(quantity) FROM fact_store_sale GROUP BY store ORDER BY store", "20 13 16, 59 13 11, 166 146 122, 184 207 73")
		s.expect("SELECT COUNT(DISTINCT keycode), COUNT(DISTINCT department), MIN(sale_date), MAX(sale_date) FROM fact_store_sale", "283 65 40118 40118")
		for store, price := range map[int]string{20: "26.06", 59: "69.11", 166: "1591.45", 184: "1310.13"} {
			s.expectSum(fmt.Sprint("SELECT price FROM fact_store_sale WHERE store = ", store), price)
		}
	})
}

func TestWebLogSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.loadClean(s.samples("feeds/weblog.yaml")[0], 7084, s.samples("data/weblog/*.log")...)
		const byStatus = "200 6421 126108702, 302 197 14858, 304 426 0, 404 40 0"
		s.expect("SELECT status, COUNT(*), COALESCE(SUM(bytes), 0) FROM fact_request GROUP BY status ORDER BY status", byStatus)
		s.expect("SELECT status, SUM(requests), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM status_days GROUP BY status ORDER BY status", byStatus)
		s.expect("SELECT SUM(requests) FROM status_days GROUP BY period_start ORDER BY period_start", "1291, 1916, 547, 949, 1653, 728")
		s.expect("SELECT method, COUNT(*) FROM fact_request GROUP BY method ORDER BY method", "GET 7071, HEAD 11, POST 2")
		s.expect("SELECT COUNT(DISTINCT host), COUNT(*) - COUNT(bytes) FROM fact_request", "857 83")
	})
}

func TestSeaTemperatureSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.loadClean(s.testdata("feeds/sea.yaml"), 1270, s.samples("data/fixedwidth/*.for")...)
		s.expect("SELECT COUNT(DISTINCT week), CAST(MIN(week) AS TEXT), CAST(MAX(week) AS TEXT) FROM fact_sea", "1270 1990-01-03 2014-04-30")
		for region, want := range map[string][3]string{
			"nino12": {"29298.6", "-77.8", "721"}, "nino3": {"32851.7", "-35.2", "682"},
			"nino34": {"34317.5", "-21.5", "609"}, "nino4": {"36282.7", "42.3", "478"},
		} {
			s.expectSum("SELECT "+region+" FROM fact_sea", want[0])
			s.expectSum("SELECT "+region+"_anomaly FROM fact_sea", want[1])
			s.expect("SELECT COUNT(*) FROM fact_sea WHERE "+region+"_anomaly < 0", want[2])
		}
	})
}

// An empty field is NULL in a table, and so is compared as empty text.
func TestCSVSpectrumSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		total := 0
		for _, file := range s.samples("data/csv-spectrum/csvs/*.csv") {
			name := strings.TrimSuffix(filepath.Base(file), ".csv")
			text := s.read(s.samples("data/csv-spectrum/json/" + name + ".json")[0])
			var rows []map[string]string
			s.must(json.Unmarshal([]byte(text), &rows))
			columns := slices.Sorted(maps.Keys(rows[0]))
			s.loadClean(s.write(name+".yaml", fmt.Sprintf("name: %s\nsource: {files: {path: none}}\nformat: csv\ncolumns: {%s: text(99)}\n"+
				"deliver: {fact_%[1]s: {kind: fact, columns: [%[3]s]}}", name, strings.Join(columns, ": text(99), "), strings.Join(columns, ", "))),
				int64(len(rows)), file)
			for _, row := range rows {
				query := "SELECT COUNT(*) FROM fact_" + name + " WHERE 1 = 1"
				for column, value := range row {
					query += fmt.Sprintf(` AND COALESCE("%s", '') = '%s'`, column, strings.ReplaceAll(value, "'", "''"))
				}
				s.expect(query, "1")
				total++
			}
		}
		if total != 20 {
			s.t.Errorf("compared %d rows, want 20", total)
		}
	})
}

// A document that is no object is a reject, but never for its syntax.
func TestValidJSONSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		feed := s.write("any.yaml", "name: anything\nsource: {files: {path: none}}\ncolumns: {unused: int}")
		if got := s.load(feed, s.samples("data/json-valid/y_*.json")...); len(got.Files) != 95 || got.Loaded < 12 {
			s.t.Errorf("%d files gave %d objects, want 95 and at least 12", len(got.Files), got.Loaded)
		}
		s.expect("SELECT origin, reason FROM ctrl_reject WHERE reason NOT LIKE 'the message must be a JSON object%'", "")
	})
}

// The figures are those of the first days of the UCI Online Retail data, which is not in the repository.
func TestRetailInvoices(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS=" + s.samples("feeds/invoices.yaml")[0])
		s.run("publish", "invoices", s.samples("data/retail/invoices.jsonl")[0])
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*), SUM(quantity), ROUND(SUM(amount), 3) FROM fact_invoice_line", "14419 127005 185328.791")
		s.expect("SELECT COUNT(*) FROM dim_product WHERE product_key <> 0", "2740")
		s.expect("SELECT COUNT(*), SUM(invoices), ROUND(SUM(revenue), 3) FROM country_hours", "99 539 185328.791")
		s.expect("SELECT COUNT(*) FROM customer_days", "394")
		s.expectStaged("invoices", 0)
		s.run("verify")
	})
}
