# How long orders take from being placed to being shipped, kept current from the application's table.
name: orders
source:
  table: {url: "${ORDERS_DATABASE_URL}", name: order_steps}
event_time: done_at
bucket: {max_age: 1s}
columns:
  change: {type: text(6), from: $operation}
  order_no: {type: text(16), required: true}
  step: {type: text(16), required: true}
  done_at: timestamp
deliver:
  # The table as it now is, so that a step which is corrected or taken back counts rightly.
  dim_order_step:
    kind: dimension
    key: [order_no, step]
    attributes: [done_at]
  cycle_times:
    kind: sql
    priority: 2
    setup:
      - create table order_cycles (order_no varchar(16) primary key, shipped_at timestamptz, hours numeric(12,2))
      - create index on order_cycles (shipped_at)
    sql:
      - delete from order_cycles where order_no in (select order_no from {{bucket}})
      - >
        insert into order_cycles
        select order_no, shipped.done_at, extract(epoch from shipped.done_at - placed.done_at) / 3600
        from dim_order_step placed join dim_order_step shipped using (order_no)
        where placed.step = 'placed' and placed.deleted_at is null
        and shipped.step = 'shipped' and shipped.deleted_at is null
        and order_no in (select order_no from {{bucket}})
metrics:
  mean_cycle_hours:
    after: cycle_times
    sql: select avg(hours) from (select hours from order_cycles order by shipped_at desc limit 100) latest
    alerts:
      slow_orders:
        when: value > 48
        description: The last hundred orders took more than two days to ship, on average.
