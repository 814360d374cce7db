-- The application's own table: a row for each step that an order has passed.
CREATE TABLE order_steps (
  order_no varchar(16) NOT NULL,
  step     varchar(16) NOT NULL,
  done_at  timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (order_no, step)
);
