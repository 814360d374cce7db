package db2test

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

const timestampLayout = "2006-01-02 15:04:05.999999"

// encode refuses the values that IBM's driver or Db2 would change or misread.
func encode(values []driver.Value) ([][]byte, error) {
	args := make([][]byte, len(values))
	for i, value := range values {
		ok := true
		switch v := value.(type) {
		case nil:
		case int64:
			args[i] = strconv.AppendInt(nil, v, 10)
		case bool:
			args[i] = []byte("0")
			if v {
				args[i] = []byte("1")
			}
		case float64:
			args[i], ok = strconv.AppendFloat(nil, v, 'g', -1, 64), !math.IsNaN(v) && !math.IsInf(v, 0)
		case string:
			args[i], ok = append([]byte{}, v...), utf8.ValidString(v)
		case []byte:
			args[i] = hex.AppendEncode([]byte(`\x`), v)
		case time.Time:
			args[i] = v.AppendFormat(nil, timestampLayout)
			ok = v.Location() == time.UTC && v.Nanosecond()%1000 == 0 && v.Year() >= 1 && v.Year() <= 9999
		default:
			ok = false
		}
		if !ok {
			return nil, fmt.Errorf("argument %d cannot be bound: %#v", i+1, value)
		}
	}
	return args, nil
}

type rows struct {
	result *pgconn.Result
	client Client
}

func (r *rows) Close() error { return nil }

func (r *rows) Columns() []string {
	names := make([]string, len(r.result.FieldDescriptions))
	for i, field := range r.result.FieldDescriptions {
		names[i] = swapCase(field.Name)
	}
	return names
}

// ColumnTypeDatabaseTypeName names the types that cannot be told from their values.
func (r *rows) ColumnTypeDatabaseTypeName(column int) string {
	names := map[uint32]string{pgtype.NumericOID: "DECIMAL", pgtype.DateOID: "DATE"}
	return names[r.result.FieldDescriptions[column].DataTypeOID]
}

func (r *rows) Next(dest []driver.Value) (err error) {
	if len(r.result.Rows) == 0 {
		return io.EOF
	}
	row := r.result.Rows[0]
	r.result.Rows = r.result.Rows[1:]
	for i := range dest {
		dest[i], err = decode(r.result.FieldDescriptions[i].DataTypeOID, row[i], cmp.Or(r.client.Zone, time.Local))
		if err != nil {
			return err
		}
	}
	alter(dest, r.client.Receive)
	return nil
}

// decode gives a value the Go type that IBM's driver does.
func decode(oid uint32, text []byte, local *time.Location) (_ driver.Value, err error) {
	if text == nil {
		return nil, nil
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID:
		n, err := strconv.ParseInt(string(text), 10, 32)
		return int32(n), err
	case pgtype.Int8OID:
		return strconv.ParseInt(string(text), 10, 64)
	case pgtype.Float8OID:
		return strconv.ParseFloat(string(text), 64)
	case pgtype.TimestampOID:
		return time.Parse(timestampLayout, string(text))
	case pgtype.DateOID:
		return time.ParseInLocation(time.DateOnly, string(text), local)
	case pgtype.ByteaOID:
		text, err = hex.AppendDecode([]byte{}, text[len(`\x`):])
	}
	if int16(len(text)) == -1 { // how the driver tests a length for NULL
		return nil, err
	}
	return text, err
}
