# Prices and sales on one subject. Each sale copies the price of its time from the history.
name: shop
source:
  nats: {stream: SHOP, subject: shop}
event_time: at
record_type: kind
columns: {kind: text(8), at: timestamp, product: text(16)}
records:
  price: {columns: {price: "decimal(12,2)"}}
  sale: {columns: {quantity: int}}
deliver:
  dim_product: {kind: dimension, record: price, key: [product], attributes: [price], history: true}
  fact_sale: {kind: fact, record: sale, partition: day, columns: [quantity], dimensions: {dim_product: {key: [product], copy: [price]}}}
