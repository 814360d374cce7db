name: tills
source: {mq: {queue: TILLS}}
format: json
event_time: paid_at
timezone: Europe/Helsinki
dedupe: {key: [receipt], within: 24h}
columns:
  receipt: {type: bigint, required: true}
  till: text(16)
  town: text(40)
  paid_at: timestamp
  units: int
  total: decimal(12,2)
  weight: float
  refund: bool
  due: date
deliver:
  fact_payment:
    kind: fact
    partition: day
    columns: [receipt, units, total, weight, refund, due]
    dimensions:
      dim_till: {key: [till], attributes: [town]}
  till_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [till]
    measures: {payments: count, units: sum(units), largest: max(total), usual: avg(total)}
