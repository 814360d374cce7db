package schema

// AppendJSON appends a value as JSON. Decimals are strings, so that no reader takes them through a float.
func (t Type) AppendJSON(dst []byte, v Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.Kind == Text:
		return appendQuoted(dst, string(v.text))
	case t.Kind == Decimal || t.Kind == Date || t.Kind == Timestamp:
		return append(t.AppendText(append(dst, '"'), v), '"')
	default:
		return t.AppendText(dst, v)
	}
}

// AppendObject appends a row of these columns as a JSON object on one line.
func AppendObject(dst []byte, columns []Column, row Row) []byte {
	dst = append(dst, '{')
	for i := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = columns[i].Type.AppendJSON(append(appendQuoted(dst, columns[i].Name), ':'), row[i])
	}
	return append(dst, '}')
}
