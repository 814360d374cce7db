# promtool test rules rules_test.yaml
# In each test the problem begins at minute 15. The alert must stay silent until its `for` time has passed, and then fire.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="bucketgate",instance="a"}', values: 1x14 0x60}
      - {series: 'up{job="bucketgate",instance="b"}', values: 0x75}
    alert_rule_test:
      - {alertname: BucketgateDown, eval_time: 16m}
      - alertname: BucketgateDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No gateway answers Prometheus.", runbook: "docs/operating.md#no-gateway"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_database_up{instance="a"}', values: 1x14 0x60}
    alert_rule_test:
      - {alertname: BucketgateDatabaseDown, eval_time: 16m}
      - alertname: BucketgateDatabaseDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Gateway a cannot reach the database.", runbook: "docs/operating.md#database-down"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_queue_up{feed="sales",instance="a"}', values: 1x14 0x60}
      - {series: 'bucketgate_queue_up{feed="sales",instance="b"}', values: 0x75}
    alert_rule_test:
      - {alertname: BucketgateQueueDown, eval_time: 16m}
      - alertname: BucketgateQueueDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: no gateway can reach the queue.", runbook: "docs/operating.md#queue-down"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_lost_messages{feed="sales"}', values: 0x14 9x600 0x5}
    alert_rule_test:
      - {alertname: BucketgateMessagesLost, eval_time: 16m}
      - alertname: BucketgateMessagesLost
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: messages left the queue before they were read.", runbook: "docs/operating.md#messages-lost"}
      - alertname: BucketgateMessagesLost
        eval_time: 10h
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: messages left the queue before they were read.", runbook: "docs/operating.md#messages-lost"}
      - {alertname: BucketgateMessagesLost, eval_time: 617m}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="maybe-lost"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateMessagesMaybeLost, eval_time: 16m}
      - alertname: BucketgateMessagesMaybeLost
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: messages may have been lost.", runbook: "docs/operating.md#maybe-lost"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_alerts_firing{feed="stock",alert="changes_missed",instance="a"}', values: _x15 1 stale}
      - {series: 'bucketgate_alerts_firing{feed="stock",alert="changes_missed",instance="b"}', values: _x15 1 stale}
      - {series: 'bucketgate_alerts_firing{feed="sales",alert="rejects",instance="a"}', values: 1x75}
    alert_rule_test:
      - {alertname: BucketgateChangesMissed, eval_time: 14m}
      - alertname: BucketgateChangesMissed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, feed: stock}
            exp_annotations:
              summary: "Feed stock: the captured table has lost its triggers, so its changes are being missed."
              runbook: "docs/operating.md#messages-lost"
      - {alertname: BucketgateChangesMissed, eval_time: 16m}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="ledger-unbalanced"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateLedgerUnbalanced, eval_time: 16m}
      - alertname: BucketgateLedgerUnbalanced
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: the ledger does not balance.", runbook: "docs/operating.md#ledger-unbalanced"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="no-gateway"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateRoleMissing, eval_time: 16m}
      - alertname: BucketgateRoleMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: work waits for a role that no gateway has.", runbook: "docs/operating.md#no-gateway"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="gateway-failing"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateGatewayFailing, eval_time: 19m}
      - alertname: BucketgateGatewayFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: a gateway keeps failing.", runbook: "docs/operating.md#gateway-failing"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_deliverer_failed_buckets{feed="sales",deliverer="facts"}', values: 0x4 1x2 0x6 1x60}
    alert_rule_test:
      - {alertname: BucketgateDeliveryFailing, eval_time: 19m}
      - alertname: BucketgateDeliveryFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales, deliverer: facts}
            exp_annotations: {summary: "Feed sales: deliverer facts keeps failing.", runbook: "docs/operating.md#delivery-failing"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="delivery-stalled"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateDeliveryStalled, eval_time: 19m}
      - alertname: BucketgateDeliveryStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: buckets wait, and none is delivered.", runbook: "docs/operating.md#delivery-stalled"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="reject-brake"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateRejectBrake, eval_time: 15m}
      - alertname: BucketgateRejectBrake
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: most messages are rejects, so intake is paused.", runbook: "docs/operating.md#reject-brake"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="staging-brake"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateStagingBrake, eval_time: 24m}
      - alertname: BucketgateStagingBrake
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: page, feed: sales}
            exp_annotations: {summary: "Feed sales: staging is at its cap, so intake waits.", runbook: "docs/operating.md#staging-brake"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_database_free_bytes', values: 200x14 99x60}
      - {series: 'bucketgate_database_daily_growth_bytes', values: 100x75}
    alert_rule_test:
      - {alertname: BucketgateSpaceLow, eval_time: 44m}
      - alertname: BucketgateSpaceLow
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "The database has less space free than one day needs.", runbook: "docs/operating.md#low-space"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_headroom_ratio{feed="sales"}', values: 0.5x14 0.49x60}
    alert_rule_test:
      - {alertname: BucketgateHeadroomLow, eval_time: 44m}
      - alertname: BucketgateHeadroomLow
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales needs over half of what the gateway can take.", runbook: "docs/operating.md#low-headroom"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_messages_total{feed="sales",outcome="rejected"}', values: 7x14 8+1x60}
      - {series: 'bucketgate_messages_total{feed="sales",outcome="loaded"}', values: 0+100x75}
    alert_rule_test:
      - {alertname: BucketgateRejects, eval_time: 24m}
      - alertname: BucketgateRejects
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales is rejecting messages.", runbook: "docs/operating.md#rejects"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="shedding"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateShedding, eval_time: 19m}
      - alertname: BucketgateShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales is shedding messages.", runbook: "docs/operating.md#shedding"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="paused"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgatePaused, eval_time: 44m}
      - alertname: BucketgatePaused
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales is still paused.", runbook: "docs/operating.md#paused"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="bucket-kept"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateBucketKept, eval_time: 29m}
      - alertname: BucketgateBucketKept
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales: a delivered bucket cannot be dropped.", runbook: "docs/operating.md#bucket-kept"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="behind-archive"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateBehindArchive, eval_time: 29m}
      - alertname: BucketgateBehindArchive
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales lacks buckets that its archive has.", runbook: "docs/operating.md#behind-archive"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="file-unreadable"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateFileUnreadable, eval_time: 29m}
      - alertname: BucketgateFileUnreadable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales: a file cannot be read.", runbook: "docs/operating.md#file-unreadable"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_days_incomplete{feed="sales"}', values: 0x14 1x60}
    alert_rule_test:
      - {alertname: BucketgateDayIncomplete, eval_time: 29m}
      - alertname: BucketgateDayIncomplete
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales: a business day is not complete.", runbook: "docs/operating.md#day-incomplete"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="job-failing"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateJobFailing, eval_time: 29m}
      - alertname: BucketgateJobFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales: a job or a metric keeps failing.", runbook: "docs/operating.md#job-failing"}
  - interval: 1m
    input_series:
      - {series: 'bucketgate_findings{feed="sales",kind="upkeep-failing"}', values: _x15 1x60}
    alert_rule_test:
      - {alertname: BucketgateUpkeepFailing, eval_time: 29m}
      - alertname: BucketgateUpkeepFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, feed: sales}
            exp_annotations: {summary: "Feed sales: a fact's backup or upkeep keeps failing.", runbook: "docs/operating.md#upkeep-failing"}
