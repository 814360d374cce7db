package postgres_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestTheGrantsSuffice(t *testing.T) {
	sinktest.RunGranted(t, sinktest.Harness{Database: postgres.Database, URL: sinktest.PostgresURL}, func(address string) (string, string) {
		role, password := "gateway_"+strings.ToLower(rand.Text()), rand.Text()
		run := func(script string) {
			ctx := context.Background() // the test's own is cancelled during cleanup
			conn, err := pgx.Connect(ctx, address)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(ctx)
			if _, err := conn.Exec(ctx, script); err != nil {
				t.Fatal(err)
			}
		}
		run("CREATE ROLE " + role + " LOGIN PASSWORD '" + password + "'")
		t.Cleanup(func() { run("DROP OWNED BY " + role + "; DROP ROLE " + role) })
		restricted, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		restricted.User = url.UserPassword(role, password)
		return role, restricted.String()
	})
}
