package mqtest_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq/mqtest"
)

// The simulator is reached through the same code as a live server, so that this code is tested too.
func TestSourceSuiteOnTheSimulator(t *testing.T) {
	for name, value := range map[string]string{
		"QUEUE":           "SUITE",
		"QUEUE_MANAGER":   mqsim.Target.QueueManager,
		"CONNECTION_NAME": mqsim.Target.ConnectionName,
		"CHANNEL":         mqsim.Target.Channel,
		"USER":            mqsim.Target.User,
		"PASSWORD":        mqsim.Target.Password,
	} {
		t.Setenv("BUCKETGATE_TEST_MQ_"+name, value)
	}
	manager := mqsim.New(t, mqsim.Config{Queues: []string{"SUITE"}, MaxDepth: 10_000, MaxUncommitted: 500})
	mqtest.Run(t, manager.Dial)
	if stats := manager.Stats(); stats.Removed == 0 || stats.Connected != 0 {
		t.Errorf("the suite read nothing, or left connections open: %+v", stats)
	}
}
