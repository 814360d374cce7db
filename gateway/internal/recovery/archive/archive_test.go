package archive

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 123456000, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill gives a journal and its bucket the same messages. Their subjects say what becomes of them.
func fill(t *testing.T, a *Archive, messages ...source.Message) (*Journal, *bucketer.Bucket) {
	t.Helper()
	feed, err := builtin.Parser.Parse("notes.yaml", []byte("name: notes\nsource: {files: {path: none}}\ncolumns: {n: int}"))
	must(t, err)
	j, b := a.NewJournal(feed), bucketer.New(feed, schema.Limits{})
	for _, m := range messages {
		j.Add(&m)
		if m.Subject == "loaded" {
			b.AddRows(m.Receipt, 0, []value.Row{{value.FromInt(1), value.FromTimestamp(noon)}}, false)
		} else {
			b.AddShed(m.Receipt, 0)
		}
		if m.Subject == "repeated" {
			b.MarkResend()
		}
	}
	return j, b
}

func original(id int64, startedAt time.Time) archiving.Original {
	return archiving.Original{Bucket: bucketlog.Bucket{ID: id, Feed: "notes", StartedAt: startedAt}, FeedVersion: 7}
}

func files(t *testing.T, a *Archive) []File {
	t.Helper()
	all, err := a.Files()
	must(t, err)
	return all
}

func TestFileHoldsWhatItsLastTryStored(t *testing.T) {
	a := New(t.TempDir(), "notes")
	messages := []source.Message{
		{Receipt: bucketer.Receipt{Scope: "a", Seq: 1, Stamp: -5}, Subject: "loaded", Payload: []byte("\xff"), Body: []byte("ÿ"), Charset: "latin1", Context: []byte("n")},
		{Receipt: bucketer.Receipt{Scope: "b", Seq: 1}, Subject: "loaded", Payload: []byte("another gateway was first"), Context: []byte("m")},
		{Receipt: bucketer.Receipt{Scope: "b", Seq: 2}, Subject: "shed", Origin: "b.csv:3", Context: []byte("m"), ArrivedAt: noon},
		{Receipt: bucketer.Receipt{Digest: bucketer.Digest{9}}, Subject: "repeated", Headers: map[string][]string{"Id": {"1", ""}}},
	}
	j, b := fill(t, a, messages...)
	must(t, j.Prepare(original(7, noon), b))
	var taken bucketer.Receipts
	taken.Add(messages[1].Receipt)
	must(t, j.Prepare(original(7, noon), b.Without(taken.Contains)))
	pending := files(t, a)
	must(t, j.Committed())
	if now := files(t, a); len(pending) != 1 || !pending[0].Pending || len(now) != 1 || now[0].Pending {
		t.Fatalf("the archive had %v before the commit, and has %v", pending, now)
	}

	want, outcomes := []source.Message{messages[0], messages[2], messages[3]}, ""
	header, err := pending[0].Read(func(e bucketer.Entry, m *source.Message) {
		if diff := cmp.Diff(&want[e.Number-1], m, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("message %d: %s", e.Number, diff)
		}
		outcomes += fmt.Sprintln(e.Shed, e.Repeated, e.EventTime == noon.UnixMicro())
	})
	must(t, err)
	if diff := cmp.Diff(original(7, noon), header); diff != "" || outcomes != "false false true\ntrue false false\nfalse true false\n" {
		t.Errorf("outcomes %q, header %s", outcomes, diff)
	}

	path := files(t, a)[0].Path()
	must(t, os.Rename(path, strings.Replace(path, "07-", "08-", 1)))
	if _, err := files(t, a)[0].Read(nil); err == nil || !strings.Contains(err.Error(), "renamed") {
		t.Errorf("under another bucket's name: %v", err)
	}
}

func TestExpireRemovesOldBucketsAndNothingElse(t *testing.T) {
	a := New(t.TempDir(), "notes")
	for i, age := range []time.Duration{72 * time.Hour, 48 * time.Hour, time.Minute, 0} {
		j, b := fill(t, a, source.Message{Subject: "shed"})
		must(t, errors.Join(j.Prepare(original(int64(i+1), noon.Add(-age)), b), j.Committed()))
	}
	must(t, files(t, a)[0].MarkRetracted(true))
	foreign := filepath.Join(filepath.Dir(files(t, a)[1].Path()), "README")
	must(t, os.WriteFile(foreign, nil, 0o600))

	removed, err := a.Expire(noon)
	must(t, err)
	days, err := a.days()
	must(t, err)
	_, err = os.Stat(foreign)
	if left := files(t, a); removed != 3 || len(left) != 1 || left[0].ID != 4 || len(days) != 2 || err != nil {
		t.Errorf("removed %d, and left %v in %v (%v)", removed, left, days, err)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(append((&place{Seq: 1, OriginSize: 1, EnvelopeSize: 1}).append([]byte{messageRecord}), "o\x01payload"...))
	f.Add((&place{OriginSize: 1 << 31, EnvelopeSize: 1 << 31}).append([]byte{shedRecord}))
	f.Add([]byte("qscope"))
	f.Fuzz(func(t *testing.T, record []byte) {
		var r recordReader
		_ = r.read(record, func(_ bucketer.Entry, m *source.Message) { // an error is fine, a panic is not
			if !strings.HasSuffix(string(record), string(m.Payload)) {
				t.Errorf("%q gave the payload %q", record, m.Payload)
			}
		})
	})
}
