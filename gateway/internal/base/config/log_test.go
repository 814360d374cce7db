package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
)

const forgery = "a\nERROR forged\r\x1b[2J\u009b\u2028\u202e"

func TestLogIsJSONOffATerminal(t *testing.T) {
	var out bytes.Buffer
	log := mustLoad(t, "LOG_LEVEL=warn").Logger(&out)
	log.Info("below the level")
	log.Error(forgery, zap.Duration("took", 1500*time.Millisecond))

	var entry map[string]string
	if err := json.Unmarshal(out.Bytes(), &entry); err != nil {
		t.Fatalf("%v in %s", err, &out)
	}
	equal(t, "message", entry["msg"], forgery)
	equal(t, "duration", entry["took"], "1.5s")
	equal(t, "keys (time, level, msg, took)", len(entry), 4)
	if _, err := time.Parse(time.RFC3339, entry["time"]); err != nil {
		t.Error(err)
	}
}

func TestTextCannotForgeALine(t *testing.T) {
	for _, format := range []string{"text", "console", "json"} {
		var out bytes.Buffer
		mustLoad(t, "LOG_FORMAT="+format).Logger(&out).Named(forgery).Error(forgery, zap.Error(errors.New(forgery)))
		line := strings.TrimSuffix(out.String(), "\n")
		if strings.ContainsAny(line, "\n\r\x1b\u009b\u2028\u202e") || !strings.Contains(line, "forged") {
			t.Errorf("%s: %q", format, line)
		}
		equal(t, format+" is JSON", json.Valid(out.Bytes()), format == "json")
	}
}
