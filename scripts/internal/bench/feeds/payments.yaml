name: payments
source:
  nats: {stream: PAYMENTS, subject: payments}
event_time: at
erase: [card.cvv]
columns:
  id: bigint
  at: timestamp
  quantity: int
  amount: decimal(12,2)
  card_token: {type: text(64), from: card.pan, protect: token}
  card_shown: {type: text(19), from: card.pan, protect: mask}
deliver:
  fact_payment: {kind: fact, columns: [id, quantity, amount, card_token, card_shown]}
