package schema

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// sources reads the keys of each kind of source.
var sources = map[string]func(p *parser, n *node){
	"nats":  (*parser).natsSource,
	"mq":    (*parser).mqSource,
	"files": (*parser).filesSource,
	"table": (*parser).tableSource,
}

var (
	variable    = regexp.MustCompile(`\$\{[^}]*\}?`)
	natsStream  = regexp.MustCompile(`^[^\s\pC.*>/\\]{1,255}$`)
	natsSubject = regexp.MustCompile(`^(([^\s\pC.*>]+|\*)\.)*([^\s\pC.*>]+|\*|>)$`)
	mqQueue     = regexp.MustCompile(`^[A-Za-z0-9._/%]{1,48}$`)
	filePattern = regexp.MustCompile(`^\PC*[^\pC/]$`)
	anyText     = regexp.MustCompile(``) // a problem would quote the URL, so its form is left to the database
	tableName   = regexp.MustCompile(`^[^\pC.]+(\.[^\pC.]+)?$`)
)

const (
	natsStreamRemedy = `use no spaces and none of . * > / \`
	mqQueueRemedy    = "use up to 48 letters, digits and . _ / %"
)

func (p *parser) source(n *node) {
	kinds := namesOf(sources)
	if !p.mapping(n, kinds...) {
		return
	}
	if len(n.children) != 1 {
		p.report(n.line, "a feed has exactly one source", "give one of: "+strings.Join(kinds, ", "))
	}
	for _, entry := range n.children {
		if read, ok := sources[entry.key]; ok {
			read(p, entry)
		}
	}
}

func (p *parser) natsSource(n *node) {
	if p.mapping(n, "stream", "subject") {
		p.feed.Source.NATS = &NATSSource{
			Stream:  p.expanded(p.need(n, "stream", "SALES"), natsStream, natsStreamRemedy),
			Subject: p.expanded(p.need(n, "subject", "sales"), natsSubject, "use words joined by dots, without spaces; * is any word, and a last > is the rest"),
		}
	}
}

func (p *parser) mqSource(n *node) {
	if p.mapping(n, "queue") {
		p.feed.Source.MQ = &MQSource{
			Queue: p.expanded(p.need(n, "queue", "DEV.QUEUE.1"), mqQueue, mqQueueRemedy),
		}
	}
}

func (p *parser) filesSource(n *node) {
	if !p.mapping(n, "path", "follow") {
		return
	}
	path := p.need(n, "path", "incoming/*.csv")
	files := &FilesSource{
		Path:   p.expanded(path, filePattern, "name files, not their folder: incoming/*.csv, say"),
		Follow: p.flag(n.get("follow")),
	}
	switch _, err := filepath.Match(files.Path, ""); {
	case err != nil:
		p.report(path.line, fmt.Sprintf("%q is not a valid pattern", path.text), "close each [ with a ]")
	case strings.Contains(files.Path, "**"):
		p.report(path.line, "** does not reach into folders of any depth", "write one * for each level, such as incoming/*/*.csv")
	}
	p.feed.Source.Files = files
}

func (p *parser) tableSource(n *node) {
	if !p.mapping(n, "url", "name", "key") {
		return
	}
	table := &TableSource{
		URL:  SecretURL(p.expanded(p.need(n, "url", `"${ORDERS_DATABASE_URL}"`), anyText, "")),
		Name: p.expanded(p.need(n, "name", "orders"), tableName, "write the table's name, or schema.table"),
		Key:  p.texts(n.get("key")),
	}
	if owner, name, qualified := strings.Cut(table.Name, "."); qualified {
		table.Schema, table.Name = owner, name
	}
	if f := p.feed; f.Format != JSON && f.Format != "" || f.Options.Encoding != nil {
		p.report(f.document.get("format").line, "a table's changes need no format", "remove it")
	}
	p.feed.Source.Table = table
}

// expanded reads a source's key, with ${NAME} taken from the environment.
// A problem shows the text as written, since the environment holds secrets.
func (p *parser) expanded(n *node, valid *regexp.Regexp, remedy string) string {
	text, ok := p.text(n)
	value := variable.ReplaceAllStringFunc(text, func(reference string) string {
		name, closed := strings.CutSuffix(reference[len("${"):], "}")
		value, err := environment(name)
		switch {
		case !closed:
			p.report(n.line, fmt.Sprintf("%q has no closing }", reference), "write ${NAME}, and "+putInQuotes)
		case err != nil:
			p.report(n.line, fmt.Sprintf("%s_FILE: %v", name, err), "name a file that holds the value")
		case value == "":
			p.report(n.line, fmt.Sprintf("the environment variable %q is not set", name), "set it, or write the value here")
		default:
			return value
		}
		ok = false
		return ""
	})
	if ok && !valid.MatchString(value) {
		p.report(n.line, fmt.Sprintf("%q is not a valid %s", text, n.key), remedy)
	}
	return value
}

// environment reads a variable, or else the file that the same name plus _FILE names.
func environment(name string) (string, error) {
	file := os.Getenv(name + "_FILE")
	if value := os.Getenv(name); value != "" || file == "" {
		return value, nil
	}
	text, err := os.ReadFile(file)
	return strings.TrimRight(string(text), "\r\n"), withoutPath(err) // which may be the secret itself by mistake
}
