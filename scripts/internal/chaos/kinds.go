package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A target is what a fault has to itself while it lasts. Faults with different targets overlap.
type target string

const (
	aLoader     target = "loader"
	aDeliverer  target = "deliverer"
	theDatabase target = "database"
	theQueue    target = "queue"
)

// A kind of fault. Its inject returns once the cause is gone again, with errMissed if it saw no sign of having struck.
type kind struct {
	name, title string
	target      target
	setups      []setup
	inject      func(*fault, context.Context) error
}

var (
	everywhere = []setup{cluster, single, embedded}
	onServers  = []setup{cluster, single}
	onCluster  = []setup{cluster}
)

// killInPublish is the one kind that needs the side feeds.
const killInPublish = "kill-in-publish"

var kinds = []kind{
	{"kill-gateway", "kill -9 of a gateway at work", aLoader, everywhere, (*fault).killGateway},
	{"kill-in-copy", "the same in the middle of a COPY", aLoader, onServers, killAt(copyData)},
	{"kill-after-commit", "the same between a commit and its acknowledgement", aLoader, onServers, killAt(loadCommit)},
	{killInPublish, "the same when the queue has stored a row that it publishes", aDeliverer, onServers, killAt(rowPublished)},
	{"kill-postgres", "kill -9 of every process of PostgreSQL", theDatabase, onServers, (*fault).killPostgres},
	{"kill-nats", "kill -9 of the node that leads a stream or a consumer", theQueue, onCluster, (*fault).killNode},
	{"freeze-gateway", "SIGSTOP past the acknowledgement deadline, then SIGCONT", aLoader, everywhere, (*fault).freezeGateway},
	{"freeze-in-copy", "the same in the middle of a COPY", aLoader, onServers, freezeAt(inCopy)},
	{"freeze-ledger", "the same while it holds the ledger's lock", aLoader, onServers, freezeAt(inLedgerLock)},
	{"freeze-delivery", "the same while it holds a deliverer's lock", aDeliverer, onServers, freezeAt(inDelivererLock)},
	{"cut", "a gateway's connections to the database or the queue are closed and refused", aLoader, onServers, (*fault).cut},
	{"slow", "they are slow", aLoader, onServers, (*fault).slow},
	{"half-open", "they pass nothing, not even their end", aLoader, onServers, (*fault).halfOpen},
	{"lost-commit", "a load commits, and the answer is lost", aLoader, onServers, loseAnswer(loadCommit)},
	{"lost-delivery", "a delivery commits, and the answer is lost", aDeliverer, onServers, loseAnswer(deliveryCommit)},
	{"lost-acks", "acknowledgements vanish, unknown to the gateway", aLoader, onServers, (*fault).loseAcks},
	{"full-disk", "the disk of the tables is full", theDatabase, everywhere, (*fault).fillDisk},
	{"revoked-right", "INSERT is revoked on a control table, a fact or an aggregate", theDatabase, onServers, (*fault).revoke},
	{"long-reader", "a transaction that has read staging stays open", theDatabase, onServers, (*fault).readLong},
	{"long-lock", "a table is locked exclusively", theDatabase, onServers, (*fault).lockLong},
	{"deleted-consumer", "the consumer is deleted", theQueue, everywhere, (*fault).deleteConsumer},
	{"recreated-stream", "the stream is deleted and made again, once all of it is loaded", theQueue, everywhere, (*fault).recreateStream},
	{"clock-gateway", "a gateway's clock is wrong by up to a day", aLoader, onServers, (*fault).shiftGateway},
	{"clock-nats", "the clock of a stream's leader is wrong by ten seconds", theQueue, onCluster, (*fault).shiftNode},
}

// chooseKinds takes two lists of names, or of their beginnings, with commas between.
func (o *options) chooseKinds(only, without string) ([]kind, error) {
	possible := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return !slices.Contains(k.setups, o.setup) || k.name == killInPublish && !o.hasSideFeeds || k.name == "clock-gateway" && o.otherGateway != ""
	})
	listed := func(list string, k kind) bool {
		return list != "" && slices.ContainsFunc(strings.Split(list, ","), func(start string) bool { return strings.HasPrefix(k.name, start) })
	}
	for start := range strings.SplitSeq(strings.Trim(only+","+without, ","), ",") {
		if only+without != "" && !slices.ContainsFunc(possible, func(k kind) bool { return listed(start, k) }) {
			return nil, fmt.Errorf("-setup %s with these feeds has no fault %q; -help lists the kinds", o.setup, start)
		}
	}
	chosen := slices.DeleteFunc(possible, func(k kind) bool { return only != "" && !listed(only, k) || listed(without, k) })
	if len(chosen) == 0 {
		return nil, errors.New("-only and -without leave no kind of fault")
	}
	return chosen, nil
}
