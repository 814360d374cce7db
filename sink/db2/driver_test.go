package db2_test

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/task"
)

func (g *gateway) reject(receipt int, payload []byte) {
	g.t.Helper()
	must(g.t, g.load(func(b *bucketer.Bucket) {
		b.AddReject(bucketer.Receipt{Scope: "TILLS", Seq: uint64(receipt), Stamp: 1}, bucketer.Reject{Payload: payload})
	}))
}

func TestLongBytesAreStoredAsTheyAre(t *testing.T) {
	t.Parallel()
	g := start(t)
	for i, length := range []int{0, 1, 256, 16_336, 16_337, 1_100_000} {
		payload := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{}).Read(payload) // it cannot fail
		g.reject(i+1, payload)
		must(t, reject.Each(t.Context(), g.store, "tills", 1, func(r reject.Reject) error {
			if !bytes.Equal(r.Payload, payload) {
				t.Errorf("%d bytes came back as %d others", length, len(r.Payload))
			}
			return nil
		}))
		heads, err := reject.Newest(t.Context(), g.store, "tills", 1, 100)
		if must(t, err); heads[0].Size != int64(length) {
			t.Errorf("%d bytes take %d in the table", length, heads[0].Size)
		}
	}
}

func TestALongValueThatOutgrowsItsQueryIsNotCut(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.reject(1, []byte("short"))
	g.server.Intercept(func(step db2test.Step) db2test.Fault {
		if !strings.HasPrefix(step.Statement, "SELECT MAX(LENGTH(") {
			_, err := g.operator.ExecContext(t.Context(), "UPDATE bucketgate.ctrl_reject SET payload = ?", bytes.Repeat([]byte{1}, 1<<20+9))
			must(t, err)
		}
		return db2test.Fault{}
	})
	mentions(t, reject.Each(t.Context(), g.store, "tills", 0, func(reject.Reject) error { return nil }), "changed while it was read")
}

func TestADateWithoutAMidnightKeepsItsDay(t *testing.T) {
	t.Parallel()
	server := db2test.New(t)
	santiago, err := time.LoadLocation("America/Santiago")
	must(t, err)
	server.SetClient(db2test.Client{Zone: santiago})
	var day any
	must(t, open(t, server.URL).Read.One(t.Context(), "SELECT CAST(? AS DATE) FROM SYSIBM.SYSDUMMY1", sqldb.Args{"2026-09-06"}, &day))
	if want := time.Date(2026, 9, 6, 0, 0, 0, 0, time.UTC); day != want {
		t.Errorf("got %v, want %v", day, want)
	}
}

func TestANameLongerThanItsColumnMatchesNothing(t *testing.T) {
	t.Parallel()
	tasks, err := task.List(t.Context(), start(t).store, strings.Repeat("x", 100))
	if err != nil || len(tasks) > 0 {
		t.Errorf("got %v and the error %v", tasks, err)
	}
}

func TestTheHostInTheCertificateIsChecked(t *testing.T) {
	t.Parallel()
	server := db2test.New(t)
	server.SetClient(db2test.Client{CertificateHost: "elsewhere"})
	err := open(t, server.URL+"?tls=true").Ping(t.Context())
	expectSetupError(t, err, "SQL20576N", "tls_check_host=false")
	must(t, open(t, server.URL+"?tls=true&tls_check_host=false").Ping(t.Context()))
}

func expectSetupError(t *testing.T, err error, parts ...string) {
	t.Helper()
	mentions(t, err, parts...)
	if _, ok := errors.AsType[*sink.SetupError](err); !ok {
		t.Errorf("%v is no SetupError", err)
	}
}

