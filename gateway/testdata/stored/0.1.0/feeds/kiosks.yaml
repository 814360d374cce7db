name: kiosks
source:
  mq: {queue: KIOSK.SALES}
format: json
rows: items
bucket: {max_age: 10m}
event_time: sold_at
timezone: America/Halifax
dedupe: {key: [kiosk, ticket_no], within: 876000h}  # a fixture must not expire
columns:
  kiosk: {type: text(8), required: true}
  ticket_no: {type: bigint, required: true}
  sold_at: {type: timestamp, required: true}
  price: decimal(9,2)
  article: {type: text(20), from: items.article}
  pieces: {type: int, from: items.pieces}
  cost: {type: "decimal(9,2)", from: items.cost}
deliver:
  fact_ticket:
    kind: fact
    grain: message
    partition: day
    columns: [ticket_no, price]
    dimensions:
      dim_kiosk: {key: [kiosk]}
  fact_item:
    kind: fact
    partition: day
    columns: [ticket_no, pieces, cost]
    dimensions:
      dim_kiosk: {key: [kiosk]}
      dim_article: {key: [article]}
  kiosk_hours:
    kind: aggregate
    grain: message
    priority: 2
    every: hour
    by: [kiosk]
    measures: {tickets: count, revenue: sum(price)}
  article_days:
    kind: aggregate
    priority: 2
    every: day
    by: [article]
    measures: {pieces: sum(pieces)}
