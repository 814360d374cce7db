package mq

import "strconv"

// Reason is the reason code of a call that failed or gave a warning. Test for one with errors.Is.
type Reason int32

func (r Reason) Error() string { return "MQ reason " + strconv.Itoa(int(r)) }

// The reasons that the gateway tells apart.
const (
	AlreadyConnected       Reason = 2002 // MQRC_ALREADY_CONNECTED
	BackedOut              Reason = 2003 // MQRC_BACKED_OUT
	ConnectionBroken       Reason = 2009 // MQRC_CONNECTION_BROKEN
	DataLengthError        Reason = 2010 // MQRC_DATA_LENGTH_ERROR
	GetInhibited           Reason = 2016 // MQRC_GET_INHIBITED
	BadConnection          Reason = 2018 // MQRC_HCONN_ERROR
	SyncpointLimit         Reason = 2024 // MQRC_SYNCPOINT_LIMIT_REACHED
	TooManyConnections     Reason = 2025 // MQRC_MAX_CONNS_LIMIT_REACHED
	TooBigForQueue         Reason = 2030 // MQRC_MSG_TOO_BIG_FOR_Q
	TooBigForManager       Reason = 2031 // MQRC_MSG_TOO_BIG_FOR_Q_MGR
	NoMessage              Reason = 2033 // MQRC_NO_MSG_AVAILABLE
	NotAuthorized          Reason = 2035 // MQRC_NOT_AUTHORIZED
	ObjectInUse            Reason = 2042 // MQRC_OBJECT_IN_USE
	WrongQueueType         Reason = 2045 // MQRC_OPTION_NOT_VALID_FOR_TYPE
	PutInhibited           Reason = 2051 // MQRC_PUT_INHIBITED
	QueueFull              Reason = 2053 // MQRC_Q_FULL
	UnknownManager         Reason = 2058 // MQRC_Q_MGR_NAME_ERROR
	ManagerUnavailable     Reason = 2059 // MQRC_Q_MGR_NOT_AVAILABLE
	SecurityError          Reason = 2063 // MQRC_SECURITY_ERROR
	NoSuchAttribute        Reason = 2068 // MQRC_SELECTOR_NOT_FOR_TYPE
	BufferTooSmall         Reason = 2080 // MQRC_TRUNCATED_MSG_FAILED
	UnknownAliasTarget     Reason = 2082 // MQRC_UNKNOWN_ALIAS_BASE_Q
	UnknownQueue           Reason = 2085 // MQRC_UNKNOWN_OBJECT_NAME
	ResourceProblem        Reason = 2102 // MQRC_RESOURCE_PROBLEM
	ManagerQuiescing       Reason = 2161 // MQRC_Q_MGR_QUIESCING
	ManagerStopping        Reason = 2162 // MQRC_Q_MGR_STOPPING
	ConnectionQuiescing    Reason = 2202 // MQRC_CONNECTION_QUIESCING
	ConnectionStopping     Reason = 2203 // MQRC_CONNECTION_STOPPING
	KeyRepositoryError     Reason = 2381 // MQRC_KEY_REPOSITORY_ERROR
	TLSAlreadyInitialized  Reason = 2391 // MQRC_SSL_ALREADY_INITIALIZED
	TLSInitializationError Reason = 2393 // MQRC_SSL_INITIALIZATION_ERROR
	TLSPeerMismatch        Reason = 2398 // MQRC_SSL_PEER_NAME_MISMATCH
	TLSPeerNameError       Reason = 2399 // MQRC_SSL_PEER_NAME_ERROR
	UnsupportedCipher      Reason = 2400 // MQRC_UNSUPPORTED_CIPHER_SUITE
	ChannelUnavailable     Reason = 2537 // MQRC_CHANNEL_NOT_AVAILABLE
	HostUnavailable        Reason = 2538 // MQRC_HOST_NOT_AVAILABLE
	ChannelConfigError     Reason = 2539 // MQRC_CHANNEL_CONFIG_ERROR
	UnknownChannel         Reason = 2540 // MQRC_UNKNOWN_CHANNEL_NAME
	ChannelTableError      Reason = 2600 // MQRC_CCDT_URL_ERROR
)
