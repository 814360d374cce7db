package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A target is the part of the site that a fault uses exclusively while it lasts. Faults with different targets may
// overlap.
type target string

const (
	aLoader     target = "loader"
	aDeliverer  target = "deliverer"
	theDatabase target = "database"
	theQueue    target = "queue"
	theOperator target = "operator"
	theSite     target = "site" // all of them
)

// A kind is a type of fault. Its inject function returns after it has undone the fault, with errMissed if the fault had
// no visible effect.
type kind struct {
	name, title string
	target      target
	needs       need
	inject      func(*fault, context.Context) error
}

// A need is a set of features that a fault requires, and that not every run has.
type need int

const (
	ownServers need = 1 << iota // PostgreSQL and NATS in processes of their own
	threeNodes
	sideFeeds
	ownBuild
	secondCopy // a second copy of each acknowledged message, in the archive or a limits stream

	nothing need = 0
)

func (o *options) meets(needs need) bool {
	for n, met := range map[need]bool{
		ownServers: o.setup != embedded,
		threeNodes: o.setup == cluster,
		sideFeeds:  o.hasSideFeeds,
		ownBuild:   o.otherGateway == "",
		secondCopy: o.hasSideFeeds || !slices.Contains(o.streams, workQueue),
	} {
		if needs&n != 0 && !met {
			return false
		}
	}
	return true
}

var kinds = []kind{
	{"kill-gateway", "kill -9 of a gateway at work", aLoader, nothing, (*fault).killGateway},
	{"kill-in-copy", "the same in the middle of a COPY", aLoader, ownServers, killAt(copyData)},
	{"kill-after-commit", "the same between a commit and its acknowledgement", aLoader, ownServers, killAt(loadCommit)},
	{"kill-in-publish", "the same when the queue has stored a row that it publishes", aDeliverer, ownServers | sideFeeds, killAt(rowPublished)},
	{"kill-postgres", "kill -9 of every process of PostgreSQL", theDatabase, ownServers, (*fault).killPostgres},
	{"kill-nats", "kill -9 of the node that leads a stream or a consumer", theQueue, threeNodes, (*fault).killNode},
	{"freeze-gateway", "SIGSTOP past the acknowledgement deadline, then SIGCONT", aLoader, nothing, (*fault).freezeGateway},
	{"freeze-in-copy", "the same in the middle of a COPY", aLoader, ownServers, freezeAt(inCopy)},
	{"freeze-ledger", "the same while it holds the ledger's lock", aLoader, ownServers, freezeAt(inLedgerLock)},
	{"freeze-delivery", "the same while it holds a deliverer's lock", aDeliverer, ownServers, freezeAt(inDelivererLock)},
	{"cut", "a gateway's connections to the database or the queue are closed and refused", aLoader, ownServers, (*fault).cut},
	{"slow", "they are slow", aLoader, ownServers, (*fault).slow},
	{"half-open", "they pass nothing, not even their end", aLoader, ownServers, (*fault).halfOpen},
	{"lost-commit", "a load commits, and the answer is lost", aLoader, ownServers, loseAnswer(loadCommit)},
	{"lost-delivery", "a delivery commits, and the answer is lost", aDeliverer, ownServers, loseAnswer(deliveryCommit)},
	{"lost-acks", "acknowledgements vanish, unknown to the gateway", aLoader, ownServers, (*fault).loseAcks},
	{"full-disk", "the disk of the tables is full", theDatabase, nothing, (*fault).fillDisk},
	{"revoked-right", "INSERT is revoked on a control table, a fact or an aggregate", theDatabase, ownServers, (*fault).revoke},
	{"long-reader", "a transaction that has read staging stays open", theDatabase, ownServers, (*fault).readLong},
	{"long-lock", "a table is locked exclusively", theDatabase, ownServers, (*fault).lockLong},
	{"deleted-consumer", "the consumer is deleted", theQueue, nothing, (*fault).deleteConsumer},
	{"recreated-stream", "the stream is deleted and made again, once all of it is loaded", theQueue, nothing, (*fault).recreateStream},
	{"clock-gateway", "a gateway's clock is wrong by up to a day", aLoader, ownServers | ownBuild, (*fault).shiftGateway},
	{"clock-nats", "the clock of a stream's leader is wrong by ten seconds", theQueue, ownServers, (*fault).shiftNode},
	{"clock-recreated", "a stream is recreated under a clock that is set back into the old one's time", theQueue, ownServers, (*fault).recreateInThePast},
	{"widened-subject", "a feed's subject is widened over a backlog, and its consumer deleted", theSite, sideFeeds, (*fault).widenSubject},
	{"set-back", "the database is set back to an earlier copy", theSite, secondCopy, (*fault).setBack},
	{"retract", "retract is killed and run again, and the bucket replayed", theOperator, sideFeeds, (*fault).retract},
	{"replay", "replay is killed and run again, while queries count its rows", theOperator, sideFeeds, (*fault).replay},
	{"backup", "backup is killed and run again", theOperator, sideFeeds, (*fault).backUp},
	{"restore", "restore is killed and run again", theOperator, sideFeeds, (*fault).restore},
	{"keep", "a partition's backup is removed or cut before keep falls due", theOperator, sideFeeds, (*fault).spoilBackup},
}

// chooseKinds selects the kinds of fault to run. Both arguments are comma-separated lists of names or name prefixes.
func (o *options) chooseKinds(only, without string) ([]kind, error) {
	possible := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !o.meets(k.needs) })
	listed := func(list string, k kind) bool {
		return list != "" && slices.ContainsFunc(strings.Split(list, ","), func(start string) bool { return strings.HasPrefix(k.name, start) })
	}
	for start := range strings.SplitSeq(strings.Trim(only+","+without, ","), ",") {
		if only+without != "" && !slices.ContainsFunc(possible, func(k kind) bool { return listed(start, k) }) {
			return nil, fmt.Errorf("-setup %s with these flags has no fault %q; -help lists the kinds", o.setup, start)
		}
	}
	chosen := slices.DeleteFunc(possible, func(k kind) bool { return only != "" && !listed(only, k) || listed(without, k) })
	if len(chosen) == 0 {
		return nil, errors.New("-only and -without leave no kind of fault")
	}
	return chosen, nil
}
