package bucketer

// Spans returns the numbers that the set has of a scope, in order and without their stamps.
func (rs *Receipts) Spans(scope string) []Span {
	var spans []Span
	for _, run := range rs.Runs(scope, 0) {
		if n := len(spans); n > 0 && run.First <= spans[n-1].Last+1 {
			spans[n-1].Last = max(spans[n-1].Last, run.Last)
			continue
		}
		spans = append(spans, Span{run.First, run.Last})
	}
	return spans
}

// EncodeSpans returns the stored form of ordered spans: the version, then each bound less the one before.
func EncodeSpans(spans []Span) []byte {
	data, last := []byte{encodingVersion}, uint64(0)
	for _, span := range spans {
		data, last = appendVarints(data, int64(span.First-last), int64(span.Last-span.First)), span.Last
	}
	return data
}

// DecodeSpans reads what EncodeSpans wrote.
func DecodeSpans(data []byte) (spans []Span, err error) {
	in := varints{}
	if in.data, err = stripVersion(data); err != nil {
		return nil, err
	}
	for span := (Span{}); len(in.data) > 0; spans = append(spans, span) {
		span.First = span.Last + uint64(in.next())
		span.Last = span.First + uint64(in.next())
		if in.short {
			return nil, errDamaged
		}
	}
	return spans, nil
}

// Contains reports whether a number is in the span.
func (s Span) Contains(seq uint64) bool { return s.First <= seq && seq <= s.Last }
