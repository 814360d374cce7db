// Package mq is the part of IBM's Message Queue Interface (MQI) that the gateway uses.
// It lets all logic build and run without IBM's client library: a binding only passes values through,
// so every number here is the MQI's own.
package mq

import "time"

// Dialer is MQCONNX. With a warning, it returns both a connection and the error.
type Dialer func(target Target, options ConnectOptions) (Conn, error)

// Target says where a queue manager is and how to log in. Empty fields are left to the client library.
type Target struct {
	QueueManager   string
	ConnectionName string // host(port), or several with commas between them
	Channel        string
	ChannelTable   string // the URL of a client channel table, in place of ConnectionName and Channel

	User     string
	Password string

	Cipher                string
	PeerName              string
	KeyRepository         string
	KeyRepositoryPassword string
	CertificateLabel      string
}

// Conn is a connection, and with it one unit of work. It takes one call at a time, on itself or on its objects.
// Every error from the queue manager, warnings included, is a Reason.
type Conn interface {
	// Open is MQOPEN. The empty name opens the queue manager itself. Objects close with the connection.
	Open(queue string, options OpenOptions) (Object, error)
	// Commit is MQCMIT.
	Commit() error
	// Back is MQBACK.
	Back() error
	// Disconnect is MQDISC, which commits an open unit of work.
	Disconnect() error
}

// Object is an open queue or queue manager.
type Object interface {
	// Get is MQGET. It fills md, whose ID selects the message unless it is zero.
	// The length is that of the whole message, even if the buffer is shorter.
	Get(md *Descriptor, options GetOptions, wait time.Duration, buffer []byte) (length int, err error)
	// Put is MQPUT. It sends md's Format, CCSID and Persistent, and its ID unless the options have PutNewID.
	Put(md *Descriptor, options PutOptions, payload []byte) error
	// Inquire is MQINQ.
	Inquire(attribute Attribute) (int, error)
}

// Descriptor is a version 2 MQMD.
type Descriptor struct {
	ID           [24]byte
	PutDate      string // YYYYMMDD
	PutTime      string // HHMMSSTH, in UTC
	Format       string // without padding
	Encoding     int32
	CCSID        int32
	Flags        int32
	BackoutCount int32
	Persistent   bool
}

// Values of a Descriptor's fields.
const (
	FormatString = "MQSTR"  // MQFMT_STRING
	FormatRFH2   = "MQHRF2" // MQFMT_RF_HEADER_2

	EncodingIntegerMask  = 0xf // MQENC_INTEGER_MASK
	EncodingBigEndian    = 0x1 // MQENC_INTEGER_NORMAL
	EncodingLittleEndian = 0x2 // MQENC_INTEGER_REVERSED

	CCSIDInherit = -2 // MQCCSI_INHERIT
	CCSIDUTF8    = 1208

	FlagSegment     = 0x2 // MQMF_SEGMENT
	FlagLastSegment = 0x4 // MQMF_LAST_SEGMENT
)

type (
	// ConnectOptions are those of a Dialer.
	ConnectOptions int32
	// OpenOptions are those of Open.
	OpenOptions int32
	// GetOptions are those of Get.
	GetOptions int32
	// PutOptions are those of Put.
	PutOptions int32
)

// Options, to be combined with |.
const (
	ConnectShareBlock  ConnectOptions = 0x40      // MQCNO_HANDLE_SHARE_BLOCK
	ConnectClient      ConnectOptions = 0x800     // MQCNO_CLIENT_BINDING
	ConnectNoReconnect ConnectOptions = 0x2000000 // MQCNO_RECONNECT_DISABLED

	OpenInputShared OpenOptions = 0x2     // MQOO_INPUT_SHARED
	OpenOutput      OpenOptions = 0x10    // MQOO_OUTPUT
	OpenInquire     OpenOptions = 0x20    // MQOO_INQUIRE
	OpenNoReadAhead OpenOptions = 0x80000 // MQOO_NO_READ_AHEAD

	GetWait            GetOptions = 0x1       // MQGMO_WAIT
	GetSyncpoint       GetOptions = 0x2       // MQGMO_SYNCPOINT
	GetAcceptTruncated GetOptions = 0x40      // MQGMO_ACCEPT_TRUNCATED_MSG
	GetNoProperties    GetOptions = 0x4000000 // MQGMO_NO_PROPERTIES

	PutSyncpoint PutOptions = 0x2  // MQPMO_SYNCPOINT
	PutNewID     PutOptions = 0x40 // MQPMO_NEW_MSG_ID
)

// Attribute selects what Inquire returns.
type Attribute int32

// Attributes.
const (
	CurrentDepth       Attribute = 3  // MQIA_CURRENT_Q_DEPTH
	DefaultPersistence Attribute = 5  // MQIA_DEF_PERSISTENCE
	MaxDepth           Attribute = 15 // MQIA_MAX_Q_DEPTH
	MaxUncommitted     Attribute = 33 // MQIA_MAX_UNCOMMITTED_MSGS
)
