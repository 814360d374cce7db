package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// FormatVersion is the version of the control tables, and of the layout of the tables that they describe.
const FormatVersion = 2

// Rows of ctrl_counter. Each dimension also has one, under its own name, as its lock.
const (
	ddlLock          = "bg_ddl"
	bucketCounter    = "bg_bucket"
	delivererCounter = "bg_deliverer"
)

// maxNote is how many characters of a reason or an error are stored.
const maxNote = 500

var (
	nameType   = schema.Type{Kind: schema.Text, Length: 64}
	wordType   = schema.Type{Kind: schema.Text, Length: 32}
	scopeType  = schema.Type{Kind: schema.Text, Length: 255}
	noteType   = schema.Type{Kind: schema.Text, Length: maxNote}
	longType   = schema.Type{Kind: schema.Text}
	numberType = schema.Type{Kind: schema.BigInt}
	rateType   = schema.Type{Kind: schema.Float}

	receiptsType = schema.Type{Length: 32 << 20}  // the digests of two million messages
	payloadType  = schema.Type{Length: 128 << 20} // more than any queue lets a message be
)

func required(t schema.Type, names string) []dialect.Column {
	columns := optional(t, names)
	for i := range columns {
		columns[i].NotNull = true
	}
	return columns
}

func optional(t schema.Type, names string) []dialect.Column {
	var columns []dialect.Column
	for name := range strings.SplitSeq(names, ", ") {
		columns = append(columns, dialect.Column{Name: name, Type: t, InBytes: t != noteType})
	}
	return columns
}

var (
	formatTable  = dialect.Table{Name: "ctrl_format", Columns: required(numberType, "format_version")}
	counterTable = dialect.Table{Name: "ctrl_counter", PrimaryKey: []string{"name"}, Columns: slices.Concat(required(nameType, "name"), required(numberType, "n"))}
)

// controlTables are each declared beside the code that keeps them, and described in docs/tables.md.
var controlTables = []dialect.Table{
	formatTable, counterTable, columnTable, feedTable, versionTable,
	bucketTable, spanTable, gapTable, dedupeTable, transferTable, rejectTable, fileTable, actionTable, unreadTable,
	receiptTable, sequenceTable, pageTable, claimTable,
	delivererTable, deliveryTable, partitionTable, backupFolderTable, shareTable, indexTable, insertTimeTable, splitTable,
	setupTable, taskTable, runTable, metricTable, alertTable, notificationTable, channelTable,
	realtimeTable, gatewayTable, archiveTable,
	pastKeyTable, verdictTable, pinTable,
}

// Prepare makes the control tables if they are missing, upgrades those of an earlier format, and refuses those of a newer one.
func (s *Store) Prepare(ctx context.Context) error {
	switch err := s.Check(ctx); {
	case errors.Is(err, ErrOldFormat):
		return s.upgrade(ctx)
	case !errors.Is(err, ErrNoTables):
		return err
	}
	statements, err := controlStatements(s.dialect)
	if err != nil {
		return err
	}
	err = s.transact(ctx, patient, func(tx *transaction) error {
		if err := tx.execAll(ctx, s.dialect.LockCatalog()); err != nil {
			return err
		}
		if err := checkFormat(ctx, tx.sqlRunner); !errors.Is(err, ErrNoTables) {
			return err
		}
		return tx.execAll(ctx, statements)
	})
	if hasFault(err, dialect.Duplicate) && s.Check(ctx) == nil { // another gateway was first
		return nil
	}
	if err != nil {
		return fmt.Errorf("create the control tables: %w", err)
	}
	return nil
}

// Check tries the connection, and fails with ErrNoTables, ErrOldFormat or a *RefusalError unless the control tables are of our format.
func (s *Store) Check(ctx context.Context) error {
	if err := s.Ping(ctx); err != nil {
		return err
	}
	return checkFormat(ctx, s.read)
}

func checkFormat(ctx context.Context, r sqlRunner) error {
	columns, err := columnNames(ctx, r, "ctrl_format")
	if err != nil {
		return err
	}
	if len(columns) == 0 {
		return ErrNoTables
	}
	var version int64
	if err := r.one(ctx, "SELECT format_version FROM ctrl_format", nil, &version); err != nil {
		return fmt.Errorf("read ctrl_format: %w", err)
	}
	if version < FormatVersion {
		return ErrOldFormat
	}
	if version > FormatVersion {
		return refusal(fmt.Sprintf(
			"the control tables have format version %d, and this Bucketgate reads version %d; upgrade it to the newer release that wrote them",
			version, FormatVersion))
	}
	return nil
}

func controlStatements(d dialect.Dialect) ([]string, error) {
	var statements []string
	for _, table := range controlTables {
		create, err := d.CreateTable(table)
		if err != nil {
			return nil, err
		}
		statements = append(statements, create...)
	}
	for _, counter := range []string{ddlLock, bucketCounter, delivererCounter, notificationCounter, inheritedCounter} {
		statements = append(statements, addCounter(counter))
	}
	return append(statements, fmt.Sprintf("INSERT INTO ctrl_format (format_version) VALUES (%d)", FormatVersion)), nil
}

func addCounter(name string) string {
	return "INSERT INTO ctrl_counter (name, n) VALUES (" + dialect.Literal(name) + ", 0)"
}

// note makes any text fit a column of noteType.
func note(text string) string {
	runes := []rune(strings.ReplaceAll(text, "\x00", `\0`))
	if len(runes) > maxNote {
		runes = append(runes[:maxNote-1], '…')
	}
	return string(runes)
}
