package jsonfmt

import "github.com/bucketgate/bucketgate/gateway/internal/format"

// Walk shows v all of a message. Broken JSON is not shown at all.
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

// walk drops the lexer's errors, since the grammar has been checked. A text with a lone surrogate is empty.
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
		if text, _ := l.skip(); text[0] != 'n' {
			v.Literal(text)
		}
	}
}
