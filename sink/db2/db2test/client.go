package db2test

import (
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	maxBinaryBytes  = 255
	maxVarcharBytes = 32_672
	// maxNameBytes is the length of the control tables' columns for names.
	maxNameBytes = 64
)

// Client describes the machine that IBM's client runs on, and faults that the client may have.
type Client struct {
	// Send changes each argument, and Receive each value of a result. Either may be nil.
	Send, Receive func(driver.Value) driver.Value
	// Zone is the local time zone, in which the driver returns dates. The default is time.Local.
	Zone *time.Location
	// CertificateHost is the name in the server's certificate. The default matches every host.
	CertificateHost string
}

// clients maps a database's name to its Client.
var clients sync.Map

// SetClient applies to the connections that this process opens from now on.
func (s *Server) SetClient(c Client) { clients.Store(s.name(), c) }

func clientOf(database string) Client {
	stored, _ := clients.Load(database)
	c, _ := stored.(Client)
	return c
}

// checkCertificate behaves as the 11.5 client does, which checks the host's name only on request.
func (c Client) checkCertificate(keys map[string]string) error {
	checked := keys["Security"] == "SSL" && keys["SSLClientHostnameValidation"] == "Basic"
	if checked && c.CertificateHost != "" && c.CertificateHost != keys["HOSTNAME"] {
		return fail("SQL20576N", "The host name does not match the certificate.")
	}
	return nil
}

func alter(values []driver.Value, change func(driver.Value) driver.Value) {
	for i := 0; change != nil && i < len(values); i++ {
		values[i] = change(values[i])
	}
}

// checkLengths fails if an argument is longer than the type that it is bound as.
func (c *conn) checkLengths(s statement, values []driver.Value) error {
	for i, at := range s.markers[:min(len(s.markers), len(values))] {
		// The driver declares bytes as fixed-length binary, whatever the column's type.
		if bytes, ok := values[i].([]byte); ok && len(bytes) > maxBinaryBytes {
			return fail("CLI0109E", "String data right truncation.")
		}
		text, _ := values[i].(string)
		if len(text) > maxNameBytes && len(text) > c.markerBytes(s, at) {
			return fail("SQL0302N", "The value of a host variable is too large for its corresponding use.")
		}
	}
	return nil
}

// markerBytes returns the longest text that a marker takes. It knows the types of casts, and of a query's comparisons.
func (c *conn) markerBytes(s statement, at int) int {
	const unlimited = 1 << 31
	if after := s.tokens[at+1:]; len(after) > 3 && after[0] == "AS" && after[1] == "VARCHAR" {
		size, _ := strconv.Atoi(after[3])
		return min(size, maxVarcharBytes)
	}
	if s.tokens[0] != "SELECT" || s.tokens[at-1] != "=" {
		return unlimited
	}
	parts := partSyntax.FindAllString(s.tokens[at-2], -1)
	if len(parts) == 0 {
		return unlimited
	}
	result, err := c.send("SELECT max(bytes) FROM standin.widths WHERE col = "+literal(unquote(parts[len(parts)-1])), nil)
	if err != nil || result.Rows[0][0] == nil {
		return unlimited
	}
	size, _ := strconv.Atoi(string(result.Rows[0][0]))
	return size
}

var paddedCast = regexp.MustCompile(`AS BLOB \( (\d+) \) \) AS BG_PADDED`)

// fitLongColumn truncates the values of a query's LOB column to the size that the query declares. The real driver
// allocates that size for each query, so a size far above what the values need counts as a broken rule.
func (c *conn) fitLongColumn(s statement, result *pgconn.Result) error {
	column := slices.IndexFunc(result.FieldDescriptions, func(f pgconn.FieldDescription) bool {
		return strings.EqualFold(f.Name, "BG_PADDED")
	})
	if column < 0 || !c.strict {
		return nil
	}
	declared, longest := 32<<20, 0
	if m := paddedCast.FindStringSubmatch(s.text); m != nil {
		declared, _ = strconv.Atoi(m[1])
	}
	for _, row := range result.Rows {
		row[column] = row[column][:min(len(row[column]), len(`\x`)+2*declared)]
		longest = max(longest, len(row[column])/2)
	}
	if declared > max(1<<20, 8*longest) {
		return c.violate(fmt.Sprintf("the driver allocates %d bytes for values of %d: %.200s", declared, longest, s.text))
	}
	return nil
}