func TestAJobThatTakesTooLongFails(t *testing.T) {
	t.Parallel()
	const timeout = 50 * time.Millisecond
	g := start(t, "deliver:", "jobs:\n  slow: {every: 1h, timeout: 50ms, sql: UPDATE dim_till SET town = 'late'}\ndeliver:")
	must(t, g.life(1))
	for i, c := range []struct {
		want string
		step func() db2test.Fault
	}{
		// The driver cannot be interrupted, so the statement succeeds after its deadline.
		{"ran past the timeout", func() db2test.Fault {
			expired, cancel := context.WithTimeout(t.Context(), 2*timeout)
			defer cancel()
			<-expired.Done()
			return db2test.Fault{}
		}},
		{"timeout", func() db2test.Fault {
			return db2test.Fault{Message: db2test.ConnectionLost, Text: `Communication function: "selectForRecvTimeout".`}
		}},
	} {
		g.server.Intercept(func(step db2test.Step) db2test.Fault {
			if strings.Contains(step.Statement, "'late'") && strings.HasPrefix(step.Statement, "UPDATE dim_till") {
				return c.step()
			}
			return db2test.Fault{}
		})
		run, err := task.All(g.feed)[0].RunIfDue(t.Context(), task.Timers{DueBy: time.Now().Add(time.Duration(i+1) * 24 * time.Hour)})
		must(t, err)
		mentions(t, run.Failure, c.want)
		g.expect("SELECT COUNT(*) FROM bucketgate.dim_till WHERE town = 'late'", 0)
	}
}

// on returns a function that changes the values of one Go type.
func on[T any](change func(T) driver.Value) func(driver.Value) driver.Value {
	return func(v driver.Value) driver.Value {
		if typed, ok := v.(T); ok {
			return change(typed)
		}
		return v
	}
}

func TestAClientThatAltersValuesIsRefused(t *testing.T) {
	t.Parallel()
	server := db2test.New(t)
	replace := func(old, with string) func(string) driver.Value {
		return func(text string) driver.Value { return strings.ReplaceAll(text, old, with) }
	}
	for want, client := range map[string]db2test.Client{
		"store non-ASCII text": {Send: on(replace("€", "?"))},
		"DB2CODEPAGE": {Receive: on(func(text []byte) driver.Value {
			if bytes.HasSuffix(text, []byte(" ")) { // only text is converted, and a BLOB ends in its padding
				return bytes.ReplaceAll(text, []byte("ä"), []byte{0xe4})
			}
			return text
		})},
		"empty text": {Send: on(func(text string) driver.Value {
			if text == "" {
				return nil
			}
			return text
		})},
		"long bytes":  {Send: on(replace("8081", "3f3f"))},
		"long text":   {Send: on(func(text string) driver.Value { return string([]rune(text)[:min(len([]rune(text)), 32_672)]) })},
		"decimal":     {Receive: on(func(text []byte) driver.Value { return bytes.ReplaceAll(text, []byte("789.01"), []byte("000.00")) })},
		"a timestamp": {Send: on(func(at time.Time) driver.Value { return at.Truncate(time.Millisecond) })},
		"a date":      {Send: on(replace("9999-12-31", "1999-12-31"))},
		"a float":     {Send: on(func(f float64) driver.Value { return float64(float32(f)) })},
		"a bigint":    {Receive: on(func(n int64) driver.Value { return int32(n) })},
		"NULL": {Receive: func(v driver.Value) driver.Value {
			if v == nil {
				return int32(0)
			}
			return v
		}},
	} {
		server.SetClient(client)
		expectSetupError(t, open(t, server.URL).Ping(t.Context()), want)
	}
}

func TestAnOutageDuringTheFirstChecksIsRetried(t *testing.T) {
	t.Parallel()
	server := db2test.New(t)
	store := open(t, server.URL)
	server.FailNext("HEXTORAW", db2test.ConnectionLost)
	err := store.Ping(t.Context())
	if _, mistake := errors.AsType[*sink.SetupError](err); err == nil || mistake {
		t.Fatalf("got %v, want an outage", err)
	}
	repeated := server.FailNext("HEXTORAW", "SQL0440N")
	if expectSetupError(t, store.Ping(t.Context()), "bytes", "SQL0440N"); !repeated.Load() {
		t.Error("the checks were not repeated")
	}
	must(t, store.Ping(t.Context()))
}
