package source

import (
	"io"
	"reflect"
	"testing"
	"time"
)

// A field that the envelope forgets would be lost to every replay.
func TestEnvelopeKeepsEveryField(t *testing.T) {
	sent := Message{
		Payload: []byte("a"), Body: []byte("b"), Charset: "IBM500", Flaw: io.EOF, Subject: "s", Headers: map[string][]string{"h": {"v"}},
		ArrivedAt: time.Unix(1, 2).UTC(), Operation: "delete", ChangeNo: 300, Context: []byte("c"),
	}
	got, err := FromEnvelope(sent.Payload, sent.Envelope())
	if err != nil || !reflect.DeepEqual(*got, sent) {
		t.Fatalf("got %+v (%v), want %+v", got, err, sent)
	}
	for field, value := range reflect.ValueOf(sent).Fields() {
		if value.IsZero() && field.Name != "Receipt" && field.Name != "Origin" {
			t.Errorf("the envelope, and this test, must carry %s", field.Name)
		}
	}
}
