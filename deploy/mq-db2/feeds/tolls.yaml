# {"passage":1,"gantry":"north-3","passed_at":"2026-05-04T08:15:00Z","axles":2,"toll":3.10}
name: tolls
source:
  mq: {queue: DEV.QUEUE.1}
format: json
bucket: {max_age: 1m}  # each bucket takes a Db2 partition
event_time: passed_at
columns:
  passage: {type: bigint, required: true}
  gantry: {type: text(32), required: true}
  passed_at: {type: timestamp, required: true}
  axles: int
  toll: decimal(8,2)
deliver:
  fact_passage:
    kind: fact
    partition: day
    columns: [passage, axles, toll]
    dimensions:
      dim_gantry: {key: [gantry]}
  gantry_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [gantry]
    measures:
      passages: count
      tolls: sum(toll)
