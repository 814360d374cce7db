package main

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/builtin"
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

func TestFeedsAreValidAndEachDelivererIsAudited(t *testing.T) {
	for _, name := range slices.Concat(streamKinds, sideFeedNames) {
		whole := testFeed(name, 0)
		for _, f := range []*feed{whole, whole.withoutPublish()} {
			parsed, err := builtin.Parser.Parse(name+".yaml", []byte(f.file))
			must(t, err)
			if parsed.Name != name {
				t.Errorf("feed %s is named %s", name, parsed.Name)
			}
			books := newAccount(f).books
			for _, d := range parsed.Deliverers {
				if books[d.Name] == nil {
					t.Errorf("feed %s: the audit does not read %s", name, d.Name)
				}
			}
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
		"storm":                            `no scenario "storm"`,
		"-sabotage all":                    "-sabotage",
		"-setup db2":                       "-setup",
		"-stream interest":                 "-stream",
		"-faults -1":                       "positive",
		"-only flood":                      `no fault "flood"`,
		"-setup sqlite -only kill-nats":    `no fault "kill-nats"`,
		"-only cut -without cut":           "no kind of fault",
		"-setup sqlite -nats 2.11.9":       "-nats",
		"-program old -sabotage receipts":  "-program",
		"-program old -only clock-gateway": `no fault "clock-gateway"`,
		"-stream workqueue -only set-back": `no fault "set-back"`,
		"standby -setup sqlite":            "-setup sqlite",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", args, err, want)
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
