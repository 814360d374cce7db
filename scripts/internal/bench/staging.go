package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

const (
	stagedBuckets = 10 // the number of buckets kept in staging before the oldest is cleaned
	stagingSlices = 15 // points in a chart
)

// A staging is a way to keep buckets in PostgreSQL, as plain SQL in which # stands for a bucket's id.
// All three get the same rows from the same loop, with no queue, so that only the design differs.
type staging struct {
	create                 string
	before, copyIn, commit string
	read, clean            string
}

const (
	createStaging = "CREATE TABLE stage (bucket_id bigint NOT NULL, " + salesColumns + ")"
	readBucket    = "INSERT INTO summary SELECT count(*), sum(qty), sum(price) FROM "
)

var (
	partitioned = staging{
		create: createStaging + " PARTITION BY LIST (bucket_id)",
		before: "BEGIN; CREATE TABLE stage_# (LIKE stage, CHECK (bucket_id = #))",
		copyIn: "COPY stage_# FROM STDIN (FORMAT binary, FREEZE)",
		commit: "ALTER TABLE stage ATTACH PARTITION stage_# FOR VALUES IN (#); COMMIT",
		read:   readBucket + "stage_#",
		clean:  "DROP TABLE stage_#",
	}
	unindexed = oneTable(createStaging)
	indexed   = oneTable(createStaging + "; CREATE INDEX ON stage (bucket_id)")
)

func oneTable(create string) staging {
	return staging{
		create: create,
		before: "BEGIN",
		copyIn: "COPY stage FROM STDIN (FORMAT binary)",
		commit: "COMMIT",
		read:   readBucket + "stage WHERE bucket_id = #",
		clean:  "DELETE FROM stage WHERE bucket_id = #",
	}
}

// age loads, reads and cleans one bucket after another for the soak time, and records the rate and disk usage over
// time.
func (st staging) age(ctx context.Context, r *rig) (sample, error) {
	loop, err := newStagingLoop(ctx, r, st)
	if err != nil {
		return sample{}, err
	}
	defer loop.conn.Close(ctx)
	syscall.Sync()
	var rates, disks []point
	start := time.Now()
	for time.Since(start) < r.soak {
		sliceStart, first := time.Now(), loop.bucket
		for time.Since(sliceStart) < r.soak/stagingSlices {
			if err := loop.next(ctx); err != nil {
				return sample{}, err
			}
		}
		now := time.Since(start).Seconds()
		rates = append(rates, point{now, float64((loop.bucket-first)*bucketSize) / time.Since(sliceStart).Seconds()})
		var size float64
		if err := loop.conn.QueryRow(ctx, stagingBytes).Scan(&size); err != nil {
			return sample{}, err
		}
		disks = append(disks, point{now, size / megabyte})
	}
	s := sample{
		Figures: map[figure]float64{
			rowRate:  float64(loop.bucket*bucketSize) / time.Since(start).Seconds(),
			lastRate: rates[len(rates)-1].Y,
			lastDisk: disks[len(disks)-1].Y,
		},
		Series: map[figure][]point{rowRate: rates, disk: disks},
	}
	if len(loop.cleanTimes) > 0 {
		s.Figures[cleanTime] = median(loop.cleanTimes)
	}
	return s, loop.check(ctx, r)
}

const stagingBytes = `SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class WHERE relname LIKE 'stage%' AND relkind = 'r'`

type stagingLoop struct {
	staging
	conn       *pgx.Conn
	rows       *copyData
	bucket     int
	cleanTimes []float64 // milliseconds
}

func newStagingLoop(ctx context.Context, r *rig, st staging) (*stagingLoop, error) {
	// With its default interval of a minute, autovacuum would not run in a short soak, which would be unfair to DELETE.
	for _, statement := range []string{
		"ALTER SYSTEM SET autovacuum_naptime = '2s'", "SELECT pg_reload_conf()",
		st.create, "CREATE TABLE summary (sales bigint, qty bigint, price numeric)",
	} {
		if _, err := r.db.ExecContext(ctx, statement); err != nil {
			return nil, err
		}
	}
	rows, err := newCopyData()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, r.postgres.URL())
	return &stagingLoop{staging: st, conn: conn, rows: rows}, err
}

func withID(statement string, bucket int) string {
	return strings.ReplaceAll(statement, "#", strconv.Itoa(bucket))
}

func (l *stagingLoop) next(ctx context.Context) error {
	l.bucket++
	if _, err := l.conn.Exec(ctx, withID(l.before, l.bucket)); err != nil {
		return err
	}
	if _, err := l.conn.PgConn().CopyFrom(ctx, l.rows.forBucket(l.bucket), withID(l.copyIn, l.bucket)); err != nil {
		return err
	}
	for _, statement := range []string{l.commit, l.read} {
		if _, err := l.conn.Exec(ctx, withID(statement, l.bucket)); err != nil {
			return err
		}
	}
	if l.bucket <= stagedBuckets {
		return nil
	}
	start := time.Now()
	_, err := l.conn.Exec(ctx, withID(l.clean, l.bucket-stagedBuckets))
	l.cleanTimes = append(l.cleanTimes, time.Since(start).Seconds()*1000)
	return err
}

func (l *stagingLoop) check(ctx context.Context, r *rig) error {
	var read, staged totals
	for i := range l.bucket {
		read.add(l.rows.sum)
		if i < stagedBuckets {
			staged.add(l.rows.sum)
		}
	}
	if err := salesIn("stage").check(ctx, r.db, staged); err != nil {
		return err
	}
	return tally{table: "summary", rows: "sum(sales)", units: "sum(qty)", money: "sum(price)"}.check(ctx, r.db, read)
}

// copyData is one bucket of sales in COPY's binary format, encoded once so that the client costs next to nothing.
type copyData struct {
	data []byte
	ids  []int // the offset in data of each row's bucket id
	sum  totals
}

func newCopyData() (*copyData, error) {
	oids := []uint32{
		pgtype.Int8OID, pgtype.Int8OID, pgtype.TextOID, pgtype.Int4OID, pgtype.TimestamptzOID,
		pgtype.TextOID, pgtype.Int4OID, pgtype.NumericOID, pgtype.TextOID,
	}
	const flagsAndExtensionBytes, lengthBytes = 8, 4
	c := &copyData{data: append([]byte("PGCOPY\n\xff\r\n\x00"), make([]byte, flagsAndExtensionBytes)...)}
	types := pgtype.NewMap()
	for i := range bucketSize {
		s := pos.SaleAt(i)
		_, sum := saleAt(i)
		c.sum.add(sum)
		c.data = binary.BigEndian.AppendUint16(c.data, uint16(len(oids)))
		c.ids = append(c.ids, len(c.data)+lengthBytes)
		price := pgtype.Numeric{Int: big.NewInt(int64(s.Cents)), Exp: -2, Valid: true}
		for column, value := range []any{0, s.ID, s.Terminal, s.Store, s.At, s.Product, s.Quantity, price, s.Customer} {
			field, err := types.Encode(oids[column], pgtype.BinaryFormatCode, value, nil)
			if err != nil {
				return nil, fmt.Errorf("encode column %d: %w", column, err)
			}
			c.data = append(binary.BigEndian.AppendUint32(c.data, uint32(len(field))), field...)
		}
	}
	c.data = append(c.data, 0xff, 0xff)
	return c, nil
}

func (c *copyData) forBucket(id int) *bytes.Reader {
	for _, offset := range c.ids {
		binary.BigEndian.PutUint64(c.data[offset:], uint64(id))
	}
	return bytes.NewReader(c.data)
}
