package config

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestTheLogQuotesNoValues(t *testing.T) {
	var out strings.Builder
	log := (&Settings{}).Logger(&out).With(zap.String("file", "4111111111111111.csv"))
	log.Warn("5555 5555 5555 4444", zap.String("first_reason", `column "n": "Ann" is not a number`),
		zap.Error(errors.New("378282246310005")))
	const want = `"msg":"**** **** **** 4444","file":"************1111.csv",` +
		`"first_reason":"column \"n\": … is not a number","error":"***********0005"}`
	if !strings.Contains(out.String(), want) {
		t.Errorf("the log has %s, want %s", out.String(), want)
	}
}
