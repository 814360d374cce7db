package jsonfmt

import "github.com/bucketgate/bucketgate/gateway/internal/format"

// Walk passes every value of a message to v. If the JSON is invalid, it visits nothing.
func Walk(text []byte, v format.Visitor) error {
	var l lexer
	l.reset(text)
	if l.peek() != '{' {
		return (&scanner{lexer: l}).notMessage(nil)
	}
	if _, err := l.skip(); err != nil {
		return err
	}
	if err := l.end(); err != nil {
		return err
	}
	l.reset(text)
	l.walk(v, false)
	return nil
}

// walk visits one value. It ignores the lexer's errors, since Walk has checked the grammar. A string with a lone
// surrogate is passed as empty.
func (l *lexer) walk(v format.Visitor, inArray bool) {
	switch l.peek() {
	case '{':
		v.Object()
		for more, _ := l.enter('}'); more; more, _ = l.next('}') {
			name, _, _ := l.key()
			name, _ = l.unescape(name)
			l.walk(v.Member(string(name)), false)
		}
	case '[':
		v.Array(inArray)
		for more, _ := l.enter(']'); more; more, _ = l.next(']') {
			l.walk(v, true)
		}
	case '"':
		text, _, _ := l.quoted()
		text, _ = l.unescape(text)
		v.Text(text)
	default:
		if text, _ := l.skip(); text[0] != 'n' || inArray {
			v.Literal(text)
		}
	}
}
