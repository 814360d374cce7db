package ibmmq_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

func TestErrorsNameTheSetting(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*mq.Target)
		queue   string
		fault   mqsim.Fault
		text    string
		isRetry bool
	}{
		"no such queue":   {queue: "dev.queue.1", text: "mq.queue"},
		"long queue":      {queue: strings.Repeat("Q", 49), text: "49 bytes long"},
		"long channel":    {change: func(t *mq.Target) { t.Channel += "123456" }, text: "MQ_CHANNEL is 21 bytes"},
		"nothing set":     {change: func(t *mq.Target) { *t = mq.Target{} }, text: "MQ_CONNECTION_NAME"},
		"table and host":  {change: func(t *mq.Target) { t.ChannelTable = "ftp://u:passw0rd@h/t" }, text: "MQ_CCDT_URL"},
		"two managers":    {change: func(t *mq.Target) { t.QueueManager = "QM1,QM2" }, text: "an entry for each"},
		"no user":         {change: func(t *mq.Target) { t.User = "" }, text: "needs BUCKETGATE_MQ_USER"},
		"keys but no TLS": {change: func(t *mq.Target) { t.KeyRepository = "key" }, text: "MQ_TLS_CIPHER"},
		"password":        {change: func(t *mq.Target) { t.Password += "!" }, text: "MQ_PASSWORD"},
		"manager":         {change: func(t *mq.Target) { t.QueueManager = "qm1" }, text: "MQ_QUEUE_MANAGER"},
		"channel":         {change: func(t *mq.Target) { t.Channel = "X" }, text: "no such channel"},
		"right":           {fault: mqsim.Always(mqsim.Open, mqi.NotAuthorized), text: "GET right"},
		"key repository":  {fault: mqsim.Always(mqsim.Connect, mqi.KeyRepositoryError), text: "MQ_TLS_KEY_REPOSITORY"},
		"host":            {change: func(t *mq.Target) { t.ConnectionName = "x" }, text: "MQ_CONNECTION_NAME", isRetry: true},
		"down":            {fault: mqsim.Always(mqsim.Connect, mqi.ManagerUnavailable), text: "not running", isRetry: true},
		"shared handle":   {fault: mqsim.Always(mqsim.Connect, mqi.AlreadyConnected), text: "2002", isRetry: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mqsim.Config{}, 0)
			r.Inject(c.fault)
			options := ibmmq.Options{Target: mqsim.Target}
			if c.change != nil {
				c.change(&options.Target)
			}
			if c.queue == "" {
				c.queue = queue
			}
			s := r.newSource(options, c.queue)
			_, err := s.Open(t.Context(), source.Needs{})
			wantError(t, err, c.text, !c.isRetry)
			_, err = s.Check(t.Context(), source.Needs{})
			wantError(t, err, c.text, !c.isRetry)
		})
	}
}

func TestTheTLSWarningComesWithAConnection(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 0)
	r.Inject(mqsim.Always(mqsim.Connect, mqi.TLSAlreadyInitialized))
	r.fill(3)
	equal(t, "messages", len(r.receive(r.open(), 3).messages), 3)
}

func TestOpenDoesNotWaitForADialThatHangs(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 0)
	ctx, cancel := context.WithCancel(t.Context())
	r.Inject(func(mqsim.Step) mq.Reason {
		cancel()
		<-t.Context().Done()
		return mqi.HostUnavailable
	})
	if _, err := r.source.Open(ctx, source.Needs{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want the context's", err)
	}
}

func TestCheckWarns(t *testing.T) {
	for name, c := range map[string]struct {
		config mqsim.Config
		fault  mqsim.Fault
		want   []string
	}{
		"all is well": {config: mqsim.Config{MaxDepth: 1e6}},
		"limits":      {config: mqsim.Config{MaxUncommitted: 500, NotPersistent: true}, want: []string{"close at 4000", "MAXDEPTH", "DEFPSIST"}},
		"no BROWSE":   {config: mqsim.Config{MaxDepth: 1e6, NoBrowse: true}, want: []string{"BROWSE right"}},
		"no INQ":      {fault: mqsim.Always(mqsim.Inquire, mqi.NotAuthorized), want: []string{"MAXUMSGS cannot be read", "lag is unknown"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.config, 0)
			r.Inject(c.fault)
			got, err := r.source.Check(t.Context(), source.Needs{BucketSize: 20_000, Buckets: 3})
			must(t, err)
			if len(got) != len(c.want) {
				t.Fatalf("warnings = %q, want %q", got, c.want)
			}
			for i, want := range c.want {
				wantError(t, errors.New(got[i]), want, false)
			}
		})
	}
}

func TestBacklog(t *testing.T) {
	r := newRig(t, mqsim.Config{Aliases: map[string]string{"ALIAS": queue}}, 0)
	want := func(s source.Source, want source.Backlog) {
		t.Helper()
		got, err := s.Backlog(t.Context())
		must(t, err)
		equal(t, "backlog", got, want)
	}
	r.fill(10)
	s := r.open()
	r.receive(s, 3)
	want(r.source, source.Backlog{Waiting: 7, Unacknowledged: 3})
	must(t, r.ack(s.Cut()))
	r.receive(s, 2)
	must(t, s.Close())
	want(r.source, source.Backlog{Waiting: 7})

	r.Restart()
	_, err := r.source.Backlog(t.Context())
	wantError(t, err, "connection broke", false)
	want(r.source, source.Backlog{Waiting: 7})
	want(r.newSource(ibmmq.Options{Target: mqsim.Target}, "ALIAS"), source.Backlog{Unknown: true})
}

func (r *rig) publisher() source.Publisher {
	r.t.Helper()
	p, err := r.source.Publisher(r.t.Context())
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, p.Close()) })
	return p
}

func TestPublisherKeepsWithinTheLimits(t *testing.T) {
	r := newRig(t, mqsim.Config{MaxUncommitted: 7, MaxDepth: 30}, 0)
	p := r.publisher()
	for range 30 {
		must(t, p.Publish(t.Context(), []byte("x")))
	}
	backlog, err := r.source.Backlog(t.Context())
	must(t, err)
	equal(t, "depth, with uncommitted puts", backlog.Waiting, 30)
	equal(t, "visible", len(r.Ready(queue)), 28)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Inject(func(mqsim.Step) mq.Reason { cancel(); return 0 })
	wantError(t, p.Publish(ctx, []byte("x")), "MAXDEPTH", false)
	stored, err := p.Flush(t.Context())
	must(t, err)
	equal(t, "stored", stored, 30)
	equal(t, "persistent", r.Ready(queue)[29].Persistent, true)
}

func TestPublisherWaitsForRoom(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 0)
	r.Inject(mqsim.Nth(1, mqsim.Put, mqi.QueueFull))
	must(t, r.publisher().Publish(t.Context(), []byte("x")))
}

func TestPublisherCountsNoFailedCommit(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 0)
	p := r.publisher()
	must(t, p.Publish(t.Context(), []byte("x")))
	r.FreeLogSpace()
	for range 2 {
		stored, err := p.Flush(t.Context())
		wantError(t, err, "backed the work out", false)
		equal(t, "stored", stored, 0)
	}
}
