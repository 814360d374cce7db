package ibmmq

import (
	"errors"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

// setupFaults explains the reason codes that no retry can fix. The texts name settings, but never show their values.
var setupFaults = map[mq.Reason]string{
	mqi.UnknownQueue:           "there is no such queue; check the feed's mq.queue (names are case-sensitive)",
	mqi.UnknownAliasTarget:     "the alias points to no queue; check its TARGET, or the feed's mq.queue",
	mqi.WrongQueueType:         "only a local queue or an alias of one can be read; check the feed's mq.queue",
	mqi.UnknownManager:         "there is no such queue manager; check BUCKETGATE_MQ_QUEUE_MANAGER (names are case-sensitive)",
	mqi.UnknownChannel:         "there is no such channel; check BUCKETGATE_MQ_CHANNEL (names are case-sensitive)",
	mqi.ChannelConfigError:     "the channel does not fit; BUCKETGATE_MQ_CHANNEL must be of type SVRCONN, with an SSLCIPH that matches BUCKETGATE_MQ_TLS_CIPHER",
	mqi.ChannelTableError:      "the client channel table cannot be read; check BUCKETGATE_MQ_CCDT_URL",
	mqi.SecurityError:          "the security check failed; check BUCKETGATE_MQ_USER, and see the queue manager's error log",
	mqi.KeyRepositoryError:     "the key repository cannot be opened; check BUCKETGATE_MQ_TLS_KEY_REPOSITORY and BUCKETGATE_MQ_TLS_KEY_PASSWORD",
	mqi.TLSInitializationError: "TLS could not start; check BUCKETGATE_MQ_TLS_CIPHER against the channel's SSLCIPH, and the certificates in BUCKETGATE_MQ_TLS_KEY_REPOSITORY",
	mqi.TLSPeerMismatch:        "the queue manager's certificate does not match BUCKETGATE_MQ_TLS_PEER_NAME",
	mqi.TLSPeerNameError:       "BUCKETGATE_MQ_TLS_PEER_NAME is not a distinguished name",
	mqi.UnsupportedCipher:      "the client library does not know BUCKETGATE_MQ_TLS_CIPHER",
	mqi.DataLengthError:        "the message is longer than the channel allows; raise MAXMSGL of BUCKETGATE_MQ_CHANNEL",
	mqi.TooBigForQueue:         "the message is longer than the queue's MAXMSGL",
	mqi.TooBigForManager:       "the message is longer than the queue manager's MAXMSGL",
	mqi.SyncpointLimit:         "the queue manager's MAXUMSGS leaves no room for one message and its reports",
}

// outages explains the most common of the reason codes that are retried.
var outages = map[mq.Reason]string{
	mqi.HostUnavailable:     "nothing answers at BUCKETGATE_MQ_CONNECTION_NAME",
	mqi.ManagerUnavailable:  "the queue manager is not running",
	mqi.ChannelUnavailable:  "the channel is stopped, or at its MAXINST or MAXINSTC",
	mqi.TooManyConnections:  "the queue manager takes no more connections",
	mqi.ConnectionBroken:    "the connection broke",
	mqi.ManagerQuiescing:    "the queue manager is shutting down",
	mqi.ManagerStopping:     "the queue manager is shutting down",
	mqi.ConnectionQuiescing: "the channel is being stopped",
	mqi.ConnectionStopping:  "the channel is being stopped",
	mqi.BackedOut:           "the queue manager backed the work out, as it does when its log is too small for a bucket",
	mqi.ResourceProblem:     "the queue manager is short of log or disk space",
	mqi.GetInhibited:        "the queue has GET(DISABLED)",
	mqi.PutInhibited:        "the queue has PUT(DISABLED)",
	mqi.QueueFull:           "the queue is at its MAXDEPTH",
	mqi.ObjectInUse:         "the queue is NOSHARE and has a reader already, or a program has opened it exclusively",
}

// action is what was being done when a call failed.
type action struct {
	text    string
	refused string // the cause to report for NotAuthorized, which MQ gives for any refusal
}

var (
	connecting = action{"connect for", "the login was refused; check BUCKETGATE_MQ_USER and BUCKETGATE_MQ_PASSWORD, " +
		"the user's CONNECT right and the channel's CHLAUTH rules (the queue manager's error log says which)"}
	getting    = action{"get from", "BUCKETGATE_MQ_USER lacks the GET right on the queue"}
	putting    = action{"put on", "BUCKETGATE_MQ_USER lacks the PUT right on the queue"}
	inquiring  = action{"inquire about", "BUCKETGATE_MQ_USER lacks the INQ right on the queue"}
	committing = action{"commit on", "BUCKETGATE_MQ_USER is no longer authorized"}
)

// explain names the cause of a failed call, and makes it a SetupError if only a change of settings can help.
func (a action) explain(queue string, err error) error {
	var reason mq.Reason
	errors.As(err, &reason)
	cause, isSetup := setupFaults[reason]
	if reason == mqi.NotAuthorized {
		cause, isSetup = a.refused, true
	} else if !isSetup {
		cause = outages[reason]
	}
	if cause == "" {
		return fmt.Errorf("%s MQ queue %q: %w", a.text, queue, err)
	}
	err = fmt.Errorf("%s MQ queue %q: %s (%w)", a.text, queue, cause, err)
	if isSetup {
		return &source.SetupError{Err: err}
	}
	return err
}

func isAny(err error, reasons ...mq.Reason) bool {
	for _, reason := range reasons {
		if errors.Is(err, reason) {
			return true
		}
	}
	return false
}
