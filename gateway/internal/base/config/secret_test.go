package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestSecretsNeverPrint(t *testing.T) {
	s := mustLoad(t, "DATABASE_URL=postgres://u:hush@h/d", "NATS_TOKEN=hush")
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&out, verb, s)
		fmt.Fprintf(&out, verb, struct{ unexported Settings }{*s})
	}
	if err := json.NewEncoder(&out).Encode(s); err != nil {
		t.Fatal(err)
	}
	s.Logger(&out).Info("settings", zap.Any("all", s), zap.Any("token", s.NATS.Token), zap.Any("url", s.DatabaseURL))
	if strings.Contains(out.String(), "hush") {
		t.Errorf("a secret shows in:\n%s", &out)
	}
}

func TestURLsPrintWithoutTheirSecrets(t *testing.T) {
	for address, want := range map[string]string{
		"":                                     "",
		"sqlite:my data/warehouse.db":          "sqlite:my data/warehouse.db",
		"postgres://gate:hush@db:5432/dw":      "postgres://gate:***@db:5432/dw",
		"postgres://gate:h/u#s@h@[::1]/dw":     "postgres://gate:***@[::1]/dw",
		"postgres://db/dw?password=hush":       "postgres://db/dw",
		"postgres://db/dw?password=h@ush":      "postgres://***",
		"db2://db:50000/dw;PWD=hush":           "db2://db:50000/dw",
		"host=db password=hush":                "***",
		"nats://hush@a:4222":                   "nats://***@a:4222",
		"nats://hush@a:4222,nats://hush@b:422": "nats://***@b:422",
		"nats://a:4222,nats://b:4222":          "nats://a:4222,nats://b:4222",
		"gate:hush@a:4222":                     "gate:***@a:4222",
	} {
		equal(t, address, newURL(address).String(), want)
	}
}
