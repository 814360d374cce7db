name: visits
source:
  nats: {stream: VISITS, subject: visits}
format: json
bucket: {size: 2}
columns:
  door: {type: text(16), required: true}
deliver:
  fact_visit:
    kind: fact
    columns: [door]
