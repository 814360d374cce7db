package mq

// The reasons with which the gateway's own tests break a queue manager.
const (
	ConnectionBroken Reason = 2009 // MQRC_CONNECTION_BROKEN
	NotAuthorized    Reason = 2035 // MQRC_NOT_AUTHORIZED
)
