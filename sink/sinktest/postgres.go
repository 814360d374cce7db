package sinktest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const postgresVariable = "BUCKETGATE_TEST_POSTGRES_URL"

// PostgresURL returns the URL of an empty database, which is dropped when the test ends.
// Without a server it skips the test, except in CI, where a skip would hide a broken set-up.
func PostgresURL(t testing.TB) string {
	t.Helper()
	return EncodedPostgresURL(t, "UTF8")
}

// EncodedPostgresURL is PostgresURL for a database of any encoding.
func EncodedPostgresURL(t testing.TB, encoding string) string {
	t.Helper()
	server := os.Getenv(postgresVariable)
	if server == "" {
		const advice = "no PostgreSQL server: run scripts/test, which starts one, or set " + postgresVariable
		if os.Getenv("CI") == "true" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	address, err := url.Parse(server)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		t.Fatalf("%s must look like postgres://user@host:5432/postgres", postgresVariable)
	}

	name := "bucketgate_test_" + strings.ToLower(rand.Text())
	create := "CREATE DATABASE " + name + " TEMPLATE template0 ENCODING '" + encoding + "'"
	if encoding != "UTF8" {
		create += " LOCALE 'C'" // the only locale that suits every encoding
	}
	if err := execOnce(server, create); err != nil {
		t.Fatalf("create a database on %s: %v", postgresVariable, err)
	}
	t.Cleanup(func() {
		// FORCE, because a killed gateway's connections can outlive it for a moment.
		if err := execOnce(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	address.Path = "/" + name
	return address.String()
}

// PostgresUser creates a user without rights, which is dropped when the test ends. It returns the name, and the
// database's URL with that login.
func PostgresUser(t testing.TB, database string) (name, userURL string) {
	t.Helper()
	name, password := "gateway_"+strings.ToLower(rand.Text()), rand.Text()
	if err := execOnce(database, "CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := execOnce(database, "DROP OWNED BY "+name+" CASCADE; DROP ROLE "+name); err != nil {
			t.Error(err)
		}
	})
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	address.User = url.UserPassword(name, password)
	return name, address.String()
}

// execOnce has its own context because a test's is already cancelled during cleanup.
func execOnce(server, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
