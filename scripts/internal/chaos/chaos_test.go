package main

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryPatchApplies(t *testing.T) {
	patches := clockPatches
	for _, s := range sabotages {
		patches = append(patches, s.patches...)
	}
	_, err := overlay(t.Context(), t.TempDir(), patches)
	must(t, err)

	_, err = overlay(t.Context(), t.TempDir(), []patch{{pkg: module + "/sink", old: "no such text"}})
	if err == nil || !strings.Contains(err.Error(), "no longer applies") {
		t.Errorf("a stale patch gave the error %v", err)
	}
}

func TestFeedsAreValidAndApart(t *testing.T) {
	for _, name := range streamKinds {
		file := (&feed{name: name}).file()
		parsed, err := schema.Parse(name+".yaml", []byte(file))
		must(t, err)
		if parsed.Name != name || strings.Contains(file, "fact_sales") || strings.Contains(file, "terminal_hours") {
			t.Errorf("feed %s keeps names of the sales feed:\n%s", name, file)
		}
	}
}

func TestASeedGivesOneSchedule(t *testing.T) {
	names := func(seed string) (all []string) {
		o, err := parseOptions([]string{"-seed", seed})
		must(t, err)
		seen := map[string]bool{}
		for _, s := range plan(o) {
			all, seen[s.kind.name] = append(all, s.kind.name+" "+s.claim()), true
		}
		if len(seen) != len(kinds) {
			t.Errorf("one round has %d of %d kinds", len(seen), len(kinds))
		}
		return all
	}
	if first := names("1"); !reflect.DeepEqual(first, names("1")) || reflect.DeepEqual(first, names("2")) {
		t.Error("the schedule does not follow the seed")
	}
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"storm":                         `no scenario "storm"`,
		"-sabotage all":                 "-sabotage",
		"-setup db2":                    "-setup",
		"-stream interest":              "-stream",
		"-faults -1":                    "positive",
		"-only flood":                   `no fault "flood"`,
		"-setup sqlite -only kill-nats": `no fault "kill-nats"`,
		"-only cut -without cut":        "no kind of fault",
		"standby -setup sqlite":         "-setup sqlite",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", args, err, want)
		}
	}
}

// filledAccount returns an account of tables that hold every message once, but for the one skipped.
func filledAccount(skipped int) *account {
	a := newAccount(2000)
	for message := range a.messages {
		switch i := saleOf(message); {
		case message == skipped:
		case isBad(i):
			a.addReject(payload(i))
		default:
			sale := pos.SaleAt(i)
			a.addFact(sale)
			a.addHour(hour{sale.At.Truncate(time.Hour).Unix(), sale.Terminal}, takings{1, sale.Quantity, sale.Cents})
		}
	}
	return a
}

func TestTheAuditFindsEachKindOfDamage(t *testing.T) {
	const none = -1
	altered := pos.SaleAt(5)
	altered.Cents++
	for name, c := range map[string]struct {
		skipped          int
		damage           func(*account)
		lost, duplicated int
		complaint        string
	}{
		"nothing":                  {skipped: none},
		"a twin taken for a copy":  {skipped: 99, lost: 1, complaint: "txn_id 99 "},
		"a lost reject":            {skipped: 650, lost: 1, complaint: "txn_id 651 "},
		"a loss that a copy hides": {5, func(a *account) { a.addFact(pos.SaleAt(6)) }, 1, 1, "txn_id 7 "},
		"a reject twice":           {none, func(a *account) { a.addReject(payload(650)) }, 0, 1, "txn_id 651 "},
		"an altered fact":          {5, func(a *account) { a.addFact(altered) }, 1, 0, "match no message"},
		"a good message rejected":  {5, func(a *account) { a.addReject(payload(5)) }, 1, 0, "match no message"},
		"a wrong aggregate":        {none, func(a *account) { a.addHour(hour{0, "T0001"}, takings{cents: 1}) }, 0, 0, "aggregate"},
	} {
		a := filledAccount(c.skipped)
		if c.damage != nil {
			c.damage(a)
		}
		lost, duplicated, err := a.balance()
		if lost != c.lost || duplicated != c.duplicated || (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s: lost %d, duplicated %d, error %v", name, lost, duplicated, err)
		}
	}
}

func TestATrapSpringsOnlyOnItsCue(t *testing.T) {
	ctx := t.Context()
	echo, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	must(t, err)
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	w, err := newWire(ctx, echo.Addr().String())
	must(t, err)
	defer w.cut()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", w.addresses())
	must(t, err)
	defer conn.Close()
	exchange := func(text string) error {
		_, err := io.WriteString(conn, text)
		must(t, err)
		_, err = io.ReadFull(conn, make([]byte, len(text)))
		return err
	}

	sprung := make(chan error)
	go func() { sprung <- w.trap(ctx, loadCommit, func() bool { return false }) }()
	for w.rule.Load() == nil {
		time.Sleep(time.Millisecond)
	}
	const commit = "C\x00\x00\x00\x0bCOMMIT\x00"
	for _, harmless := range []string{commit, "COPY 7\x00", "ROLLBACK\x00", commit, "COPY 7\x00"} {
		must(t, exchange(harmless))
	}
	if exchange(commit) == nil {
		t.Error("the answer to a load's commit passed")
	}
	must(t, <-sprung)

	over, cancel := context.WithCancel(ctx)
	cancel()
	if err := w.trap(over, loadCommit, nil); !errors.Is(err, errMissed) {
		t.Errorf("a trap that saw nothing gave %v", err)
	}
}
