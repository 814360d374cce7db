package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
)

// xmlCutter finds the elements that are messages. It follows only their own name, so that broken markup inside one
// spoils no other, which encoding/xml cannot offer.
type xmlCutter struct {
	*Reader
	element string     // that is a message; empty where each root is one
	scopes  []xmlScope // the root, and the elements inside it that declare namespaces
	started bool       // an element has been seen
	found   bool       // a message has been
	other   string     // the first element inside the root
	skipped bool       // the rest of an overlong message is being passed over
}

type xmlScope struct {
	name       string
	open       int // elements of that name
	namespaces map[string]string
}

type markupKind uint8

const (
	otherMarkup markupKind = iota // a comment, CDATA, a declaration, or a stray <
	startTag
	emptyTag
	endTag
	unfinished
)

type markup struct {
	kind markupKind
	name []byte // without a prefix; valid until the window next reads
	end  int
}

func newXMLCutter(r *Reader) cutter { return &xmlCutter{Reader: r, element: r.feed.Options.Message} }

func (c *xmlCutter) cut() error {
	for in := c.in; in.has(0); {
		if in.data[0] != '<' {
			length := bytes.IndexByte(in.data, '<')
			if length < 0 {
				length = len(in.data)
			}
			if text := in.take(length); !c.started && !isBlank(text) {
				return errors.New("the file is not XML: it has text before its first element")
			}
			continue
		}
		m := c.markup(0)
		isMessage := c.element == "" || string(m.name) == c.element
		switch opens := m.kind == startTag || m.kind == emptyTag; {
		case opens && isMessage:
			c.started, c.found = true, true
			c.emitMessage(m)
			return nil
		case m.kind == unfinished, m.kind == endTag && isMessage && !c.skipped:
			c.started, c.found = true, true
			c.emit(m.end)
			return nil
		case m.kind == otherMarkup && !c.started:
			if err := c.readDeclaration(in.data[:m.end]); err != nil {
				return err
			}
		case m.kind != otherMarkup:
			c.follow(m)
		}
		in.take(m.end)
	}
	return c.end()
}

func (c *xmlCutter) end() error {
	switch {
	case !c.found && c.other != "":
		return fmt.Errorf("the file has no element <%s>, and its first is <%s>; correct the format's message", c.element, c.other)
	case len(c.scopes) > 0:
		c.emit(0)
		c.message.Flaw = fmt.Errorf("the file ends before </%s>, so it may be cut short", c.scopes[0].name)
		c.scopes = nil
		return nil
	}
	return io.EOF
}

func (c *xmlCutter) readDeclaration(text []byte) error {
	if c.charset != "" || c.feed.Options.Encoding != nil {
		return nil
	}
	set, err := declaredEncoding(text)
	if err != nil {
		return err
	}
	if isOwnEncoding(set) {
		c.context.Encoding = set.String()
		c.contextChanged()
	}
	return nil
}

// follow keeps track of the elements around the messages.
func (c *xmlCutter) follow(m markup) {
	if c.started && c.other == "" && m.kind != endTag {
		c.other = string(m.name)
	}
	c.started = true
	tag := c.in.data[:m.end]
	var top *xmlScope
	if len(c.scopes) > 0 {
		top = &c.scopes[len(c.scopes)-1]
	}
	switch {
	case m.kind == startTag && !c.skipped && (top == nil || bytes.Contains(tag, []byte("xmlns")) && len(c.scopes) < maxDepth):
		c.scopes = append(c.scopes, xmlScope{name: string(m.name), open: 1, namespaces: c.context.Namespaces})
		c.context.Namespaces = withNamespaces(c.context.Namespaces, tag)
		c.contextChanged()
	case m.kind == endTag && string(m.name) == c.element:
		c.skipped = false
	case top == nil || top.name != string(m.name):
	case m.kind == startTag:
		top.open++
	case m.kind == endTag:
		if top.open--; top.open == 0 {
			c.scopes, c.context.Namespaces = c.scopes[:len(c.scopes)-1], top.namespaces
			c.contextChanged()
		}
	}
}

func withNamespaces(outer map[string]string, tag []byte) map[string]string {
	namespaces := map[string]string{}
	maps.Copy(namespaces, outer)
	token, _ := newXMLDecoder(bytes.ToValidUTF8(tag, nil)).RawToken() // a broken tag declares nothing
	start, _ := token.(xml.StartElement)
	for _, a := range start.Attr {
		if a.Name.Space == "xmlns" {
			namespaces[a.Name.Local] = a.Value
		} else if a.Name.Local == "xmlns" {
			namespaces[""] = a.Value
		}
	}
	return namespaces
}

// emitMessage ends a message that has no end tag where the next one starts.
func (c *xmlCutter) emitMessage(first markup) {
	in, name := c.in, string(first.name)
	at, open, second := first.end, 0, 0
	if c.skipped = false; first.kind == startTag {
		open = 1
	}
	for open > 0 && open <= maxDepth && in.has(at) {
		length := bytes.IndexByte(in.data[at:], '<')
		if length < 0 {
			at = len(in.data)
			continue
		}
		m := c.markup(at + length)
		switch {
		case string(m.name) != name:
		case m.kind == endTag:
			open--
		case m.kind == startTag:
			if open++; second == 0 {
				second = at + length
			}
		}
		at = m.end
	}
	switch {
	case open > 0 && second > 0:
		at = second
	case open > 0 && in.full():
		c.element, c.skipped = name, true
	}
	c.emit(at)
}

// markup reads what starts with the < at i.
func (c *xmlCutter) markup(i int) markup {
	in := c.in
	for _, ends := range [...][2]string{{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}} {
		if in.hasText(i, ends[0]) {
			for i += len(ends[0]); in.has(i); i++ {
				if in.hasText(i, ends[1]) {
					return markup{end: i + len(ends[1])}
				}
			}
			return markup{kind: unfinished, end: i}
		}
	}
	declaration := in.hasText(i, "<!")
	var inQuotes byte
	for end := i + 1; in.has(end); end++ {
		switch b := in.data[end]; {
		case b == '<' && (inQuotes == 0 || !declaration):
			return markup{end: end}
		case inQuotes != 0:
			if b == inQuotes {
				inQuotes = 0
			}
		case b == '"' || b == '\'':
			inQuotes = b
		case b == '[' && declaration:
			return c.internalSubset(end)
		case b == '>' && declaration:
			return markup{end: end + 1}
		case b == '>':
			return parseTag(in.data[i+1:end], end+1)
		}
	}
	return markup{kind: unfinished, end: len(in.data)}
}

// internalSubset passes over the declarations of a DOCTYPE.
func (c *xmlCutter) internalSubset(i int) markup {
	for bracket := false; c.in.has(i); i++ {
		b := c.in.data[i]
		if b == '>' && bracket {
			return markup{end: i + 1}
		}
		bracket = b == ']' || bracket && isSpace(b)
	}
	return markup{kind: unfinished, end: i}
}

func parseTag(inside []byte, end int) markup {
	m := markup{kind: startTag, name: inside, end: end}
	if name, ok := bytes.CutPrefix(inside, []byte("/")); ok {
		m.kind, m.name = endTag, name
	} else if name, ok := bytes.CutSuffix(inside, []byte("/")); ok {
		m.kind, m.name = emptyTag, name
	}
	if space := bytes.IndexAny(m.name, " \t\r\n"); space >= 0 {
		m.name = m.name[:space]
	}
	m.name = m.name[bytes.IndexByte(m.name, ':')+1:]
	return m
}
