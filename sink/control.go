package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// FormatVersion is the version of the control tables, and of the layout of the tables that they describe.
const FormatVersion = 1

// Rows of ctrl_counter. Each dimension also has one, under its own name, as its lock.
const (
	ddlLock          = "bg_ddl"
	bucketCounter    = "bg_bucket"
	delivererCounter = "bg_deliverer"
)

// maxNote is how many characters of a reason or an error are stored.
const maxNote = 500

// tallyColumns are a bucketer.Tally, in the order of its fields.
const tallyColumns = "message_count, loaded_count, reject_count, filtered_count, repeated_count, shed_count, redelivered_count, row_count"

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

// controlTables are described in docs/tables.md.
var controlTables = []dialect.Table{
	{Name: "ctrl_format", Columns: required(numberType, "format_version")},
	{Name: "ctrl_counter", PrimaryKey: []string{"name"}, Columns: slices.Concat(required(nameType, "name"), required(numberType, "n"))},
	{Name: "ctrl_column", PrimaryKey: []string{"table_name", "column_name"}, Columns: slices.Concat(
		required(nameType, "table_name, column_name"), required(wordType, "column_type"), required(scopeType, "meaning"),
	)},
	{Name: "ctrl_feed", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
		required(nameType, "feed"), required(numberType, "feed_version, commit_no, pruned_commit_no, pruned_bucket_id"),
		required(numberType, tallyColumns+", pruned_message_count"), optional(numberType, withdrawnColumns),
		optional(numberType, "bucket_size, reject_floor, sampled_bucket_id"), optional(timestampType, "committed_at"),
	)},
	{Name: "ctrl_feed_version", PrimaryKey: []string{"feed", "feed_version"}, Columns: slices.Concat(
		required(nameType, "feed"), required(numberType, "feed_version"), required(longType, "definition"), required(timestampType, "created_at"),
	)},
	{Name: "ctrl_bucket", PrimaryKey: []string{"bucket_id"}, Indexes: [][]string{{"feed", "status", "bucket_id"}, {"feed", "ended_at"}}, Columns: slices.Concat(
		required(numberType, "bucket_id"), required(nameType, "feed"), required(wordType, "status"),
		optional(numberType, "feed_version, "+tallyColumns+", line_count, byte_count, bucket_size"), optional(wordType, "closed_by"),
		optional(timestampType, "earliest_record, latest_record, opened_at, started_at, ended_at, delivered_at, deleted_at, retracted_at, replayed_at"),
		optional(rateType, "sample_rate, rows_per_sec, delivery_rows_per_sec"), optional(noteType, "problem"),
	)},
	spanTable,
	{Name: "ctrl_receipt", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
		required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "commit_no"),
		required(receiptsType, "receipts"), optional(timestampType, "confirmed_at"),
	)},
	{Name: "ctrl_gap", PrimaryKey: []string{"feed", "scope", "born", "first_seq"}, Columns: slices.Concat(
		required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "born, first_seq, last_seq"), required(timestampType, "found_at"),
	)},
	{Name: "ctrl_dedupe", PrimaryKey: []string{"key_hash"}, Indexes: [][]string{{"feed", "seen_at"}}, Columns: slices.Concat(
		required(wordType, "key_hash"), required(nameType, "feed"), required(timestampType, "seen_at"), required(numberType, "bucket_id"),
	)},
	transferTable,
	{Name: "ctrl_reject", PrimaryKey: []string{"bucket_id", "message_no"}, Columns: slices.Concat(
		required(nameType, "feed"), required(numberType, "bucket_id, message_no"), required(noteType, "origin, reason"),
		required(payloadType, "payload, envelope"), required(timestampType, "rejected_at"),
	)},
	{Name: "ctrl_file", PrimaryKey: []string{"feed", "file_key"}, Columns: slices.Concat(
		required(nameType, "feed"), required(wordType, "file_key"), required(scopeType, "scope"), required(longType, "file_path"),
		required(numberType, "byte_count, modified_ns, record_count, last_record, finished, followed, inode, commit_no"),
		required(wordType, "content_hash, written_by"), required(noteType, "head, problem"), required(timestampType, "written_at"),
	)},
	actionTable,
	{Name: "ctrl_unread", PrimaryKey: []string{"feed", "field_name"}, Columns: slices.Concat(
		required(nameType, "feed"), required(scopeType, "field_name"), required(numberType, "feed_version, seen_count"), required(timestampType, "seen_at"),
	)},
	{Name: "ctrl_deliverer", PrimaryKey: []string{"deliverer_id"}, Unique: []string{"name", "feed"}, Columns: slices.Concat(
		required(numberType, "deliverer_id"), required(nameType, "feed, name"), required(wordType, "kind"), required(numberType, "priority"),
		required(nameType, "target"), required(noteType, "description"), required(wordType, "status"), required(numberType, "row_count, change_no"),
		optional(numberType, "retracted_count"),
	)},
	{
		Name: "ctrl_bucket_deliverer", PrimaryKey: []string{"bucket_id", "deliverer_id"}, Indexes: [][]string{{"deliverer_id", "status", "bucket_id"}},
		Columns: slices.Concat(
			required(numberType, "bucket_id, deliverer_id"), required(wordType, "status"), required(numberType, "attempts"),
			optional(numberType, "row_count"), optional(timestampType, "started_at, ended_at, retry_at"),
			optional(rateType, "rows_per_sec"), optional(noteType, "last_error"),
		),
	},
	partitionTable, shareTable, indexTable, insertTimeTable,
	setupTable, taskTable, runTable, metricTable, alertTable, notificationTable, channelTable,
	realtimeTable,
	{Name: "ctrl_gateway", PrimaryKey: []string{"feed", "gateway"}, Columns: slices.Concat(
		required(nameType, "feed"), required(scopeType, "gateway"), required(nameType, "roles"),
		required(numberType, "feed_version, bucket_size, staging_cap"), required(scopeType, "size_origin"),
		required(noteType, "problem"), required(wordType, "party"), required(timestampType, "seen_at"),
	)},
}

// Prepare makes the control tables if they are missing, and refuses those of a newer format.
func (s *Store) Prepare(ctx context.Context) error {
	if err := s.Check(ctx); err != ErrNoTables { //nolint:errorlint // Check returns it bare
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
		if err := checkFormat(ctx, tx.sqlRunner); err != ErrNoTables { //nolint:errorlint // as above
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

// Check tries the connection, and fails with ErrNoTables or a *RefusalError unless the control tables are of our format.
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
	if version != FormatVersion {
		return &RefusalError{[]string{fmt.Sprintf(
			"the control tables have format version %d, and this Bucketgate reads version %d; upgrade it to the newer release that wrote them",
			version, FormatVersion)}}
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

func columnNames(ctx context.Context, r sqlRunner, table string) ([]string, error) {
	query, values := r.dialect.ColumnNames(table)
	return column[string](ctx, r, query, values...)
}

// note makes any text fit a column of noteType.
func note(text string) string {
	runes := []rune(strings.ReplaceAll(text, "\x00", `\0`))
	if len(runes) > maxNote {
		runes = append(runes[:maxNote-1], '…')
	}
	return string(runes)
}
