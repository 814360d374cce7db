package sink

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// spanTable says which messages each bucket took. The ledger's own receipts name no bucket.
var spanTable = dialect.Table{Name: "ctrl_bucket_span", PrimaryKey: []string{"bucket_id", "scope"}, Columns: slices.Concat(
	required(numberType, "bucket_id"), required(scopeType, "scope"), required(nameType, "feed"),
	required(numberType, "first_seq, last_seq"), required(receiptsType, "spans"),
)}

// storeSpans writes a row for each sequence that the bucket has messages of.
func (w *loadWriter) storeSpans(ctx context.Context, tx *transaction) error {
	receipts := w.bucket.Receipts()
	return tx.insert(ctx, spanTable.Name, namesOf(spanTable.Columns), func(yield func([]any) bool) {
		for _, scope := range slices.DeleteFunc(receipts.Scopes(), isReplay) {
			spans := receipts.Spans(scope)
			if len(spans) > 0 && !yield(args{w.load.ID, scope, w.feed.Name, int64(spans[0].First), int64(spans[len(spans)-1].Last), bucketer.EncodeSpans(spans)}) {
				return
			}
		}
	})
}

var numberedMessage = regexp.MustCompile(`^(?:(.*?) ?#)?(\d{1,18})$`)

// messageBuckets finds the buckets that took a message: a number in any of the feed's sequences, "NAME#number" in
// one stream or file, or the origin of a reject. There can be several, as a stream that is made again reuses numbers.
func (s *Store) messageBuckets(ctx context.Context, feed, message string) ([]int64, error) {
	read := s.read.bulk()
	ids, err := column[int64](ctx, read, "SELECT DISTINCT bucket_id FROM ctrl_reject WHERE feed = ? AND origin = ?", feed, note(message))
	parts := numberedMessage.FindStringSubmatch(message)
	if err != nil || parts == nil {
		return ids, err
	}
	scopes, err := s.scopesNamed(ctx, feed, parts[1])
	if err != nil {
		return nil, err
	}
	seq, _ := strconv.ParseInt(parts[2], 10, 64) // 18 digits fit
	var id int64
	var scope string
	var data []byte
	err = read.each(ctx, "SELECT bucket_id, scope, "+s.dialect.Long("spans")+" FROM ctrl_bucket_span WHERE feed = ? AND first_seq <= ? AND last_seq >= ?",
		args{feed, seq, seq}, []any{&id, &scope, &data}, func() error {
			if scopes != nil && !slices.Contains(scopes, scope) {
				return nil
			}
			spans, err := bucketer.DecodeSpans(data)
			if slices.ContainsFunc(spans, func(s bucketer.Span) bool { return s.Contains(uint64(seq)) }) {
				ids = append(ids, id)
			}
			return err
		})
	return ids, err
}

// scopesNamed takes a name for a scope itself, or for the end of a file's path. It returns nil for no name.
func (s *Store) scopesNamed(ctx context.Context, feed, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	files, err := s.Files(ctx, feed)
	scopes, path := []string{name}, filepath.Clean(name)
	for _, f := range files {
		if f.Path == path || strings.HasSuffix(f.Path, string(filepath.Separator)+path) {
			scopes = append(scopes, f.Scope)
		}
	}
	return scopes, err
}
