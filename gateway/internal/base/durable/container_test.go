package durable

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

var notes = Format{Kind: "notes", Version: 3}

func pack(t testing.TB, format Format, header string, records ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, format, header)
	must(t, err)
	for _, record := range records {
		must(t, w.Add([]byte(record)))
	}
	must(t, w.Close())
	return file.Bytes()
}

// unpack returns the header, and then the records.
func unpack(file []byte) ([]string, error) {
	contents := []string{""}
	r, err := NewReader(bytes.NewReader(file), notes, &contents[0])
	if err != nil {
		return nil, err
	}
	for {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return contents, nil
		}
		if err != nil {
			return nil, err
		}
		contents = append(contents, string(record))
	}
}

func TestContainerGivesBackItsRecords(t *testing.T) {
	for _, want := range [][]string{{"no records"}, {"header", "a", "", "\x00", strings.Repeat("long", window), "z"}} {
		if got, err := unpack(pack(t, notes, want[0], want[1:]...)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: read %d parts (%v), which differ from the %d written", want[0], len(got), err, len(want))
		}
	}
}

func TestContainerShowsAnyDamage(t *testing.T) {
	want := []string{"header", "one", "two"}
	file := pack(t, notes, want[0], want[1:]...)
	for at := range file {
		if _, err := unpack(file[:at]); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at byte %d: %v", at, err)
		}
		changed := bytes.Clone(file)
		changed[at] ^= 4
		if got, err := unpack(changed); err == nil && !slices.Equal(got, want) {
			t.Errorf("a change of byte %d gave %q", at, got)
		}
	}
	if _, err := unpack(slices.Concat(file, file)); !errors.Is(err, ErrDamaged) {
		t.Errorf("two containers in one file: %v", err)
	}
}

func TestContainerOfAnotherFormat(t *testing.T) {
	for format, want := range map[Format]string{{"notes", 4}: `has version "4", and this Bucketgate reads version 3`, {"other", 3}: "is not a Bucketgate notes"} {
		if _, err := unpack(pack(t, format, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", format, err, want)
		}
	}
}

// The input is read as it is and compressed, so that changes get past Zstandard's own checks.
func FuzzReader(f *testing.F) {
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(f, err)
	expander, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(f, err)
	file := pack(f, notes, "header", "one", "", "three")
	plain, err := expander.DecodeAll(file, nil)
	must(f, err)
	f.Add(file)
	f.Add(plain)
	f.Add([]byte("bucketgate notes 3\n\xff\xff\xff\xff\x03"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, file := range [][]byte{input, compressor.EncodeAll(input, nil)} {
			got, err := unpack(file)
			if err != nil {
				continue
			}
			if again, err := unpack(pack(t, notes, got[0], got[1:]...)); err != nil || !slices.Equal(again, got) {
				t.Errorf("%q came back as %q (%v)", got, again, err)
			}
		}
	})
}
