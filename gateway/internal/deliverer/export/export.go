// Package export is the deliverer that writes a file for each bucket.
package export

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/durable"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	bufferBytes   = 256 << 10
	sweepInterval = time.Hour
)

// Folder is the outlet of an export.
type Folder struct {
	spec  *schema.Export
	sweep rate.Sometimes
}

// New touches no file yet.
func New(spec *schema.Export) *Folder {
	return &Folder{spec: spec, sweep: rate.Sometimes{Interval: sweepInterval}}
}

// Check finds out whether files could be written, and leaves nothing behind.
func (f *Folder) Check(context.Context) ([]string, error) { return nil, durable.Try(f.spec.Path) }

func (f *Folder) String() string { return fmt.Sprintf("%s files in %s", f.spec.Format, f.spec.Path) }

// Send writes the parcel's file, in place of any that an earlier try or delivery has left, in either format.
func (f *Folder) Send(_ context.Context, parcel *sink.Parcel) error {
	f.sweep.Do(func() { _ = durable.Sweep(f.spec.Path) }) // what it cannot remove is hidden, and in nobody's way
	pathAs := func(format schema.ExportFormat) string {
		return filepath.Join(f.spec.Path, parcel.Name+"."+string(format))
	}
	outdated := []schema.ExportFormat{schema.ExportCSV, schema.ExportJSONL}
	if parcel.Count > 0 {
		path := pathAs(f.spec.Format)
		if err := f.create(path, parcel); err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
		outdated = slices.DeleteFunc(outdated, func(format schema.ExportFormat) bool { return format == f.spec.Format })
	}
	for _, format := range outdated {
		if err := durable.Remove(pathAs(format)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) create(path string, parcel *sink.Parcel) error {
	file, err := durable.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := f.write(file, parcel); err != nil {
		return err
	}
	return file.Commit()
}

func (f *Folder) write(file io.Writer, parcel *sink.Parcel) error {
	out, appendRow := bufio.NewWriterSize(file, bufferBytes), schema.AppendObject
	if f.spec.Format == schema.ExportCSV {
		appendRow = appendCSV
		if _, err := out.Write(append(appendHeader(nil, parcel.Columns), '\n')); err != nil {
			return err
		}
	}
	var line []byte
	for row, err := range parcel.Rows {
		if err != nil {
			return err
		}
		line = append(appendRow(line[:0], parcel.Columns, row), '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
