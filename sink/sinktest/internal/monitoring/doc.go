// Package monitoring has the conformance cases for what an operator sees and controls: status, alerts, jobs and pauses.
package monitoring
