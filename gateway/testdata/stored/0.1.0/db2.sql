SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA shop;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE shop.article_days (
    period_start timestamp without time zone NOT NULL,
    article bpchar COLLATE pg_catalog."C",
    pieces bigint,
    bg_row_count bigint,
    CONSTRAINT bytes_1908444524 CHECK ((octet_length(article) <= 80))
);
CREATE TABLE shop.bg_log_dim_loaf (
    loaf bpchar NOT NULL COLLATE pg_catalog."C",
    cents integer,
    bg_as_of timestamp without time zone NOT NULL,
    bg_bucket_id bigint NOT NULL,
    CONSTRAINT bytes_2815014445 CHECK ((octet_length(loaf) <= 32))
);
CREATE TABLE shop.bg_part_article_days (
    bucket_id bigint NOT NULL,
    period_start timestamp without time zone NOT NULL,
    article bpchar COLLATE pg_catalog."C",
    pieces bigint,
    bg_row_count bigint,
    CONSTRAINT bytes_1908444524 CHECK ((octet_length(article) <= 80))
);
CREATE TABLE shop.bg_part_kiosk_hours (
    bucket_id bigint NOT NULL,
    period_start timestamp without time zone NOT NULL,
    kiosk bpchar COLLATE pg_catalog."C",
    tickets bigint,
    revenue numeric(31,2),
    bg_row_count bigint,
    CONSTRAINT bytes_2656188660 CHECK ((octet_length(kiosk) <= 32))
);
CREATE TABLE shop.ctrl_action (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    action_no bigint NOT NULL,
    verb bpchar NOT NULL COLLATE pg_catalog."C",
    deliverer bpchar NOT NULL COLLATE pg_catalog."C",
    setting bpchar NOT NULL COLLATE pg_catalog."C",
    acted_by bpchar NOT NULL COLLATE pg_catalog."C",
    reason bpchar NOT NULL COLLATE pg_catalog."C",
    acted_at timestamp without time zone NOT NULL,
    in_force bigint NOT NULL,
    CONSTRAINT bytes_1239015716 CHECK ((octet_length(reason) <= 2000)),
    CONSTRAINT bytes_2552758599 CHECK ((octet_length(verb) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3184271488 CHECK ((octet_length(acted_by) <= 2000)),
    CONSTRAINT bytes_436095875 CHECK ((octet_length(deliverer) <= 64)),
    CONSTRAINT bytes_727194817 CHECK ((octet_length(setting) <= 64))
);
CREATE TABLE shop.ctrl_alert (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    metric bpchar NOT NULL COLLATE pg_catalog."C",
    name bpchar NOT NULL COLLATE pg_catalog."C",
    subject bpchar NOT NULL COLLATE pg_catalog."C",
    state bpchar NOT NULL COLLATE pg_catalog."C",
    since timestamp without time zone NOT NULL,
    last_true_at timestamp without time zone NOT NULL,
    event_count bigint NOT NULL,
    flapping bigint NOT NULL,
    message bpchar NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT bytes_1698178323 CHECK ((octet_length(subject) <= 255)),
    CONSTRAINT bytes_2043703403 CHECK ((octet_length(metric) <= 64)),
    CONSTRAINT bytes_2461312777 CHECK ((octet_length(state) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_354394770 CHECK ((octet_length(message) <= 2000)),
    CONSTRAINT bytes_534853849 CHECK ((octet_length(name) <= 64))
);
CREATE TABLE shop.ctrl_bucket (
    bucket_id bigint NOT NULL,
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    status bpchar NOT NULL COLLATE pg_catalog."C",
    feed_version bigint,
    message_count bigint,
    loaded_count bigint,
    reject_count bigint,
    filtered_count bigint,
    repeated_count bigint,
    shed_count bigint,
    redelivered_count bigint,
    row_count bigint,
    line_count bigint,
    byte_count bigint,
    bucket_size bigint,
    closed_by bpchar COLLATE pg_catalog."C",
    earliest_record timestamp without time zone,
    latest_record timestamp without time zone,
    opened_at timestamp without time zone,
    started_at timestamp without time zone,
    ended_at timestamp without time zone,
    delivered_at timestamp without time zone,
    deleted_at timestamp without time zone,
    retracted_at timestamp without time zone,
    replayed_at timestamp without time zone,
    sample_rate double precision,
    rows_per_sec double precision,
    delivery_rows_per_sec double precision,
    problem bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_1081859649 CHECK ((octet_length(problem) <= 2000)),
    CONSTRAINT bytes_1412319661 CHECK ((octet_length(status) <= 32)),
    CONSTRAINT bytes_3058920660 CHECK ((octet_length(closed_by) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.ctrl_bucket_deliverer (
    bucket_id bigint NOT NULL,
    deliverer_id bigint NOT NULL,
    status bpchar NOT NULL COLLATE pg_catalog."C",
    attempts bigint NOT NULL,
    row_count bigint,
    started_at timestamp without time zone,
    ended_at timestamp without time zone,
    retry_at timestamp without time zone,
    rows_per_sec double precision,
    last_error bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_1412319661 CHECK ((octet_length(status) <= 32)),
    CONSTRAINT bytes_934414845 CHECK ((octet_length(last_error) <= 2000))
);
CREATE TABLE shop.ctrl_bucket_span (
    bucket_id bigint NOT NULL,
    scope bpchar NOT NULL COLLATE pg_catalog."C",
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    spans bytea NOT NULL,
    CONSTRAINT bytes_1780323000 CHECK ((octet_length(spans) <= 33554432)),
    CONSTRAINT bytes_2812425076 CHECK ((octet_length(scope) <= 255)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.ctrl_channel (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    channel bpchar NOT NULL COLLATE pg_catalog."C",
    sent_no bigint NOT NULL,
    attempts bigint NOT NULL,
    taken_until timestamp without time zone NOT NULL,
    last_error bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_1024024242 CHECK ((octet_length(channel) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_934414845 CHECK ((octet_length(last_error) <= 2000))
);
CREATE TABLE shop.ctrl_column (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    column_name bpchar NOT NULL COLLATE pg_catalog."C",
    column_type bpchar NOT NULL COLLATE pg_catalog."C",
    meaning bpchar NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT bytes_1986546959 CHECK ((octet_length(column_type) <= 32)),
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64)),
    CONSTRAINT bytes_3714813311 CHECK ((octet_length(column_name) <= 64)),
    CONSTRAINT bytes_992093139 CHECK ((octet_length(meaning) <= 255))
);
CREATE TABLE shop.ctrl_counter (
    name bpchar NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL,
    CONSTRAINT bytes_534853849 CHECK ((octet_length(name) <= 64))
);
CREATE TABLE shop.ctrl_dedupe (
    key_hash bpchar NOT NULL COLLATE pg_catalog."C",
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    seen_at timestamp without time zone NOT NULL,
    bucket_id bigint NOT NULL,
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_370984030 CHECK ((octet_length(key_hash) <= 32))
);
CREATE TABLE shop.ctrl_deliverer (
    deliverer_id bigint NOT NULL,
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    name bpchar NOT NULL COLLATE pg_catalog."C",
    kind bpchar NOT NULL COLLATE pg_catalog."C",
    priority bigint NOT NULL,
    target bpchar NOT NULL COLLATE pg_catalog."C",
    description bpchar NOT NULL COLLATE pg_catalog."C",
    status bpchar NOT NULL COLLATE pg_catalog."C",
    row_count bigint NOT NULL,
    change_no bigint NOT NULL,
    retracted_count bigint,
    CONSTRAINT bytes_1412319661 CHECK ((octet_length(status) <= 32)),
    CONSTRAINT bytes_166203486 CHECK ((octet_length(kind) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3705526367 CHECK ((octet_length(description) <= 2000)),
    CONSTRAINT bytes_4095329439 CHECK ((octet_length(target) <= 64)),
    CONSTRAINT bytes_534853849 CHECK ((octet_length(name) <= 64))
);
CREATE TABLE shop.ctrl_feed (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    feed_version bigint NOT NULL,
    commit_no bigint NOT NULL,
    pruned_commit_no bigint NOT NULL,
    pruned_bucket_id bigint NOT NULL,
    message_count bigint NOT NULL,
    loaded_count bigint NOT NULL,
    reject_count bigint NOT NULL,
    filtered_count bigint NOT NULL,
    repeated_count bigint NOT NULL,
    shed_count bigint NOT NULL,
    redelivered_count bigint NOT NULL,
    row_count bigint NOT NULL,
    pruned_message_count bigint NOT NULL,
    withdrawn_message_count bigint,
    withdrawn_loaded_count bigint,
    withdrawn_reject_count bigint,
    withdrawn_filtered_count bigint,
    withdrawn_repeated_count bigint,
    withdrawn_shed_count bigint,
    withdrawn_redelivered_count bigint,
    withdrawn_row_count bigint,
    bucket_size bigint,
    reject_floor bigint,
    sampled_bucket_id bigint,
    committed_at timestamp without time zone,
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.ctrl_feed_version (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    feed_version bigint NOT NULL,
    definition text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3711386724 CHECK ((octet_length(definition) <= 4194304))
);
CREATE TABLE shop.ctrl_file (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    file_key bpchar NOT NULL COLLATE pg_catalog."C",
    scope bpchar NOT NULL COLLATE pg_catalog."C",
    file_path text NOT NULL,
    byte_count bigint NOT NULL,
    modified_ns bigint NOT NULL,
    record_count bigint NOT NULL,
    last_record bigint NOT NULL,
    finished bigint NOT NULL,
    followed bigint NOT NULL,
    inode bigint NOT NULL,
    commit_no bigint NOT NULL,
    content_hash bpchar NOT NULL COLLATE pg_catalog."C",
    written_by bpchar NOT NULL COLLATE pg_catalog."C",
    head bpchar NOT NULL COLLATE pg_catalog."C",
    problem bpchar NOT NULL COLLATE pg_catalog."C",
    written_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_1081859649 CHECK ((octet_length(problem) <= 2000)),
    CONSTRAINT bytes_1559592969 CHECK ((octet_length(file_path) <= 4194304)),
    CONSTRAINT bytes_264409611 CHECK ((octet_length(head) <= 2000)),
    CONSTRAINT bytes_2812425076 CHECK ((octet_length(scope) <= 255)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3246513484 CHECK ((octet_length(content_hash) <= 32)),
    CONSTRAINT bytes_3512267766 CHECK ((octet_length(file_key) <= 32)),
    CONSTRAINT bytes_4047701066 CHECK ((octet_length(written_by) <= 32))
);
CREATE TABLE shop.ctrl_format (
    format_version bigint NOT NULL
);
CREATE TABLE shop.ctrl_gap (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    scope bpchar NOT NULL COLLATE pg_catalog."C",
    born bigint NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    found_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_2812425076 CHECK ((octet_length(scope) <= 255)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.ctrl_gateway (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    gateway bpchar NOT NULL COLLATE pg_catalog."C",
    roles bpchar NOT NULL COLLATE pg_catalog."C",
    feed_version bigint NOT NULL,
    bucket_size bigint NOT NULL,
    staging_cap bigint NOT NULL,
    size_origin bpchar NOT NULL COLLATE pg_catalog."C",
    problem bpchar NOT NULL COLLATE pg_catalog."C",
    party bpchar NOT NULL COLLATE pg_catalog."C",
    seen_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_1081859649 CHECK ((octet_length(problem) <= 2000)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3184424562 CHECK ((octet_length(roles) <= 64)),
    CONSTRAINT bytes_364765567 CHECK ((octet_length(gateway) <= 255)),
    CONSTRAINT bytes_3900163577 CHECK ((octet_length(size_origin) <= 255)),
    CONSTRAINT bytes_419129465 CHECK ((octet_length(party) <= 32))
);
CREATE TABLE shop.ctrl_index (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    index_name bpchar NOT NULL COLLATE pg_catalog."C",
    partition_name bpchar NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT bytes_1225731398 CHECK ((octet_length(index_name) <= 64)),
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64)),
    CONSTRAINT bytes_3934120371 CHECK ((octet_length(partition_name) <= 64))
);
CREATE TABLE shop.ctrl_insert_time (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    insert_no bigint NOT NULL,
    microseconds bigint NOT NULL,
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64))
);
CREATE TABLE shop.ctrl_metric (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    metric bpchar NOT NULL COLLATE pg_catalog."C",
    reading_no bigint NOT NULL,
    label bpchar NOT NULL COLLATE pg_catalog."C",
    metric_value double precision NOT NULL,
    measured_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_2043703403 CHECK ((octet_length(metric) <= 64)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_380097109 CHECK ((octet_length(label) <= 255))
);
CREATE TABLE shop.ctrl_notification (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    notification_no bigint NOT NULL,
    job bpchar NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3546858553 CHECK ((octet_length(body) <= 4194304)),
    CONSTRAINT bytes_3848508862 CHECK ((octet_length(job) <= 64))
);
CREATE TABLE shop.ctrl_partition (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    partition_name bpchar NOT NULL COLLATE pg_catalog."C",
    starts_at timestamp without time zone NOT NULL,
    ends_at timestamp without time zone NOT NULL,
    status bpchar NOT NULL COLLATE pg_catalog."C",
    changed_at timestamp without time zone,
    backed_up_as_of timestamp without time zone,
    kept_until timestamp without time zone,
    CONSTRAINT bytes_1412319661 CHECK ((octet_length(status) <= 32)),
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64)),
    CONSTRAINT bytes_3934120371 CHECK ((octet_length(partition_name) <= 64))
);
CREATE TABLE shop.ctrl_partition_bucket (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    bucket_id bigint NOT NULL,
    starts_at timestamp without time zone NOT NULL,
    row_count bigint NOT NULL,
    dropped_count bigint NOT NULL,
    retractions bigint NOT NULL,
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64))
);
CREATE TABLE shop.ctrl_realtime (
    table_name bpchar NOT NULL COLLATE pg_catalog."C",
    view_name bpchar NOT NULL COLLATE pg_catalog."C",
    copied_count bigint NOT NULL,
    oldest_at timestamp without time zone,
    refreshed_at timestamp without time zone,
    CONSTRAINT bytes_3074056360 CHECK ((octet_length(table_name) <= 64)),
    CONSTRAINT bytes_3990640764 CHECK ((octet_length(view_name) <= 64))
);
CREATE TABLE shop.ctrl_receipt (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    scope bpchar NOT NULL COLLATE pg_catalog."C",
    commit_no bigint NOT NULL,
    receipts bytea NOT NULL,
    confirmed_at timestamp without time zone,
    CONSTRAINT bytes_236983900 CHECK ((octet_length(receipts) <= 33554432)),
    CONSTRAINT bytes_2812425076 CHECK ((octet_length(scope) <= 255)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.ctrl_reject (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    bucket_id bigint NOT NULL,
    message_no bigint NOT NULL,
    origin bpchar NOT NULL COLLATE pg_catalog."C",
    reason bpchar NOT NULL COLLATE pg_catalog."C",
    payload bytea NOT NULL,
    envelope bytea NOT NULL,
    rejected_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_1239015716 CHECK ((octet_length(reason) <= 2000)),
    CONSTRAINT bytes_1963344745 CHECK ((octet_length(envelope) <= 134217728)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3096230798 CHECK ((octet_length(payload) <= 134217728)),
    CONSTRAINT bytes_3129334194 CHECK ((octet_length(origin) <= 2000))
);
CREATE TABLE shop.ctrl_run (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    kind bpchar NOT NULL COLLATE pg_catalog."C",
    name bpchar NOT NULL COLLATE pg_catalog."C",
    run_no bigint NOT NULL,
    status bpchar NOT NULL COLLATE pg_catalog."C",
    started_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone NOT NULL,
    error_text bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_1412319661 CHECK ((octet_length(status) <= 32)),
    CONSTRAINT bytes_166203486 CHECK ((octet_length(kind) <= 32)),
    CONSTRAINT bytes_2028731493 CHECK ((octet_length(error_text) <= 2000)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_534853849 CHECK ((octet_length(name) <= 64))
);
CREATE TABLE shop.ctrl_setup (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    statement_hash bpchar NOT NULL COLLATE pg_catalog."C",
    statement_text bpchar NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_3293268431 CHECK ((octet_length(statement_text) <= 2000)),
    CONSTRAINT bytes_68884135 CHECK ((octet_length(statement_hash) <= 32))
);
CREATE TABLE shop.ctrl_task (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    kind bpchar NOT NULL COLLATE pg_catalog."C",
    name bpchar NOT NULL COLLATE pg_catalog."C",
    schedule bpchar NOT NULL COLLATE pg_catalog."C",
    run_count bigint NOT NULL,
    success_count bigint NOT NULL,
    failure_count bigint NOT NULL,
    failing_count bigint NOT NULL,
    followed_no bigint NOT NULL,
    requested_no bigint NOT NULL,
    due_at timestamp without time zone,
    started_at timestamp without time zone,
    ended_at timestamp without time zone,
    succeeded_at timestamp without time zone,
    last_error bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_166203486 CHECK ((octet_length(kind) <= 32)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64)),
    CONSTRAINT bytes_483405054 CHECK ((octet_length(schedule) <= 2000)),
    CONSTRAINT bytes_534853849 CHECK ((octet_length(name) <= 64)),
    CONSTRAINT bytes_934414845 CHECK ((octet_length(last_error) <= 2000))
);
CREATE TABLE shop.ctrl_transfer (
    bucket_id bigint NOT NULL,
    first_message_no bigint NOT NULL,
    last_message_no bigint NOT NULL,
    to_bucket_id bigint
);
CREATE TABLE shop.ctrl_unread (
    feed bpchar NOT NULL COLLATE pg_catalog."C",
    field_name bpchar NOT NULL COLLATE pg_catalog."C",
    feed_version bigint NOT NULL,
    seen_count bigint NOT NULL,
    seen_at timestamp without time zone NOT NULL,
    CONSTRAINT bytes_2422291243 CHECK ((octet_length(field_name) <= 255)),
    CONSTRAINT bytes_3086714038 CHECK ((octet_length(feed) <= 64))
);
CREATE TABLE shop.dim_article (
    article_key bigint NOT NULL,
    article bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_1908444524 CHECK ((octet_length(article) <= 80))
);
ALTER TABLE shop.dim_article ALTER COLUMN article_key ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME shop.dim_article_article_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shop.dim_kiosk (
    kiosk_key bigint NOT NULL,
    kiosk bpchar COLLATE pg_catalog."C",
    CONSTRAINT bytes_2656188660 CHECK ((octet_length(kiosk) <= 32))
);
ALTER TABLE shop.dim_kiosk ALTER COLUMN kiosk_key ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME shop.dim_kiosk_kiosk_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shop.dim_loaf (
    loaf_key bigint NOT NULL,
    loaf bpchar COLLATE pg_catalog."C",
    cents integer,
    valid_from timestamp without time zone,
    valid_to timestamp without time zone,
    bg_joined_at timestamp without time zone,
    CONSTRAINT bytes_2815014445 CHECK ((octet_length(loaf) <= 32))
);
ALTER TABLE shop.dim_loaf ALTER COLUMN loaf_key ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME shop.dim_loaf_loaf_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shop.fact_item (
    bucket_id bigint NOT NULL,
    sold_at timestamp without time zone NOT NULL,
    ticket_no bigint,
    pieces integer,
    cost numeric(9,2),
    kiosk_key bigint,
    article_key bigint
);
CREATE TABLE shop.fact_ticket (
    bucket_id bigint NOT NULL,
    sold_at timestamp without time zone NOT NULL,
    ticket_no bigint,
    price numeric(9,2),
    kiosk_key bigint
);
CREATE TABLE shop.kiosk_hours (
    period_start timestamp without time zone NOT NULL,
    kiosk bpchar COLLATE pg_catalog."C",
    tickets bigint,
    revenue numeric(31,2),
    bg_row_count bigint,
    CONSTRAINT bytes_2656188660 CHECK ((octet_length(kiosk) <= 32))
);
CREATE TABLE shop.stage_kiosks (
    bucket_id bigint NOT NULL,
    kiosk bpchar COLLATE pg_catalog."C",
    ticket_no bigint,
    sold_at timestamp without time zone,
    price numeric(9,2),
    article bpchar COLLATE pg_catalog."C",
    pieces integer,
    cost numeric(9,2),
    bg_message_no integer,
    bg_line_no integer,
    bg_minute timestamp without time zone,
    bg_hour timestamp without time zone,
    bg_day timestamp without time zone,
    bg_month timestamp without time zone,
    CONSTRAINT bytes_1908444524 CHECK ((octet_length(article) <= 80)),
    CONSTRAINT bytes_2656188660 CHECK ((octet_length(kiosk) <= 32))
);
CREATE TABLE shop.stage_prices (
    bucket_id bigint NOT NULL,
    loaf bpchar COLLATE pg_catalog."C",
    since timestamp without time zone,
    cents integer,
    bg_message_no integer,
    bg_line_no integer,
    bg_minute timestamp without time zone,
    bg_hour timestamp without time zone,
    bg_day timestamp without time zone,
    bg_month timestamp without time zone,
    CONSTRAINT bytes_2815014445 CHECK ((octet_length(loaf) <= 32))
);
INSERT INTO shop.article_days VALUES
	('2026-02-01 04:00:00', 'A4', 10, 6),
	('2026-02-01 04:00:00', 'A3', 10, 6),
	('2026-02-01 04:00:00', 'A2', 10, 6),
	('2026-02-01 04:00:00', 'A1', 10, 6),
	('2026-02-01 04:00:00', 'A0', 10, 6);
INSERT INTO shop.bg_log_dim_loaf VALUES
	('rye', 320, '2020-02-01 00:00:00', 33),
	('rye', 300, '2020-01-01 00:00:00', 33);
INSERT INTO shop.bg_part_article_days VALUES
	(1, '2026-02-01 04:00:00', 'A0', 5, 3),
	(1, '2026-02-01 04:00:00', 'A1', 5, 4),
	(1, '2026-02-01 04:00:00', 'A2', 6, 4),
	(1, '2026-02-01 04:00:00', 'A3', 8, 4),
	(1, '2026-02-01 04:00:00', 'A4', 6, 3),
	(2, '2026-02-01 04:00:00', 'A0', 5, 3),
	(2, '2026-02-01 04:00:00', 'A1', 5, 2),
	(2, '2026-02-01 04:00:00', 'A2', 4, 2),
	(2, '2026-02-01 04:00:00', 'A3', 2, 2),
	(2, '2026-02-01 04:00:00', 'A4', 4, 3);
INSERT INTO shop.bg_part_kiosk_hours VALUES
	(1, '2026-02-02 00:00:00', 'K0', 2, 3.51, 2),
	(1, '2026-02-02 00:00:00', 'K1', 2, 1.02, 2),
	(1, '2026-02-02 00:00:00', 'K2', 2, 3.49, 2),
	(1, '2026-02-02 01:00:00', 'K0', 2, 4.33, 2),
	(1, '2026-02-02 01:00:00', 'K1', 2, 7.66, 2),
	(1, '2026-02-02 01:00:00', 'K2', 1, 0.00, 1),
	(1, '2026-02-02 02:00:00', 'K2', 1, 5.19, 1),
	(2, '2026-02-02 02:00:00', 'K0', 2, 6.03, 2),
	(2, '2026-02-02 02:00:00', 'K1', 2, 1.86, 2),
	(2, '2026-02-02 02:00:00', 'K2', 1, 3.87, 1),
	(2, '2026-02-02 03:00:00', 'K0', 1, 4.43, 1),
	(2, '2026-02-02 03:00:00', 'K1', 1, 6.87, 1),
	(2, '2026-02-02 03:00:00', 'K2', 1, 2.14, 1);
INSERT INTO shop.ctrl_alert VALUES
	('kiosks', '', 'rejects', '', 'firing', '2026-12-31 07:05:36.401712', '2026-12-31 07:05:37.98606', 2, 0, 'messages are being rejected (2 in all); `bucketgate rejects list kiosks` shows why');
INSERT INTO shop.ctrl_bucket VALUES
	(5, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(6, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(7, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(8, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(9, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(10, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(11, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(12, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(13, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(14, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(15, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(16, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(17, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(18, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(19, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(20, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(21, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(22, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(23, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(24, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(25, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(26, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(27, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(28, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(29, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(30, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(31, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(32, 'kiosks', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(2, 'kiosks', 'deleted', 1, 11, 8, 1, 0, 2, 0, 0, 14, 12, 3375, 20, 'drain', '2026-02-02 02:12:00', '2026-02-02 03:29:00', '2026-12-31 07:05:35.633908', '2026-12-31 07:05:35.839561', '2026-12-31 07:05:35.960791', '2026-12-31 07:05:36.109041', '2026-12-31 07:05:36.255163', NULL, NULL, 1, 238.48932954448742, 222.8306560230012, NULL),
	(1, 'kiosks', 'deleted', 1, 12, 12, 0, 0, 0, 0, 0, 21, 18, 3639, 20, 'size', '2026-02-02 00:00:00', '2026-02-02 02:01:00', '2026-12-31 07:05:35.623279', '2026-12-31 07:05:35.72252', '2026-12-31 07:05:35.803369', '2026-12-31 07:05:35.975029', '2026-12-31 07:05:36.325138', NULL, NULL, 1, 3281.0997871503696, 1390.5016685026806, NULL),
	(34, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(35, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(36, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(37, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(38, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(39, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(40, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(41, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(42, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(43, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(44, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(45, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(46, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(47, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(48, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(49, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(50, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(51, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(52, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(53, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(54, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(55, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(56, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(57, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(58, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(59, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(60, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(61, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(62, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(63, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(64, 'prices', 'created', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(33, 'prices', 'deleted', 1, 2, 2, 0, 0, 0, 0, 0, 2, 2, 376, 20, 'drain', '2020-01-01 00:00:00', '2020-02-01 00:00:00', '2026-12-31 07:05:36.993145', '2026-12-31 07:05:37.022773', '2026-12-31 07:05:37.05603', '2026-12-31 07:05:37.121369', '2026-12-31 07:05:37.459423', NULL, NULL, 1, 138.3930190132633, 82.20655210060141, NULL),
	(3, 'kiosks', 'loaded', 1, 12, 12, 0, 0, 0, 0, 0, 21, 18, 3641, 20, 'size', '2026-02-02 03:40:00', '2026-02-02 05:41:00', '2026-12-31 07:05:37.662057', '2026-12-31 07:05:37.66741', '2026-12-31 07:05:37.708169', NULL, NULL, NULL, NULL, 1, 908.2298992829265, NULL, NULL),
	(4, 'kiosks', 'loaded', 1, 11, 8, 1, 0, 2, 0, 0, 14, 12, 3466, 20, 'drain', '2026-02-02 05:52:00', '2026-02-02 07:09:00', '2026-12-31 07:05:37.667554', '2026-12-31 07:05:37.877757', '2026-12-31 07:05:37.92239', NULL, NULL, NULL, NULL, 1, 801.4364030160342, NULL, NULL);
INSERT INTO shop.ctrl_bucket_deliverer VALUES
	(1, 2, 'done', 1, 18, '2026-12-31 07:05:35.909163', '2026-12-31 07:05:35.91545', NULL, 2863.5868366003942, NULL),
	(1, 1, 'done', 1, 12, '2026-12-31 07:05:35.932072', '2026-12-31 07:05:35.935848', NULL, 3178.1209677590223, NULL),
	(1, 3, 'done', 1, 12, '2026-12-31 07:05:35.942884', '2026-12-31 07:05:35.945337', NULL, 4896.943817363584, NULL),
	(1, 4, 'done', 1, 18, '2026-12-31 07:05:35.972023', '2026-12-31 07:05:35.974615', NULL, 6948.959123134011, NULL),
	(2, 1, 'done', 1, 8, '2026-12-31 07:05:35.982759', '2026-12-31 07:05:36.005513', NULL, 351.62008293926607, NULL),
	(2, 2, 'done', 1, 12, '2026-12-31 07:05:36.030866', '2026-12-31 07:05:36.066943', NULL, 332.636266317576, NULL),
	(2, 4, 'done', 1, 12, '2026-12-31 07:05:36.074821', '2026-12-31 07:05:36.077101', NULL, 5264.185334418341, NULL),
	(2, 3, 'done', 1, 8, '2026-12-31 07:05:36.106871', '2026-12-31 07:05:36.108594', NULL, 4648.041576731904, NULL),
	(33, 5, 'done', 1, 2, '2026-12-31 07:05:37.095161', '2026-12-31 07:05:37.119492', NULL, 82.20655210060141, NULL),
	(3, 1, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(3, 2, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(3, 4, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(3, 3, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, 1, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, 2, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, 4, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, 3, 'waiting', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO shop.ctrl_bucket_span VALUES
	(33, 'file/d0080023c1f92c02ed79af6b8664c1f3', 'prices', 1, 2, '\x010202');
INSERT INTO shop.ctrl_channel VALUES
	('kiosks', 'log', 1, 0, '2026-12-31 07:05:21.416052', NULL),
	('prices', 'log', 0, 0, '2026-12-31 06:55:36.949504', NULL);
INSERT INTO shop.ctrl_column VALUES
	('stage_kiosks', 'bucket_id', 'bigint', ''),
	('stage_kiosks', 'kiosk', 'text(8)', ''),
	('stage_kiosks', 'ticket_no', 'bigint', ''),
	('stage_kiosks', 'sold_at', 'timestamp', ''),
	('stage_kiosks', 'price', 'decimal(9,2)', ''),
	('stage_kiosks', 'article', 'text(20)', ''),
	('stage_kiosks', 'pieces', 'int', ''),
	('stage_kiosks', 'cost', 'decimal(9,2)', ''),
	('stage_kiosks', 'bg_message_no', 'int', ''),
	('stage_kiosks', 'bg_line_no', 'int', ''),
	('stage_kiosks', 'bg_minute', 'timestamp', ''),
	('stage_kiosks', 'bg_hour', 'timestamp', ''),
	('stage_kiosks', 'bg_day', 'timestamp', ''),
	('stage_kiosks', 'bg_month', 'timestamp', ''),
	('dim_kiosk', 'kiosk_key', 'bigint', 'key: the surrogate'),
	('dim_kiosk', 'kiosk', 'text(8)', 'key: a business key'),
	('fact_ticket', 'bucket_id', 'bigint', ''),
	('fact_ticket', 'sold_at', 'timestamp', 'key: the event time of a message, partitioned'),
	('fact_ticket', 'ticket_no', 'bigint', ''),
	('fact_ticket', 'price', 'decimal(9,2)', ''),
	('fact_ticket', 'kiosk_key', 'bigint', 'a member of dim_kiosk'),
	('dim_article', 'article_key', 'bigint', 'key: the surrogate'),
	('dim_article', 'article', 'text(20)', 'key: a business key'),
	('fact_item', 'bucket_id', 'bigint', ''),
	('fact_item', 'sold_at', 'timestamp', 'key: the event time of a line, partitioned'),
	('fact_item', 'ticket_no', 'bigint', ''),
	('fact_item', 'pieces', 'int', ''),
	('fact_item', 'cost', 'decimal(9,2)', ''),
	('fact_item', 'kiosk_key', 'bigint', 'a member of dim_kiosk'),
	('fact_item', 'article_key', 'bigint', 'a member of dim_article'),
	('kiosk_hours', 'period_start', 'timestamp', 'key: the start of each hour, at message grain'),
	('kiosk_hours', 'kiosk', 'text(8)', 'key: a group'),
	('kiosk_hours', 'tickets', 'bigint', 'count'),
	('kiosk_hours', 'revenue', 'decimal(0,2)', 'sum(price)'),
	('kiosk_hours', 'bg_row_count', 'bigint', 'count'),
	('bg_part_kiosk_hours', 'bucket_id', 'bigint', ''),
	('bg_part_kiosk_hours', 'period_start', 'timestamp', 'key: the start of each hour, at message grain'),
	('bg_part_kiosk_hours', 'kiosk', 'text(8)', 'key: a group'),
	('bg_part_kiosk_hours', 'tickets', 'bigint', 'count'),
	('bg_part_kiosk_hours', 'revenue', 'decimal(0,2)', 'sum(price)'),
	('bg_part_kiosk_hours', 'bg_row_count', 'bigint', 'count'),
	('article_days', 'period_start', 'timestamp', 'key: the start of each day, at line grain'),
	('article_days', 'article', 'text(20)', 'key: a group'),
	('article_days', 'pieces', 'bigint', 'sum(pieces)'),
	('article_days', 'bg_row_count', 'bigint', 'count'),
	('bg_part_article_days', 'bucket_id', 'bigint', ''),
	('bg_part_article_days', 'period_start', 'timestamp', 'key: the start of each day, at line grain'),
	('bg_part_article_days', 'article', 'text(20)', 'key: a group'),
	('bg_part_article_days', 'pieces', 'bigint', 'sum(pieces)'),
	('bg_part_article_days', 'bg_row_count', 'bigint', 'count'),
	('stage_prices', 'bucket_id', 'bigint', ''),
	('stage_prices', 'loaf', 'text(8)', ''),
	('stage_prices', 'since', 'timestamp', ''),
	('stage_prices', 'cents', 'int', ''),
	('stage_prices', 'bg_message_no', 'int', ''),
	('stage_prices', 'bg_line_no', 'int', ''),
	('stage_prices', 'bg_minute', 'timestamp', ''),
	('stage_prices', 'bg_hour', 'timestamp', ''),
	('stage_prices', 'bg_day', 'timestamp', ''),
	('stage_prices', 'bg_month', 'timestamp', ''),
	('dim_loaf', 'loaf_key', 'bigint', 'key: the surrogate'),
	('dim_loaf', 'loaf', 'text(8)', 'key: a business key'),
	('dim_loaf', 'cents', 'int', ''),
	('dim_loaf', 'valid_from', 'timestamp', 'key: the start of a version, with history: true'),
	('dim_loaf', 'valid_to', 'timestamp', ''),
	('dim_loaf', 'bg_joined_at', 'timestamp', ''),
	('bg_log_dim_loaf', 'loaf', 'text(8)', 'key: a business key'),
	('bg_log_dim_loaf', 'cents', 'int', ''),
	('bg_log_dim_loaf', 'bg_as_of', 'timestamp', ''),
	('bg_log_dim_loaf', 'bg_bucket_id', 'bigint', '');
INSERT INTO shop.ctrl_counter VALUES
	('bg_inherited', 0),
	('dim_article', 0),
	('dim_kiosk', 0),
	('bg_deliverer', 5),
	('dim_loaf', 0),
	('bg_ddl', 0),
	('bg_bucket', 64),
	('bg_notification', 1);
INSERT INTO shop.ctrl_dedupe VALUES
	('71f74aa3132a810de8b1a7982021b86a', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('8f21b60d2624997b8aee7abad9bf2462', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('3a3db883e110dd17cc2cf7ce234c4581', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('e71a53b126463ba1ec1c1223ef21efc5', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('76b00af1aa72a2e775f7f8a7fac037ae', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('7312f67dd99a4fb53aad123695e7590a', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('8b6afa90ded651bd0781863186f915fe', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('ef268bd7c0d13560cff4791926629a9f', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('1e89b263f549ee80dfe5ed9a3e867b0a', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('c5083965af3fa9965253a7b8ce1a121e', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('5786caf68f8f7d949cf625c71350e33d', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('86eb1be78fb9a199314b2cae16043dcf', 'kiosks', '2026-12-31 07:05:35.801108', 1),
	('47b84e539569439beaf7157dd8dc9f3e', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('8b6bb7783b19d0cbaf12b8b6b595a3bf', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('a8a7b5069d047b2deca20e9c599dd263', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('7be8ff26f89559ad2d0f7805048f8f96', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('731f1dfc6bde8343be21daf821a47763', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('61a74e6c68e7369da2a9c67d91fa1d17', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('686fca7ffc210e8f61cc710ea91a5dd7', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('9082f81cec1c3500a51911056e2a4b0c', 'kiosks', '2026-12-31 07:05:35.934674', 2),
	('3d4d600309dfdfef2167feb5693a46a4', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('5e5c4662c8456158e30309f90d3c4fa9', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('133bfa7149b895f7e25d5b3e2f3480ad', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('9501caec4d1f33776dd96cd27b1b1a20', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('bd74a9dcb5cfa24c21fe63157375e77b', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('1c610198353adde3bfacf87929648b7b', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('8956eea7dfcb4395d582714ce978f2f9', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('d260930be162148592d6b11c11e7e625', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('6b62ca6040b50ada4c18bc9b5d57f932', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('594fcf9a33afc070ea3111f4eea0bac2', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('99a66d55e19a250740885b1699069d22', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('c8323efd161ded177cc29cea3a4cf148', 'kiosks', '2026-12-31 07:05:37.699421', 3),
	('fe34b8d9e57314610ddde1def3df90fd', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('c78956ad3ad7cbde9932fe41cf6c9de7', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('4eb9869749bf7ad2b7acd0305e3e0d54', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('46dba05bf87ac4d2308a74190311754f', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('889050dac7e542376a2cc57fca8b57a9', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('22e1f052c89508a5f61e815e91aa4bbd', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('405e486f9a83ce980bfb00a6f3e3e90c', 'kiosks', '2026-12-31 07:05:37.915408', 4),
	('3f023b1c95b6800641ed164d0edf1063', 'kiosks', '2026-12-31 07:05:37.915408', 4);
INSERT INTO shop.ctrl_deliverer VALUES
	(1, 'kiosks', 'fact_ticket', 'fact', 1, 'fact_ticket', '', 'active', 20, 2, NULL),
	(2, 'kiosks', 'fact_item', 'fact', 1, 'fact_item', '', 'active', 30, 2, NULL),
	(4, 'kiosks', 'article_days', 'aggregate', 2, 'article_days', '', 'active', 30, 2, NULL),
	(3, 'kiosks', 'kiosk_hours', 'aggregate', 2, 'kiosk_hours', '', 'active', 20, 2, NULL),
	(5, 'prices', 'dim_loaf', 'dimension', 1, 'dim_loaf', '', 'active', 2, 1, NULL);
INSERT INTO shop.ctrl_feed VALUES
	('prices', 1, 1, 0, 0, 2, 2, 0, 0, 0, 0, 0, 2, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-31 07:05:37.054775'),
	('kiosks', 1, 4, 0, 0, 46, 40, 2, 0, 4, 0, 0, 70, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-31 07:05:37.921975');
INSERT INTO shop.ctrl_feed_version VALUES
	('kiosks', 1, '{"name": "kiosks", "format": "json", "rows": "items", "event_time": "sold_at", "timezone": "America/Halifax", "dedupe": {"key": ["kiosk", "ticket_no"], "within": "876000h"}, "columns": {"kiosk": {"type": "text(8)", "required": "true"}, "ticket_no": {"type": "bigint", "required": "true"}, "sold_at": {"type": "timestamp", "required": "true"}, "price": "decimal(9,2)", "article": {"type": "text(20)", "from": "items.article"}, "pieces": {"type": "int", "from": "items.pieces"}, "cost": {"type": "decimal(9,2)", "from": "items.cost"}}, "deliver": {"fact_ticket": {"kind": "fact", "grain": "message", "partition": "day", "columns": ["ticket_no", "price"], "dimensions": {"dim_kiosk": {"key": ["kiosk"]}}}, "fact_item": {"kind": "fact", "partition": "day", "columns": ["ticket_no", "pieces", "cost"], "dimensions": {"dim_kiosk": {"key": ["kiosk"]}, "dim_article": {"key": ["article"]}}}, "kiosk_hours": {"kind": "aggregate", "grain": "message", "priority": "2", "every": "hour", "by": ["kiosk"], "measures": {"tickets": "count", "revenue": "sum(price)"}}, "article_days": {"kind": "aggregate", "priority": "2", "every": "day", "by": ["article"], "measures": {"pieces": "sum(pieces)"}}}}', '2026-12-31 07:05:35.479027'),
	('prices', 1, '{"name": "prices", "format": "csv", "event_time": "since", "columns": {"loaf": "text(8)", "since": "timestamp", "cents": "int"}, "deliver": {"dim_loaf": {"kind": "dimension", "key": ["loaf"], "attributes": ["cents"], "history": "true"}}}', '2026-12-31 07:05:36.843594');
INSERT INTO shop.ctrl_file VALUES
	('prices', '3a974e0edd86722e8f9abcbe1016d078', 'file/d0080023c1f92c02ed79af6b8664c1f3', 'prices.csv', 75, 1798700736655101392, 2, 1911790000, 1, 0, 0, 1, 'd0080023c1f92c02ed79af6b8664c1f3', 'IGKSTOK7LOP5QUCPMVLP4Z2RNF', 'cf4805b74f75a3ceefa7f109', '', '2026-12-31 07:05:37.054152');
INSERT INTO shop.ctrl_format VALUES
	(1);
INSERT INTO shop.ctrl_notification VALUES
	('kiosks', 1, '', '{"version":1,"id":"EVLXPSR2NMKTXFXI23XUCOFERE","feed":"kiosks","alert":"rejects","state":"firing","at":"2026-12-31T07:05:36.401712Z","text":"[FIRING] rejects in feed kiosks: messages are being rejected (1 in all); `bucketgate rejects list kiosks` shows why"}', '2026-12-31 07:05:36.401712');
INSERT INTO shop.ctrl_partition VALUES
	('fact_ticket', 'fact_ticket_20260201', '2026-02-01 04:00:00', '2026-02-02 04:00:00', 'present', '2026-12-31 07:05:35.9977', '2026-12-31 07:05:35.9977', NULL),
	('fact_item', 'fact_item_20260201', '2026-02-01 04:00:00', '2026-02-02 04:00:00', 'present', '2026-12-31 07:05:36.061477', '2026-12-31 07:05:36.061477', NULL);
INSERT INTO shop.ctrl_partition_bucket VALUES
	('fact_item', 1, '2026-02-01 04:00:00', 18, 0, 0),
	('fact_ticket', 1, '2026-02-01 04:00:00', 12, 0, 0),
	('fact_ticket', 2, '2026-02-01 04:00:00', 8, 0, 0),
	('fact_item', 2, '2026-02-01 04:00:00', 12, 0, 0);
INSERT INTO shop.ctrl_receipt VALUES
	('kiosks', 'digests/1', 1, '\x01b3216cd0236c78625dccdef58321f2e6c9c14a5b518f697c4e57373249a7eea0fae66f19f3b569ae63d45781da8a98ba449fb9fdf3a3bbb0c29c06647b1a6c10dc3b3bb84242c628fcb8f53066119f81e4448e57f5829888846a1af5330f14df911983d6c5b169f46bf30733dff0662a0ba331e727e1a31d57ec4ae5aeab9d822c0b6a0bde35fd17ed042f6655177edcb680dcf465cc4cf159b53530688533c6287f5326b1180fe858bf850e35fe6a2dd4aa41fed300cc6104b38b057aabaf19', '2026-12-31 07:05:35.871369'),
	('kiosks', 'digests/2', 2, '\x0177691c94c963b6787f9ff8ed282a9b0a1cc8b72f613574ba7dd2476955f3592a948652e79a3fe5dac23f606368e0d95ea39d9cca728658f9870a95a05f8cb78b60d86a4f03c7d252e21bda3dcfe9176474d25bb6805391148337c1d57a173c15dc00bae9cfeba29cca61d97f963d85b50e8bdd5fc45ae9a33e434fb04f014d73b274e9de1b36c37303985b0e7400b5f899e5b19d9456860a56e3d23fa133de4fcb632006f0551d98f9311dc34c3f8acb', '2026-12-31 07:05:35.979806'),
	('prices', 'file/d0080023c1f92c02ed79af6b8664c1f3', 1, '\x01000000020202020000', NULL),
	('kiosks', 'digests/3', 3, '\x01c8bc879f9a486b52fa343945f4bb143acf7adffff6dd831b1c98bc602279c028f8f2de7e3d7b65f86fef8840ec0803e97c1d1fe9cb2fda64b7787b88c457266a7b1a5c25fb330134073d5dea0f07171957978d43c0b8c4e45a47f7be7d9497a4534d238260ee82200c780c373249a57956c4a86da706fbec1e0e965d43018f26f46817ce8cb13d1b57be8a8b1dc18d9c2c69264788926b2c85bf8e6b26dc4f11112add85f7ccbac7c819957521f05492ce8176f272c2c8d3bfc71b81239c4ef3', '2026-12-31 07:05:37.711163'),
	('kiosks', 'digests/4', 4, '\x01e2859ce9925215b819904de11b2e96dcde4bc30ae55934eba4a32502e85a82a1ef10c2e22936644fe81113705346d75e20c3c1a873e54c59b882011daca026098f04fbd2f536274c4b39f02dc4a4648c6b08e9010f56b63a857f57abf96ae105540d69033f738b58eeffa3d2970994dcc1043b30f3862e7e812d78052df87fba8e8658dd944276cc70ee2c71705298a0c14beb0c694f8a64391689cd82bc33b0eebbebdb9cf3e073a113e694d0bcc14e', '2026-12-31 07:05:37.925502');
INSERT INTO shop.ctrl_reject VALUES
	('kiosks', 2, 11, 'KIOSK.SALES message 414d5120514d312020202020202020200000000000000017', 'column "pieces", line 2: "two" is not a number', '\x7b226b696f736b223a224b30222c227469636b65745f6e6f223a2d312c22736f6c645f6174223a22323032362d30322d30312031323a30303a3030222c226974656d73223a5b7b22706965636573223a317d2c7b22706965636573223a2274776f227d5d7d', '\x01730b4b494f534b2e53414c4553740c000000006b35febe245bdc8063055554462d38', '2026-12-31 07:05:35.888676'),
	('kiosks', 4, 11, 'KIOSK.SALES message 414d5120514d312020202020202020200000000000000045', 'column "pieces", line 2: "two" is not a number', '\x7b226b696f736b223a224b30222c227469636b65745f6e6f223a2d312c22736f6c645f6174223a22323032362d30322d30312031323a30303a3030222c226974656d73223a5b7b22706965636573223a317d2c7b22706965636573223a2274776f227d5d7d', '\x01730b4b494f534b2e53414c4553740c000000006b35fec1202fbf0063055554462d38', '2026-12-31 07:05:37.904592');
INSERT INTO shop.dim_article VALUES
	(0, NULL),
	(1, 'A0'),
	(2, 'A1'),
	(3, 'A2'),
	(4, 'A3'),
	(5, 'A4');
INSERT INTO shop.dim_kiosk VALUES
	(0, NULL),
	(1, 'K0'),
	(2, 'K1'),
	(3, 'K2');
INSERT INTO shop.dim_loaf VALUES
	(0, NULL, NULL, NULL, NULL, NULL),
	(1, 'rye', 300, '2020-01-01 00:00:00', '2020-02-01 00:00:00', NULL),
	(2, 'rye', 320, '2020-02-01 00:00:00', NULL, NULL);
INSERT INTO shop.fact_item VALUES
	(1, '2026-02-02 00:11:00', 0, 1, 1.02, 2, 2),
	(1, '2026-02-02 00:22:00', 0, 1, 1.09, 3, 3),
	(1, '2026-02-02 00:22:00', 0, 2, 1.10, 3, 4),
	(1, '2026-02-02 00:33:00', 1, 1, 1.16, 1, 4),
	(1, '2026-02-02 00:33:00', 1, 2, 1.17, 1, 5),
	(1, '2026-02-02 00:33:00', 1, 3, 1.18, 1, 1),
	(1, '2026-02-02 00:55:00', 1, 1, 1.30, 3, 1),
	(1, '2026-02-02 01:06:00', 2, 1, 1.37, 1, 2),
	(1, '2026-02-02 01:06:00', 2, 2, 1.38, 1, 3),
	(1, '2026-02-02 01:17:00', 2, 1, 1.44, 2, 3),
	(1, '2026-02-02 01:17:00', 2, 2, 1.45, 2, 4),
	(1, '2026-02-02 01:17:00', 2, 3, 1.46, 2, 5),
	(1, '2026-02-02 01:39:00', 3, 1, 1.58, 1, 5),
	(1, '2026-02-02 01:50:00', 3, 1, 1.65, 2, 1),
	(1, '2026-02-02 01:50:00', 3, 2, 1.66, 2, 2),
	(1, '2026-02-02 02:01:00', 3, 1, 1.72, 3, 2),
	(1, '2026-02-02 02:01:00', 3, 2, 1.73, 3, 3),
	(1, '2026-02-02 02:01:00', 3, 3, 1.74, 3, 4),
	(2, '2026-02-02 02:23:00', 4, 1, 1.86, 2, 4),
	(2, '2026-02-02 02:34:00', 4, 1, 1.93, 3, 5),
	(2, '2026-02-02 02:34:00', 4, 2, 1.94, 3, 1),
	(2, '2026-02-02 02:45:00', 5, 1, 2.00, 1, 1),
	(2, '2026-02-02 02:45:00', 5, 2, 2.01, 1, 2),
	(2, '2026-02-02 02:45:00', 5, 3, 2.02, 1, 3),
	(2, '2026-02-02 03:07:00', 5, 1, 2.14, 3, 3),
	(2, '2026-02-02 03:18:00', 6, 1, 2.21, 1, 4),
	(2, '2026-02-02 03:18:00', 6, 2, 2.22, 1, 5),
	(2, '2026-02-02 03:29:00', 6, 1, 2.28, 2, 5),
	(2, '2026-02-02 03:29:00', 6, 2, 2.29, 2, 1),
	(2, '2026-02-02 03:29:00', 6, 3, 2.30, 2, 2);
INSERT INTO shop.fact_ticket VALUES
	(1, '2026-02-02 00:00:00', 0, 0.00, 1),
	(1, '2026-02-02 00:11:00', 0, 1.02, 2),
	(1, '2026-02-02 00:22:00', 0, 2.19, 3),
	(1, '2026-02-02 00:33:00', 1, 3.51, 1),
	(1, '2026-02-02 00:44:00', 1, 0.00, 2),
	(1, '2026-02-02 00:55:00', 1, 1.30, 3),
	(1, '2026-02-02 01:06:00', 2, 2.75, 1),
	(1, '2026-02-02 01:17:00', 2, 4.35, 2),
	(1, '2026-02-02 01:28:00', 2, 0.00, 3),
	(1, '2026-02-02 01:39:00', 3, 1.58, 1),
	(1, '2026-02-02 01:50:00', 3, 3.31, 2),
	(1, '2026-02-02 02:01:00', 3, 5.19, 3),
	(2, '2026-02-02 02:12:00', 4, 0.00, 1),
	(2, '2026-02-02 02:23:00', 4, 1.86, 2),
	(2, '2026-02-02 02:34:00', 4, 3.87, 3),
	(2, '2026-02-02 02:45:00', 5, 6.03, 1),
	(2, '2026-02-02 02:56:00', 5, 0.00, 2),
	(2, '2026-02-02 03:07:00', 5, 2.14, 3),
	(2, '2026-02-02 03:18:00', 6, 4.43, 1),
	(2, '2026-02-02 03:29:00', 6, 6.87, 2);
INSERT INTO shop.kiosk_hours VALUES
	('2026-02-02 00:00:00', 'K2', 2, 3.49, 2),
	('2026-02-02 00:00:00', 'K1', 2, 1.02, 2),
	('2026-02-02 00:00:00', 'K0', 2, 3.51, 2),
	('2026-02-02 01:00:00', 'K2', 1, 0.00, 1),
	('2026-02-02 01:00:00', 'K1', 2, 7.66, 2),
	('2026-02-02 01:00:00', 'K0', 2, 4.33, 2),
	('2026-02-02 02:00:00', 'K2', 2, 9.06, 2),
	('2026-02-02 02:00:00', 'K1', 2, 1.86, 2),
	('2026-02-02 02:00:00', 'K0', 2, 6.03, 2),
	('2026-02-02 03:00:00', 'K2', 1, 2.14, 1),
	('2026-02-02 03:00:00', 'K1', 1, 6.87, 1),
	('2026-02-02 03:00:00', 'K0', 1, 4.43, 1);
INSERT INTO shop.stage_kiosks VALUES
	(3, 'K2', 6, '2026-02-02 03:40:00', 0.00, NULL, NULL, NULL, 1, 0, '2026-02-02 03:40:00', '2026-02-02 03:00:00', '2026-02-01 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 7, '2026-02-02 03:51:00', 2.42, 'A1', 1, 2.42, 2, 1, '2026-02-02 03:51:00', '2026-02-02 03:00:00', '2026-02-01 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 7, '2026-02-02 04:02:00', 4.99, 'A2', 1, 2.49, 3, 1, '2026-02-02 04:02:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 7, '2026-02-02 04:02:00', 4.99, 'A3', 2, 2.50, 3, 2, '2026-02-02 04:02:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 7, '2026-02-02 04:13:00', 7.71, 'A3', 1, 2.56, 4, 1, '2026-02-02 04:13:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 7, '2026-02-02 04:13:00', 7.71, 'A4', 2, 2.57, 4, 2, '2026-02-02 04:13:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 7, '2026-02-02 04:13:00', 7.71, 'A0', 3, 2.58, 4, 3, '2026-02-02 04:13:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 8, '2026-02-02 04:24:00', 0.00, NULL, NULL, NULL, 5, 0, '2026-02-02 04:24:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 8, '2026-02-02 04:35:00', 2.70, 'A0', 1, 2.70, 6, 1, '2026-02-02 04:35:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 8, '2026-02-02 04:46:00', 5.55, 'A1', 1, 2.77, 7, 1, '2026-02-02 04:46:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 8, '2026-02-02 04:46:00', 5.55, 'A2', 2, 2.78, 7, 2, '2026-02-02 04:46:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 9, '2026-02-02 04:57:00', 8.55, 'A2', 1, 2.84, 8, 1, '2026-02-02 04:57:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 9, '2026-02-02 04:57:00', 8.55, 'A3', 2, 2.85, 8, 2, '2026-02-02 04:57:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 9, '2026-02-02 04:57:00', 8.55, 'A4', 3, 2.86, 8, 3, '2026-02-02 04:57:00', '2026-02-02 04:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 9, '2026-02-02 05:08:00', 0.00, NULL, NULL, NULL, 9, 0, '2026-02-02 05:08:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K2', 9, '2026-02-02 05:19:00', 2.98, 'A4', 1, 2.98, 10, 1, '2026-02-02 05:19:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 10, '2026-02-02 05:30:00', 6.11, 'A0', 1, 3.05, 11, 1, '2026-02-02 05:30:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K0', 10, '2026-02-02 05:30:00', 6.11, 'A1', 2, 3.06, 11, 2, '2026-02-02 05:30:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 10, '2026-02-02 05:41:00', 9.39, 'A1', 1, 3.12, 12, 1, '2026-02-02 05:41:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 10, '2026-02-02 05:41:00', 9.39, 'A2', 2, 3.13, 12, 2, '2026-02-02 05:41:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(3, 'K1', 10, '2026-02-02 05:41:00', 9.39, 'A3', 3, 3.14, 12, 3, '2026-02-02 05:41:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 10, '2026-02-02 05:52:00', 0.00, NULL, NULL, NULL, 1, 0, '2026-02-02 05:52:00', '2026-02-02 05:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K0', 11, '2026-02-02 06:03:00', 3.26, 'A3', 1, 3.26, 2, 1, '2026-02-02 06:03:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K1', 11, '2026-02-02 06:14:00', 6.67, 'A4', 1, 3.33, 3, 1, '2026-02-02 06:14:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K1', 11, '2026-02-02 06:14:00', 6.67, 'A0', 2, 3.34, 3, 2, '2026-02-02 06:14:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 11, '2026-02-02 06:25:00', 10.23, 'A0', 1, 3.40, 4, 1, '2026-02-02 06:25:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 11, '2026-02-02 06:25:00', 10.23, 'A1', 2, 3.41, 4, 2, '2026-02-02 06:25:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 11, '2026-02-02 06:25:00', 10.23, 'A2', 3, 3.42, 4, 3, '2026-02-02 06:25:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K0', 12, '2026-02-02 06:36:00', 0.00, NULL, NULL, NULL, 5, 0, '2026-02-02 06:36:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K1', 12, '2026-02-02 06:47:00', 3.54, 'A2', 1, 3.54, 6, 1, '2026-02-02 06:47:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 12, '2026-02-02 06:58:00', 7.23, 'A3', 1, 3.61, 7, 1, '2026-02-02 06:58:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K2', 12, '2026-02-02 06:58:00', 7.23, 'A4', 2, 3.62, 7, 2, '2026-02-02 06:58:00', '2026-02-02 06:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K0', 13, '2026-02-02 07:09:00', 11.07, 'A4', 1, 3.68, 8, 1, '2026-02-02 07:09:00', '2026-02-02 07:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K0', 13, '2026-02-02 07:09:00', 11.07, 'A0', 2, 3.69, 8, 2, '2026-02-02 07:09:00', '2026-02-02 07:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00'),
	(4, 'K0', 13, '2026-02-02 07:09:00', 11.07, 'A1', 3, 3.70, 8, 3, '2026-02-02 07:09:00', '2026-02-02 07:00:00', '2026-02-02 04:00:00', '2026-02-01 04:00:00');
SELECT pg_catalog.setval('shop.dim_article_article_key_seq', 5, true);
SELECT pg_catalog.setval('shop.dim_kiosk_kiosk_key_seq', 3, true);
SELECT pg_catalog.setval('shop.dim_loaf_loaf_key_seq', 2, true);
ALTER TABLE ONLY shop.ctrl_action
    ADD CONSTRAINT ctrl_action_pkey PRIMARY KEY (feed, action_no);
ALTER TABLE ONLY shop.ctrl_alert
    ADD CONSTRAINT ctrl_alert_pkey PRIMARY KEY (feed, metric, name, subject);
ALTER TABLE ONLY shop.ctrl_bucket_deliverer
    ADD CONSTRAINT ctrl_bucket_deliverer_pkey PRIMARY KEY (bucket_id, deliverer_id);
ALTER TABLE ONLY shop.ctrl_bucket
    ADD CONSTRAINT ctrl_bucket_pkey PRIMARY KEY (bucket_id);
ALTER TABLE ONLY shop.ctrl_bucket_span
    ADD CONSTRAINT ctrl_bucket_span_pkey PRIMARY KEY (bucket_id, scope);
ALTER TABLE ONLY shop.ctrl_channel
    ADD CONSTRAINT ctrl_channel_pkey PRIMARY KEY (feed, channel);
ALTER TABLE ONLY shop.ctrl_column
    ADD CONSTRAINT ctrl_column_pkey PRIMARY KEY (table_name, column_name);
ALTER TABLE ONLY shop.ctrl_counter
    ADD CONSTRAINT ctrl_counter_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shop.ctrl_dedupe
    ADD CONSTRAINT ctrl_dedupe_pkey PRIMARY KEY (key_hash);
ALTER TABLE ONLY shop.ctrl_deliverer
    ADD CONSTRAINT ctrl_deliverer_pkey PRIMARY KEY (deliverer_id);
ALTER TABLE ONLY shop.ctrl_feed
    ADD CONSTRAINT ctrl_feed_pkey PRIMARY KEY (feed);
ALTER TABLE ONLY shop.ctrl_feed_version
    ADD CONSTRAINT ctrl_feed_version_pkey PRIMARY KEY (feed, feed_version);
ALTER TABLE ONLY shop.ctrl_file
    ADD CONSTRAINT ctrl_file_pkey PRIMARY KEY (feed, file_key);
ALTER TABLE ONLY shop.ctrl_gap
    ADD CONSTRAINT ctrl_gap_pkey PRIMARY KEY (feed, scope, born, first_seq);
ALTER TABLE ONLY shop.ctrl_gateway
    ADD CONSTRAINT ctrl_gateway_pkey PRIMARY KEY (feed, gateway);
ALTER TABLE ONLY shop.ctrl_index
    ADD CONSTRAINT ctrl_index_pkey PRIMARY KEY (table_name, index_name, partition_name);
ALTER TABLE ONLY shop.ctrl_insert_time
    ADD CONSTRAINT ctrl_insert_time_pkey PRIMARY KEY (table_name, insert_no);
ALTER TABLE ONLY shop.ctrl_metric
    ADD CONSTRAINT ctrl_metric_pkey PRIMARY KEY (feed, metric, reading_no, label);
ALTER TABLE ONLY shop.ctrl_notification
    ADD CONSTRAINT ctrl_notification_pkey PRIMARY KEY (feed, notification_no);
ALTER TABLE ONLY shop.ctrl_partition_bucket
    ADD CONSTRAINT ctrl_partition_bucket_pkey PRIMARY KEY (table_name, bucket_id, starts_at);
ALTER TABLE ONLY shop.ctrl_partition
    ADD CONSTRAINT ctrl_partition_pkey PRIMARY KEY (table_name, starts_at);
ALTER TABLE ONLY shop.ctrl_realtime
    ADD CONSTRAINT ctrl_realtime_pkey PRIMARY KEY (table_name);
ALTER TABLE ONLY shop.ctrl_receipt
    ADD CONSTRAINT ctrl_receipt_pkey PRIMARY KEY (feed, scope);
ALTER TABLE ONLY shop.ctrl_reject
    ADD CONSTRAINT ctrl_reject_pkey PRIMARY KEY (bucket_id, message_no);
ALTER TABLE ONLY shop.ctrl_run
    ADD CONSTRAINT ctrl_run_pkey PRIMARY KEY (feed, kind, name, run_no);
ALTER TABLE ONLY shop.ctrl_setup
    ADD CONSTRAINT ctrl_setup_pkey PRIMARY KEY (feed, statement_hash);
ALTER TABLE ONLY shop.ctrl_task
    ADD CONSTRAINT ctrl_task_pkey PRIMARY KEY (feed, kind, name);
ALTER TABLE ONLY shop.ctrl_transfer
    ADD CONSTRAINT ctrl_transfer_pkey PRIMARY KEY (bucket_id, first_message_no);
ALTER TABLE ONLY shop.ctrl_unread
    ADD CONSTRAINT ctrl_unread_pkey PRIMARY KEY (feed, field_name);
ALTER TABLE ONLY shop.dim_article
    ADD CONSTRAINT dim_article_pkey PRIMARY KEY (article_key);
ALTER TABLE ONLY shop.dim_kiosk
    ADD CONSTRAINT dim_kiosk_pkey PRIMARY KEY (kiosk_key);
ALTER TABLE ONLY shop.dim_loaf
    ADD CONSTRAINT dim_loaf_pkey PRIMARY KEY (loaf_key);
CREATE UNIQUE INDEX bg_article_days_key ON shop.article_days USING btree (period_start, article) NULLS NOT DISTINCT;
CREATE INDEX bg_bg_log_dim_loaf_ix1 ON shop.bg_log_dim_loaf USING btree (bg_bucket_id) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_bg_log_dim_loaf_key ON shop.bg_log_dim_loaf USING btree (loaf, bg_as_of, bg_bucket_id) NULLS NOT DISTINCT;
CREATE INDEX bg_bg_part_article_days_ix1 ON shop.bg_part_article_days USING btree (bucket_id) NULLS NOT DISTINCT;
CREATE INDEX bg_bg_part_article_days_ix2 ON shop.bg_part_article_days USING btree (period_start) NULLS NOT DISTINCT;
CREATE INDEX bg_bg_part_kiosk_hours_ix1 ON shop.bg_part_kiosk_hours USING btree (bucket_id) NULLS NOT DISTINCT;
CREATE INDEX bg_bg_part_kiosk_hours_ix2 ON shop.bg_part_kiosk_hours USING btree (period_start) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_action_ix1 ON shop.ctrl_action USING btree (feed, in_force) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_bucket_deliverer_ix1 ON shop.ctrl_bucket_deliverer USING btree (deliverer_id, status, bucket_id) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_bucket_ix1 ON shop.ctrl_bucket USING btree (feed, status, bucket_id) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_bucket_ix2 ON shop.ctrl_bucket USING btree (feed, ended_at) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_dedupe_ix1 ON shop.ctrl_dedupe USING btree (feed, seen_at) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_ctrl_deliverer_key ON shop.ctrl_deliverer USING btree (name, feed) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_metric_ix1 ON shop.ctrl_metric USING btree (feed, metric, measured_at) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_partition_bucket_ix1 ON shop.ctrl_partition_bucket USING btree (table_name, starts_at) NULLS NOT DISTINCT;
CREATE INDEX bg_ctrl_run_ix1 ON shop.ctrl_run USING btree (feed, kind, name, started_at) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_dim_article_key ON shop.dim_article USING btree (article) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_dim_kiosk_key ON shop.dim_kiosk USING btree (kiosk) NULLS NOT DISTINCT;
CREATE INDEX bg_dim_loaf_ix1 ON shop.dim_loaf USING btree (loaf, valid_to) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_dim_loaf_key ON shop.dim_loaf USING btree (loaf, valid_from) NULLS NOT DISTINCT;
CREATE INDEX bg_fact_item_ix1 ON shop.fact_item USING btree (sold_at) NULLS NOT DISTINCT;
CREATE INDEX bg_fact_ticket_ix1 ON shop.fact_ticket USING btree (sold_at) NULLS NOT DISTINCT;
CREATE UNIQUE INDEX bg_kiosk_hours_key ON shop.kiosk_hours USING btree (period_start, kiosk) NULLS NOT DISTINCT;
CREATE TRIGGER route AFTER INSERT ON shop.fact_item REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION standin.route('"sold_at"');
CREATE TRIGGER route AFTER INSERT ON shop.fact_ticket REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION standin.route('"sold_at"');
CREATE TRIGGER route AFTER INSERT ON shop.stage_kiosks REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION standin.route('"bucket_id"');
CREATE TRIGGER route AFTER INSERT ON shop.stage_prices REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION standin.route('"bucket_id"');
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
INSERT INTO standin.page_sizes VALUES
	('shop.ctrl_format', 4),
	('shop.ctrl_counter', 4),
	('shop.ctrl_column', 4),
	('shop.ctrl_feed', 4),
	('shop.ctrl_feed_version', 4),
	('shop.ctrl_bucket', 4),
	('shop.ctrl_bucket_span', 4),
	('shop.ctrl_receipt', 4),
	('shop.ctrl_gap', 4),
	('shop.ctrl_dedupe', 4),
	('shop.ctrl_transfer', 4),
	('shop.ctrl_reject', 4),
	('shop.ctrl_file', 4),
	('shop.ctrl_action', 4),
	('shop.ctrl_unread', 4),
	('shop.ctrl_deliverer', 4),
	('shop.ctrl_bucket_deliverer', 4),
	('shop.ctrl_partition', 4),
	('shop.ctrl_partition_bucket', 4),
	('shop.ctrl_index', 4),
	('shop.ctrl_insert_time', 4),
	('shop.ctrl_setup', 4),
	('shop.ctrl_task', 4),
	('shop.ctrl_run', 4),
	('shop.ctrl_metric', 4),
	('shop.ctrl_alert', 4),
	('shop.ctrl_notification', 4),
	('shop.ctrl_channel', 4),
	('shop.ctrl_realtime', 4),
	('shop.ctrl_gateway', 4),
	('shop.stage_kiosks', 4),
	('shop.dim_kiosk', 4),
	('shop.fact_ticket', 4),
	('shop.dim_article', 4),
	('shop.fact_item', 4),
	('shop.kiosk_hours', 4),
	('shop.bg_part_kiosk_hours', 4),
	('shop.article_days', 4),
	('shop.bg_part_article_days', 4),
	('shop.stage_prices', 4),
	('shop.dim_loaf', 4),
	('shop.bg_log_dim_loaf', 4);
INSERT INTO standin.partitions VALUES
	('shop.stage_kiosks', 'ANCHOR', 0, 0, NULL, NULL),
	('shop.fact_ticket', 'ANCHOR', -62135596800.000000, -62135596800.000000, NULL, NULL),
	('shop.fact_item', 'ANCHOR', -62135596800.000000, -62135596800.000000, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_3', 3, 3, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_4', 4, 4, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_5', 5, 5, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_6', 6, 6, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_7', 7, 7, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_8', 8, 8, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_9', 9, 9, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_10', 10, 10, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_11', 11, 11, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_12', 12, 12, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_13', 13, 13, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_14', 14, 14, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_15', 15, 15, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_16', 16, 16, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_17', 17, 17, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_18', 18, 18, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_19', 19, 19, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_20', 20, 20, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_21', 21, 21, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_22', 22, 22, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_23', 23, 23, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_24', 24, 24, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_25', 25, 25, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_26', 26, 26, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_27', 27, 27, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_28', 28, 28, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_29', 29, 29, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_30', 30, 30, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_31', 31, 31, NULL, NULL),
	('shop.stage_kiosks', 'BUCKET_32', 32, 32, NULL, NULL),
	('shop.fact_item', 'FACT_ITEM_20260201', 1769918400.000000, 1770004799.999999, NULL, NULL),
	('shop.fact_ticket', 'FACT_TICKET_20260201', 1769918400.000000, 1770004799.999999, NULL, NULL),
	('shop.stage_prices', 'ANCHOR', 0, 0, NULL, NULL),
	('shop.stage_prices', 'BUCKET_34', 34, 34, NULL, NULL),
	('shop.stage_prices', 'BUCKET_35', 35, 35, NULL, NULL),
	('shop.stage_prices', 'BUCKET_36', 36, 36, NULL, NULL),
	('shop.stage_prices', 'BUCKET_37', 37, 37, NULL, NULL),
	('shop.stage_prices', 'BUCKET_38', 38, 38, NULL, NULL),
	('shop.stage_prices', 'BUCKET_39', 39, 39, NULL, NULL),
	('shop.stage_prices', 'BUCKET_40', 40, 40, NULL, NULL),
	('shop.stage_prices', 'BUCKET_41', 41, 41, NULL, NULL),
	('shop.stage_prices', 'BUCKET_42', 42, 42, NULL, NULL),
	('shop.stage_prices', 'BUCKET_43', 43, 43, NULL, NULL),
	('shop.stage_prices', 'BUCKET_44', 44, 44, NULL, NULL),
	('shop.stage_prices', 'BUCKET_45', 45, 45, NULL, NULL),
	('shop.stage_prices', 'BUCKET_46', 46, 46, NULL, NULL),
	('shop.stage_prices', 'BUCKET_47', 47, 47, NULL, NULL),
	('shop.stage_prices', 'BUCKET_48', 48, 48, NULL, NULL),
	('shop.stage_prices', 'BUCKET_49', 49, 49, NULL, NULL),
	('shop.stage_prices', 'BUCKET_50', 50, 50, NULL, NULL),
	('shop.stage_prices', 'BUCKET_51', 51, 51, NULL, NULL),
	('shop.stage_prices', 'BUCKET_52', 52, 52, NULL, NULL),
	('shop.stage_prices', 'BUCKET_53', 53, 53, NULL, NULL),
	('shop.stage_prices', 'BUCKET_54', 54, 54, NULL, NULL),
	('shop.stage_prices', 'BUCKET_55', 55, 55, NULL, NULL),
	('shop.stage_prices', 'BUCKET_56', 56, 56, NULL, NULL),
	('shop.stage_prices', 'BUCKET_57', 57, 57, NULL, NULL),
	('shop.stage_prices', 'BUCKET_58', 58, 58, NULL, NULL),
	('shop.stage_prices', 'BUCKET_59', 59, 59, NULL, NULL),
	('shop.stage_prices', 'BUCKET_60', 60, 60, NULL, NULL),
	('shop.stage_prices', 'BUCKET_61', 61, 61, NULL, NULL),
	('shop.stage_prices', 'BUCKET_62', 62, 62, NULL, NULL),
	('shop.stage_prices', 'BUCKET_63', 63, 63, NULL, NULL),
	('shop.stage_prices', 'BUCKET_64', 64, 64, NULL, NULL);
INSERT INTO standin.widths VALUES
	('shop.ctrl_format', 'FORMAT_VERSION', 8),
	('shop.ctrl_counter', 'NAME', 68),
	('shop.ctrl_counter', 'N', 8),
	('shop.ctrl_column', 'TABLE_NAME', 68),
	('shop.ctrl_column', 'COLUMN_NAME', 68),
	('shop.ctrl_column', 'COLUMN_TYPE', 36),
	('shop.ctrl_column', 'MEANING', 259),
	('shop.ctrl_feed', 'FEED', 68),
	('shop.ctrl_feed', 'FEED_VERSION', 8),
	('shop.ctrl_feed', 'COMMIT_NO', 8),
	('shop.ctrl_feed', 'PRUNED_COMMIT_NO', 8),
	('shop.ctrl_feed', 'PRUNED_BUCKET_ID', 8),
	('shop.ctrl_feed', 'MESSAGE_COUNT', 8),
	('shop.ctrl_feed', 'LOADED_COUNT', 8),
	('shop.ctrl_feed', 'REJECT_COUNT', 8),
	('shop.ctrl_feed', 'FILTERED_COUNT', 8),
	('shop.ctrl_feed', 'REPEATED_COUNT', 8),
	('shop.ctrl_feed', 'SHED_COUNT', 8),
	('shop.ctrl_feed', 'REDELIVERED_COUNT', 8),
	('shop.ctrl_feed', 'ROW_COUNT', 8),
	('shop.ctrl_feed', 'PRUNED_MESSAGE_COUNT', 8),
	('shop.ctrl_feed', 'WITHDRAWN_MESSAGE_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_LOADED_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_REJECT_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_FILTERED_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_REPEATED_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_SHED_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_REDELIVERED_COUNT', 9),
	('shop.ctrl_feed', 'WITHDRAWN_ROW_COUNT', 9),
	('shop.ctrl_feed', 'BUCKET_SIZE', 9),
	('shop.ctrl_feed', 'REJECT_FLOOR', 9),
	('shop.ctrl_feed', 'SAMPLED_BUCKET_ID', 9),
	('shop.ctrl_feed', 'COMMITTED_AT', 11),
	('shop.ctrl_feed_version', 'FEED', 68),
	('shop.ctrl_feed_version', 'FEED_VERSION', 8),
	('shop.ctrl_feed_version', 'DEFINITION', 316),
	('shop.ctrl_feed_version', 'CREATED_AT', 10),
	('shop.ctrl_bucket', 'BUCKET_ID', 8),
	('shop.ctrl_bucket', 'FEED', 68),
	('shop.ctrl_bucket', 'STATUS', 36),
	('shop.ctrl_bucket', 'FEED_VERSION', 9),
	('shop.ctrl_bucket', 'MESSAGE_COUNT', 9),
	('shop.ctrl_bucket', 'LOADED_COUNT', 9),
	('shop.ctrl_bucket', 'REJECT_COUNT', 9),
	('shop.ctrl_bucket', 'FILTERED_COUNT', 9),
	('shop.ctrl_bucket', 'REPEATED_COUNT', 9),
	('shop.ctrl_bucket', 'SHED_COUNT', 9),
	('shop.ctrl_bucket', 'REDELIVERED_COUNT', 9),
	('shop.ctrl_bucket', 'ROW_COUNT', 9),
	('shop.ctrl_bucket', 'LINE_COUNT', 9),
	('shop.ctrl_bucket', 'BYTE_COUNT', 9),
	('shop.ctrl_bucket', 'BUCKET_SIZE', 9),
	('shop.ctrl_bucket', 'CLOSED_BY', 37),
	('shop.ctrl_bucket', 'EARLIEST_RECORD', 11),
	('shop.ctrl_bucket', 'LATEST_RECORD', 11),
	('shop.ctrl_bucket', 'OPENED_AT', 11),
	('shop.ctrl_bucket', 'STARTED_AT', 11),
	('shop.ctrl_bucket', 'ENDED_AT', 11),
	('shop.ctrl_bucket', 'DELIVERED_AT', 11),
	('shop.ctrl_bucket', 'DELETED_AT', 11),
	('shop.ctrl_bucket', 'RETRACTED_AT', 11),
	('shop.ctrl_bucket', 'REPLAYED_AT', 11),
	('shop.ctrl_bucket', 'SAMPLE_RATE', 9),
	('shop.ctrl_bucket', 'ROWS_PER_SEC', 9),
	('shop.ctrl_bucket', 'DELIVERY_ROWS_PER_SEC', 9),
	('shop.ctrl_bucket', 'PROBLEM', 2005),
	('shop.ctrl_bucket_span', 'BUCKET_ID', 8),
	('shop.ctrl_bucket_span', 'SCOPE', 259),
	('shop.ctrl_bucket_span', 'FEED', 68),
	('shop.ctrl_bucket_span', 'FIRST_SEQ', 8),
	('shop.ctrl_bucket_span', 'LAST_SEQ', 8),
	('shop.ctrl_bucket_span', 'SPANS', 316),
	('shop.ctrl_receipt', 'FEED', 68),
	('shop.ctrl_receipt', 'SCOPE', 259),
	('shop.ctrl_receipt', 'COMMIT_NO', 8),
	('shop.ctrl_receipt', 'RECEIPTS', 316),
	('shop.ctrl_receipt', 'CONFIRMED_AT', 11),
	('shop.ctrl_gap', 'FEED', 68),
	('shop.ctrl_gap', 'SCOPE', 259),
	('shop.ctrl_gap', 'BORN', 8),
	('shop.ctrl_gap', 'FIRST_SEQ', 8),
	('shop.ctrl_gap', 'LAST_SEQ', 8),
	('shop.ctrl_gap', 'FOUND_AT', 10),
	('shop.ctrl_dedupe', 'KEY_HASH', 36),
	('shop.ctrl_dedupe', 'FEED', 68),
	('shop.ctrl_dedupe', 'SEEN_AT', 10),
	('shop.ctrl_dedupe', 'BUCKET_ID', 8),
	('shop.ctrl_transfer', 'BUCKET_ID', 8),
	('shop.ctrl_transfer', 'FIRST_MESSAGE_NO', 8),
	('shop.ctrl_transfer', 'LAST_MESSAGE_NO', 8),
	('shop.ctrl_transfer', 'TO_BUCKET_ID', 9),
	('shop.ctrl_reject', 'FEED', 68),
	('shop.ctrl_reject', 'BUCKET_ID', 8),
	('shop.ctrl_reject', 'MESSAGE_NO', 8),
	('shop.ctrl_reject', 'ORIGIN', 2004),
	('shop.ctrl_reject', 'REASON', 2004),
	('shop.ctrl_reject', 'PAYLOAD', 316),
	('shop.ctrl_reject', 'ENVELOPE', 316),
	('shop.ctrl_reject', 'REJECTED_AT', 10),
	('shop.ctrl_file', 'FEED', 68);
INSERT INTO standin.widths VALUES
	('shop.ctrl_file', 'FILE_KEY', 36),
	('shop.ctrl_file', 'SCOPE', 259),
	('shop.ctrl_file', 'FILE_PATH', 316),
	('shop.ctrl_file', 'BYTE_COUNT', 8),
	('shop.ctrl_file', 'MODIFIED_NS', 8),
	('shop.ctrl_file', 'RECORD_COUNT', 8),
	('shop.ctrl_file', 'LAST_RECORD', 8),
	('shop.ctrl_file', 'FINISHED', 8),
	('shop.ctrl_file', 'FOLLOWED', 8),
	('shop.ctrl_file', 'INODE', 8),
	('shop.ctrl_file', 'COMMIT_NO', 8),
	('shop.ctrl_file', 'CONTENT_HASH', 36),
	('shop.ctrl_file', 'WRITTEN_BY', 36),
	('shop.ctrl_file', 'HEAD', 2004),
	('shop.ctrl_file', 'PROBLEM', 2004),
	('shop.ctrl_file', 'WRITTEN_AT', 10),
	('shop.ctrl_action', 'FEED', 68),
	('shop.ctrl_action', 'ACTION_NO', 8),
	('shop.ctrl_action', 'VERB', 36),
	('shop.ctrl_action', 'DELIVERER', 68),
	('shop.ctrl_action', 'SETTING', 68),
	('shop.ctrl_action', 'ACTED_BY', 2004),
	('shop.ctrl_action', 'REASON', 2004),
	('shop.ctrl_action', 'ACTED_AT', 10),
	('shop.ctrl_action', 'IN_FORCE', 8),
	('shop.ctrl_unread', 'FEED', 68),
	('shop.ctrl_unread', 'FIELD_NAME', 259),
	('shop.ctrl_unread', 'FEED_VERSION', 8),
	('shop.ctrl_unread', 'SEEN_COUNT', 8),
	('shop.ctrl_unread', 'SEEN_AT', 10),
	('shop.ctrl_deliverer', 'DELIVERER_ID', 8),
	('shop.ctrl_deliverer', 'FEED', 68),
	('shop.ctrl_deliverer', 'NAME', 68),
	('shop.ctrl_deliverer', 'KIND', 36),
	('shop.ctrl_deliverer', 'PRIORITY', 8),
	('shop.ctrl_deliverer', 'TARGET', 68),
	('shop.ctrl_deliverer', 'DESCRIPTION', 2004),
	('shop.ctrl_deliverer', 'STATUS', 36),
	('shop.ctrl_deliverer', 'ROW_COUNT', 8),
	('shop.ctrl_deliverer', 'CHANGE_NO', 8),
	('shop.ctrl_deliverer', 'RETRACTED_COUNT', 9),
	('shop.ctrl_bucket_deliverer', 'BUCKET_ID', 8),
	('shop.ctrl_bucket_deliverer', 'DELIVERER_ID', 8),
	('shop.ctrl_bucket_deliverer', 'STATUS', 36),
	('shop.ctrl_bucket_deliverer', 'ATTEMPTS', 8),
	('shop.ctrl_bucket_deliverer', 'ROW_COUNT', 9),
	('shop.ctrl_bucket_deliverer', 'STARTED_AT', 11),
	('shop.ctrl_bucket_deliverer', 'ENDED_AT', 11),
	('shop.ctrl_bucket_deliverer', 'RETRY_AT', 11),
	('shop.ctrl_bucket_deliverer', 'ROWS_PER_SEC', 9),
	('shop.ctrl_bucket_deliverer', 'LAST_ERROR', 2005),
	('shop.ctrl_partition', 'TABLE_NAME', 68),
	('shop.ctrl_partition', 'PARTITION_NAME', 68),
	('shop.ctrl_partition', 'STARTS_AT', 10),
	('shop.ctrl_partition', 'ENDS_AT', 10),
	('shop.ctrl_partition', 'STATUS', 36),
	('shop.ctrl_partition', 'CHANGED_AT', 11),
	('shop.ctrl_partition', 'BACKED_UP_AS_OF', 11),
	('shop.ctrl_partition', 'KEPT_UNTIL', 11),
	('shop.ctrl_partition_bucket', 'TABLE_NAME', 68),
	('shop.ctrl_partition_bucket', 'BUCKET_ID', 8),
	('shop.ctrl_partition_bucket', 'STARTS_AT', 10),
	('shop.ctrl_partition_bucket', 'ROW_COUNT', 8),
	('shop.ctrl_partition_bucket', 'DROPPED_COUNT', 8),
	('shop.ctrl_partition_bucket', 'RETRACTIONS', 8),
	('shop.ctrl_index', 'TABLE_NAME', 68),
	('shop.ctrl_index', 'INDEX_NAME', 68),
	('shop.ctrl_index', 'PARTITION_NAME', 68),
	('shop.ctrl_insert_time', 'TABLE_NAME', 68),
	('shop.ctrl_insert_time', 'INSERT_NO', 8),
	('shop.ctrl_insert_time', 'MICROSECONDS', 8),
	('shop.ctrl_setup', 'FEED', 68),
	('shop.ctrl_setup', 'STATEMENT_HASH', 36),
	('shop.ctrl_setup', 'STATEMENT_TEXT', 2004),
	('shop.ctrl_task', 'FEED', 68),
	('shop.ctrl_task', 'KIND', 36),
	('shop.ctrl_task', 'NAME', 68),
	('shop.ctrl_task', 'SCHEDULE', 2004),
	('shop.ctrl_task', 'RUN_COUNT', 8),
	('shop.ctrl_task', 'SUCCESS_COUNT', 8),
	('shop.ctrl_task', 'FAILURE_COUNT', 8),
	('shop.ctrl_task', 'FAILING_COUNT', 8),
	('shop.ctrl_task', 'FOLLOWED_NO', 8),
	('shop.ctrl_task', 'REQUESTED_NO', 8),
	('shop.ctrl_task', 'DUE_AT', 11),
	('shop.ctrl_task', 'STARTED_AT', 11),
	('shop.ctrl_task', 'ENDED_AT', 11),
	('shop.ctrl_task', 'SUCCEEDED_AT', 11),
	('shop.ctrl_task', 'LAST_ERROR', 2005),
	('shop.ctrl_run', 'FEED', 68),
	('shop.ctrl_run', 'KIND', 36),
	('shop.ctrl_run', 'NAME', 68),
	('shop.ctrl_run', 'RUN_NO', 8),
	('shop.ctrl_run', 'STATUS', 36),
	('shop.ctrl_run', 'STARTED_AT', 10),
	('shop.ctrl_run', 'ENDED_AT', 10),
	('shop.ctrl_run', 'ERROR_TEXT', 2005),
	('shop.ctrl_metric', 'FEED', 68),
	('shop.ctrl_metric', 'METRIC', 68),
	('shop.ctrl_metric', 'READING_NO', 8);
INSERT INTO standin.widths VALUES
	('shop.ctrl_metric', 'LABEL', 259),
	('shop.ctrl_metric', 'METRIC_VALUE', 8),
	('shop.ctrl_metric', 'MEASURED_AT', 10),
	('shop.ctrl_alert', 'FEED', 68),
	('shop.ctrl_alert', 'METRIC', 68),
	('shop.ctrl_alert', 'NAME', 68),
	('shop.ctrl_alert', 'SUBJECT', 259),
	('shop.ctrl_alert', 'STATE', 36),
	('shop.ctrl_alert', 'SINCE', 10),
	('shop.ctrl_alert', 'LAST_TRUE_AT', 10),
	('shop.ctrl_alert', 'EVENT_COUNT', 8),
	('shop.ctrl_alert', 'FLAPPING', 8),
	('shop.ctrl_alert', 'MESSAGE', 2004),
	('shop.ctrl_notification', 'FEED', 68),
	('shop.ctrl_notification', 'NOTIFICATION_NO', 8),
	('shop.ctrl_notification', 'JOB', 68),
	('shop.ctrl_notification', 'BODY', 316),
	('shop.ctrl_notification', 'CREATED_AT', 10),
	('shop.ctrl_channel', 'FEED', 68),
	('shop.ctrl_channel', 'CHANNEL', 36),
	('shop.ctrl_channel', 'SENT_NO', 8),
	('shop.ctrl_channel', 'ATTEMPTS', 8),
	('shop.ctrl_channel', 'TAKEN_UNTIL', 10),
	('shop.ctrl_channel', 'LAST_ERROR', 2005),
	('shop.ctrl_realtime', 'TABLE_NAME', 68),
	('shop.ctrl_realtime', 'VIEW_NAME', 68),
	('shop.ctrl_realtime', 'COPIED_COUNT', 8),
	('shop.ctrl_realtime', 'OLDEST_AT', 11),
	('shop.ctrl_realtime', 'REFRESHED_AT', 11),
	('shop.ctrl_gateway', 'FEED', 68),
	('shop.ctrl_gateway', 'GATEWAY', 259),
	('shop.ctrl_gateway', 'ROLES', 68),
	('shop.ctrl_gateway', 'FEED_VERSION', 8),
	('shop.ctrl_gateway', 'BUCKET_SIZE', 8),
	('shop.ctrl_gateway', 'STAGING_CAP', 8),
	('shop.ctrl_gateway', 'SIZE_ORIGIN', 259),
	('shop.ctrl_gateway', 'PROBLEM', 2004),
	('shop.ctrl_gateway', 'PARTY', 36),
	('shop.ctrl_gateway', 'SEEN_AT', 10),
	('shop.stage_kiosks', 'BUCKET_ID', 8),
	('shop.stage_kiosks', 'KIOSK', 37),
	('shop.stage_kiosks', 'TICKET_NO', 9),
	('shop.stage_kiosks', 'SOLD_AT', 11),
	('shop.stage_kiosks', 'PRICE', 6),
	('shop.stage_kiosks', 'ARTICLE', 85),
	('shop.stage_kiosks', 'PIECES', 5),
	('shop.stage_kiosks', 'COST', 6),
	('shop.stage_kiosks', 'BG_MESSAGE_NO', 5),
	('shop.stage_kiosks', 'BG_LINE_NO', 5),
	('shop.stage_kiosks', 'BG_MINUTE', 11),
	('shop.stage_kiosks', 'BG_HOUR', 11),
	('shop.stage_kiosks', 'BG_DAY', 11),
	('shop.stage_kiosks', 'BG_MONTH', 11),
	('shop.dim_kiosk', 'KIOSK_KEY', 8),
	('shop.dim_kiosk', 'KIOSK', 37),
	('shop.fact_ticket', 'BUCKET_ID', 8),
	('shop.fact_ticket', 'SOLD_AT', 10),
	('shop.fact_ticket', 'TICKET_NO', 9),
	('shop.fact_ticket', 'PRICE', 6),
	('shop.fact_ticket', 'KIOSK_KEY', 9),
	('shop.dim_article', 'ARTICLE_KEY', 8),
	('shop.dim_article', 'ARTICLE', 85),
	('shop.fact_item', 'BUCKET_ID', 8),
	('shop.fact_item', 'SOLD_AT', 10),
	('shop.fact_item', 'TICKET_NO', 9),
	('shop.fact_item', 'PIECES', 5),
	('shop.fact_item', 'COST', 6),
	('shop.fact_item', 'KIOSK_KEY', 9),
	('shop.fact_item', 'ARTICLE_KEY', 9),
	('shop.kiosk_hours', 'PERIOD_START', 10),
	('shop.kiosk_hours', 'KIOSK', 37),
	('shop.kiosk_hours', 'TICKETS', 9),
	('shop.kiosk_hours', 'REVENUE', 17),
	('shop.kiosk_hours', 'BG_ROW_COUNT', 9),
	('shop.bg_part_kiosk_hours', 'BUCKET_ID', 8),
	('shop.bg_part_kiosk_hours', 'PERIOD_START', 10),
	('shop.bg_part_kiosk_hours', 'KIOSK', 37),
	('shop.bg_part_kiosk_hours', 'TICKETS', 9),
	('shop.bg_part_kiosk_hours', 'REVENUE', 17),
	('shop.bg_part_kiosk_hours', 'BG_ROW_COUNT', 9),
	('shop.article_days', 'PERIOD_START', 10),
	('shop.article_days', 'ARTICLE', 85),
	('shop.article_days', 'PIECES', 9),
	('shop.article_days', 'BG_ROW_COUNT', 9),
	('shop.bg_part_article_days', 'BUCKET_ID', 8),
	('shop.bg_part_article_days', 'PERIOD_START', 10),
	('shop.bg_part_article_days', 'ARTICLE', 85),
	('shop.bg_part_article_days', 'PIECES', 9),
	('shop.bg_part_article_days', 'BG_ROW_COUNT', 9),
	('shop.stage_prices', 'BUCKET_ID', 8),
	('shop.stage_prices', 'LOAF', 37),
	('shop.stage_prices', 'SINCE', 11),
	('shop.stage_prices', 'CENTS', 5),
	('shop.stage_prices', 'BG_MESSAGE_NO', 5),
	('shop.stage_prices', 'BG_LINE_NO', 5),
	('shop.stage_prices', 'BG_MINUTE', 11),
	('shop.stage_prices', 'BG_HOUR', 11),
	('shop.stage_prices', 'BG_DAY', 11),
	('shop.stage_prices', 'BG_MONTH', 11),
	('shop.dim_loaf', 'LOAF_KEY', 8);
INSERT INTO standin.widths VALUES
	('shop.dim_loaf', 'LOAF', 37),
	('shop.dim_loaf', 'CENTS', 5),
	('shop.dim_loaf', 'VALID_FROM', 11),
	('shop.dim_loaf', 'VALID_TO', 11),
	('shop.dim_loaf', 'BG_JOINED_AT', 11),
	('shop.bg_log_dim_loaf', 'LOAF', 36),
	('shop.bg_log_dim_loaf', 'CENTS', 5),
	('shop.bg_log_dim_loaf', 'BG_AS_OF', 10),
	('shop.bg_log_dim_loaf', 'BG_BUCKET_ID', 8);
