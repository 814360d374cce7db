# One message for each payment at a café's terminals, with a row for each product and each tender.
# {"kind":"payment","terminal":"T03","receipt_no":17,"at":"2026-03-02 08:15:09","total":7.40,
#  "lines":[{"product":"Filter coffee","units":2,"price":3.70}],
#  "tenders":[{"method":"voucher","paid":2.00},{"method":"card","paid":5.40}]}
# Each terminal ends its day with a closing report of its own totals.
name: payments
source:
  nats: {stream: PAYMENTS, subject: payments}
format: json
rows: {line: lines, tender: tenders}
event_time: at
timezone: Europe/Helsinki
dedupe: {key: [kind, terminal, receipt_no], within: 24h}  # a terminal that lost its reply sends again
record_type: kind
columns:
  kind: text(8)
  terminal: {type: text(8), required: true}
  receipt_no: {type: bigint, required: true}
  at: {type: timestamp, required: true}
records:
  payment:
    columns:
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
  closing:
    columns:
      day_payments: {type: int, required: true}
      day_takings: {type: "decimal(12,2)", required: true}
reconcile:
  by: [terminal]
  record: payment
  sequence: receipt_no
  closing:
    record: closing
    totals: {day_payments: count, day_takings: sum(total)}
checks:
  paid_in_full: sum(paid) == total
deliver:
  fact_sale:
    kind: fact
    record: payment
    partition: day
    columns: [receipt_no, units, amount]
    dimensions:
      dim_terminal: {key: [terminal]}
      dim_product: {key: [product]}
  rush_hours:
    kind: aggregate
    record: payment
    grain: message
    priority: 2
    every: hour
    by: [terminal]
    measures:
      payments: count
      takings: sum(total)
  product_days:
    kind: aggregate
    record: payment
    priority: 2
    every: day
    by: [product]
    measures:
      units: sum(units)
      takings: sum(amount)
  tender_days:
    kind: aggregate
    record: payment
    grain: tender
    priority: 2
    every: day
    by: [method]
    measures:
      tenders: count
      takings: sum(paid)
