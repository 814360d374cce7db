# Sales, for the kinds of deliverer that sales.yaml lacks.
name: fanout
source: {nats: {stream: FANOUT, subject: fanout}}
format: json
event_time: ts
columns: {txn_id: bigint, terminal: text(16), ts: timestamp, qty: int, price: "decimal(12,2)"}
deliver:
  fact_by_terminal: {kind: fact, columns: [txn_id, terminal]}
  live_sales:
    kind: realtime
    columns: [txn_id, price]
    stages: {hour: 100ms, day: 300ms, history: 1s}
  large_sales:
    kind: sql
    setup: create table large_sales (txn_id bigint)
    sql: insert into large_sales select txn_id from {{bucket}} where qty > 4
  accounting: {kind: export, path: exports/accounting, columns: [txn_id, terminal, ts, price]}
  downstream: {kind: publish, nats: {stream: DOWNSTREAM, subject: downstream}, columns: [txn_id, price]}
