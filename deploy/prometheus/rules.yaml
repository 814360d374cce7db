# Alert rules for Bucketgate. They expect its gateways under the job "bucketgate".
# Every gateway of a feed reports the same totals, so the rules take max and never sum.
# Severity "page" is worth waking for, and "ticket" can wait for the morning.
groups:
  - name: bucketgate
    rules:
      - alert: BucketgateDown
        expr: absent(up{job="bucketgate"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No gateway answers Prometheus."
          runbook: docs/operating.md#no-gateway
      - alert: BucketgateDatabaseDown
        expr: bucketgate_database_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Gateway {{ $labels.instance }} cannot reach the database."
          runbook: docs/operating.md#database-down
      - alert: BucketgateQueueDown
        expr: max by (feed) (bucketgate_queue_up) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: no gateway can reach the queue."
          runbook: docs/operating.md#queue-down
      # This alert and the next fire until an operator accepts the loss.
      - alert: BucketgateMessagesLost
        expr: max by (feed) (bucketgate_lost_messages) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: messages left the queue before they were read."
          runbook: docs/operating.md#messages-lost
      - alert: BucketgateMessagesMaybeLost
        expr: max by (feed) (bucketgate_findings{kind="maybe-lost"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: messages may have been lost."
          runbook: docs/operating.md#maybe-lost
      # Fires at once, since changes are lost even if the triggers are soon back.
      - alert: BucketgateChangesMissed
        expr: max by (feed) (bucketgate_alerts_firing{alert="changes_missed"}) > 0
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: the captured table has lost its triggers, so its changes are being missed."
          runbook: docs/operating.md#messages-lost
      - alert: BucketgateLedgerUnbalanced
        expr: max by (feed) (bucketgate_findings{kind="ledger-unbalanced"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: the ledger does not balance."
          runbook: docs/operating.md#ledger-unbalanced
      - alert: BucketgateRoleMissing
        expr: max by (feed) (bucketgate_findings{kind="no-gateway"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: work waits for a role that no gateway has."
          runbook: docs/operating.md#no-gateway
      - alert: BucketgateGatewayFailing
        expr: max by (feed) (bucketgate_findings{kind="gateway-failing"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: a gateway keeps failing."
          runbook: docs/operating.md#gateway-failing
      - alert: BucketgateDeliveryFailing
        expr: max by (feed, deliverer) (bucketgate_deliverer_failed_buckets) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: deliverer {{ $labels.deliverer }} keeps failing."
          runbook: docs/operating.md#delivery-failing
      - alert: BucketgateDeliveryStalled
        expr: max by (feed) (bucketgate_findings{kind="delivery-stalled"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: buckets wait, and none is delivered."
          runbook: docs/operating.md#delivery-stalled
      - alert: BucketgateRejectBrake
        expr: max by (feed) (bucketgate_findings{kind="reject-brake"}) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: most messages are rejects, so intake is paused."
          runbook: docs/operating.md#reject-brake
      - alert: BucketgateStagingBrake
        expr: max by (feed) (bucketgate_findings{kind="staging-brake"}) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Feed {{ $labels.feed }}: staging is at its cap, so intake waits."
          runbook: docs/operating.md#staging-brake
      - alert: BucketgateSpaceLow
        expr: min(bucketgate_database_free_bytes) <= max(bucketgate_database_daily_growth_bytes)
        for: 30m
        labels: {severity: page}
        annotations:
          summary: "The database has less space free than one day needs."
          runbook: docs/operating.md#low-space
      - alert: BucketgateHeadroomLow
        expr: min by (feed) (bucketgate_headroom_ratio) < 0.5
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }} needs over half of what the gateway can take."
          runbook: docs/operating.md#low-headroom
      - alert: BucketgateRejects
        expr: max by (feed) (increase(bucketgate_messages_total{outcome="rejected"}[15m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }} is rejecting messages."
          runbook: docs/operating.md#rejects
      - alert: BucketgateShedding
        expr: max by (feed) (bucketgate_findings{kind="shedding"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }} is shedding messages."
          runbook: docs/operating.md#shedding
      - alert: BucketgatePaused
        expr: max by (feed) (bucketgate_findings{kind="paused"}) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }} is still paused."
          runbook: docs/operating.md#paused
      - alert: BucketgateBucketKept
        expr: max by (feed) (bucketgate_findings{kind="bucket-kept"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }}: a delivered bucket cannot be dropped."
          runbook: docs/operating.md#bucket-kept
      - alert: BucketgateBehindArchive
        expr: max by (feed) (bucketgate_findings{kind="behind-archive"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }} lacks buckets that its archive has."
          runbook: docs/operating.md#behind-archive
      - alert: BucketgateFileUnreadable
        expr: max by (feed) (bucketgate_findings{kind="file-unreadable"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }}: a file cannot be read."
          runbook: docs/operating.md#file-unreadable
      - alert: BucketgateDayIncomplete
        expr: max by (feed) (bucketgate_days_incomplete) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }}: a business day is not complete."
          runbook: docs/operating.md#day-incomplete
      - alert: BucketgateJobFailing
        expr: max by (feed) (bucketgate_findings{kind="job-failing"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }}: a job or a metric keeps failing."
          runbook: docs/operating.md#job-failing
      - alert: BucketgateUpkeepFailing
        expr: max by (feed) (bucketgate_findings{kind="upkeep-failing"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Feed {{ $labels.feed }}: a fact's backup or upkeep keeps failing."
          runbook: docs/operating.md#upkeep-failing
