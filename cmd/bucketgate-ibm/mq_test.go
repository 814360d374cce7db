package main

import (
	"testing"

	"github.com/bucketgate/bucketgate/gateway/mq/mqtest"
)

func TestMQ(t *testing.T) { mqtest.Run(t, dial) }
