# One message for each payment at a café's terminals, with a row for each product and each tender.
# {"terminal":"T03","receipt_no":17,"paid_at":"2026-03-02 08:15:09","total":7.40,
#  "lines":[{"product":"Filter coffee","units":2,"price":3.70}],
#  "tenders":[{"method":"voucher","paid":2.00},{"method":"card","paid":5.40}]}
name: payments
source:
  nats: {stream: PAYMENTS, subject: payments}
format: json
rows: {line: lines, tender: tenders}
event_time: paid_at
timezone: Europe/Helsinki
dedupe: {key: [terminal, receipt_no], within: 24h}  # a terminal that lost its reply sends again
columns:
  terminal: {type: text(8), required: true}
  receipt_no: {type: bigint, required: true}
  paid_at: {type: timestamp, required: true}
  total: decimal(12,2)
  product: {type: text(40), from: lines.product, required: true}
  units: {type: int, from: lines.units, required: true}
  price:
    type: decimal(8,2)
    from: lines.price
  amount:
    type: decimal(12,2)
    expr: units * price
  method: {type: text(8), from: tenders.method, required: true}
  paid: {type: "decimal(12,2)", from: tenders.paid, required: true}
checks:
  paid_in_full: sum(paid) == total
deliver:
  fact_sale:
    kind: fact
    partition: day
    columns: [receipt_no, units, amount]
    dimensions:
      dim_terminal: {key: [terminal]}
      dim_product: {key: [product]}
  rush_hours:
    kind: aggregate
    grain: message
    priority: 2
    every: hour
    by: [terminal]
    measures:
      payments: count
      takings: sum(total)
  product_days:
    kind: aggregate
    priority: 2
    every: day
    by: [product]
    measures:
      units: sum(units)
      takings: sum(amount)
  tender_days:
    kind: aggregate
    grain: tender
    priority: 2
    every: day
    by: [method]
    measures:
      tenders: count
      takings: sum(paid)
