# What the feed sales publishes.
name: relayed
source: {nats: {stream: RELAYED, subject: relayed}}
columns: {txn_id: bigint}
deliver:
  fact_relayed: {kind: fact, columns: [txn_id]}
