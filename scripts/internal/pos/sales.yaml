# A flat message for each sale, into a star schema and an hourly aggregate.
name: sales
source:
  nats: {stream: SALES, subject: sales}
format: json
event_time: ts
columns:
  txn_id: {type: bigint, required: true}
  terminal: text(16)
  store: int
  ts: {type: timestamp, required: true}
  product: text(16)
  qty: int
  price: decimal(12,2)
  customer: text(16)
deliver:
  fact_sales:
    kind: fact
    partition: day
    columns: [txn_id, store, qty, price, customer]
    dimensions:
      dim_terminal: {key: [terminal]}
      dim_item: {key: [product]}
  terminal_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [terminal]
    measures: {sales: count, units: sum(qty), takings: sum(price)}
