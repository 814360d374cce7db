name: stock
source: {table: {url: "${BUCKETGATE_TEST_APPLICATION_URL}", name: stock}}
columns:
  change: {type: text(6), from: $operation}
  id: bigint
  title: text(8)
deliver:
  dim_stock: {kind: dimension, key: [id], attributes: [title]}
