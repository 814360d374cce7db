name: prices
source: {files: {path: incoming/*.csv}}
format: csv
event_time: since
columns: {loaf: text(8), since: timestamp, cents: int}
deliver:
  dim_loaf: {kind: dimension, key: [loaf], attributes: [cents], history: true}
