# {"ride":1,"dock":"harbour","ended_at":"2026-05-04T08:15:00Z","minutes":12,"fare":2.40}
name: rides
source:
  nats: {stream: RIDES, subject: rides}
format: json
event_time: ended_at
columns:
  ride: {type: bigint, required: true}
  dock: text(32)
  ended_at: {type: timestamp, required: true}
  minutes: int
  fare: decimal(8,2)
deliver:
  fact_ride:
    kind: fact
    partition: day
    columns: [ride, minutes, fare]
    dimensions:
      dim_dock: {key: [dock]}
  dock_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [dock]
    measures:
      rides: count
      fares: sum(fare)
