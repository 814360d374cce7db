# A row for each line of an invoice, with a computed column and local times.
name: invoices
source:
  nats: {stream: INVOICES, subject: invoices}
format: json
rows: lines
event_time: sold_at
timezone: Europe/London
columns:
  invoice: {type: text(16), required: true}
  sold_at: {type: timestamp, from: at, required: true}
  country: text(40)
  customer: bigint
  product: {type: text(16), from: lines.sku, required: true}
  description: {type: text(80), from: lines.description}
  quantity: {type: int, from: lines.qty, required: true}
  price: {type: "decimal(12,3)", from: lines.price, required: true}
  amount: {type: "decimal(18,3)", expr: quantity * price}
deliver:
  fact_invoice_line:
    kind: fact
    partition: day
    columns: [invoice, quantity, price, amount]
    dimensions:
      dim_product: {key: [product], attributes: [description]}
      dim_customer: {key: [customer]}
      dim_country: {key: [country]}
  country_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [country]
    measures:
      invoices: messages
      lines: count
      units: sum(quantity)
      revenue: sum(amount)
      largest_line: max(amount)
  customer_days:
    kind: aggregate
    priority: 2
    every: day
    by: [customer]
    measures: {revenue: sum(amount), mean_price: avg(price)}
