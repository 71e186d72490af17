SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.duly_alerts (
    id bigint NOT NULL,
    at bigint NOT NULL,
    kind text NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL,
    cause text NOT NULL,
    run_id bigint,
    claim integer,
    due_at bigint,
    node text,
    channel text COLLATE pg_catalog."C",
    via text,
    state text NOT NULL,
    next_try_at bigint,
    tries bigint DEFAULT 0 NOT NULL,
    error text,
    delivered_at bigint
);
CREATE SEQUENCE public.duly_alerts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_alerts_id_seq OWNED BY public.duly_alerts.id;
CREATE TABLE public.duly_applied_files (
    source text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL
);
CREATE TABLE public.duly_attempts (
    run_id bigint NOT NULL,
    attempt integer NOT NULL,
    revision integer NOT NULL,
    state text NOT NULL,
    reason text,
    message text,
    worker text,
    exit_code integer,
    started_at bigint,
    ended_at bigint
);
CREATE TABLE public.duly_audit (
    id bigint NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    project text COLLATE pg_catalog."C",
    detail text,
    reason text
);
CREATE SEQUENCE public.duly_audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_audit_id_seq OWNED BY public.duly_audit.id;
CREATE TABLE public.duly_backfills (
    id bigint NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    span_start bigint NOT NULL,
    span_end bigint NOT NULL,
    reached bigint NOT NULL,
    chunk bigint
);
CREATE SEQUENCE public.duly_backfills_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_backfills_id_seq OWNED BY public.duly_backfills.id;
CREATE TABLE public.duly_boots (
    task text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    boot_id text NOT NULL
);
CREATE TABLE public.duly_breaches (
    task text NOT NULL COLLATE pg_catalog."C",
    expectation text NOT NULL COLLATE pg_catalog."C",
    occasion text NOT NULL COLLATE pg_catalog."C",
    run_id bigint,
    at bigint NOT NULL
);
CREATE TABLE public.duly_buckets (
    width bigint NOT NULL,
    start bigint NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    runs bigint DEFAULT 0 NOT NULL,
    errors bigint DEFAULT 0 NOT NULL,
    duration bigint DEFAULT 0 NOT NULL,
    rows_read bigint,
    rows_written bigint,
    read_time bigint,
    write_time bigint
);
CREATE TABLE public.duly_definitions (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    written_by text NOT NULL,
    changed_at bigint NOT NULL
);
CREATE TABLE public.duly_entries (
    id bigint NOT NULL,
    timetable text NOT NULL COLLATE pg_catalog."C",
    period_id bigint NOT NULL,
    last_period_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    project text COLLATE pg_catalog."C",
    spec text NOT NULL,
    due_at bigint NOT NULL,
    closed_day text,
    verbatim boolean,
    changed_by text,
    state text NOT NULL,
    reason text,
    message text,
    run_id bigint,
    started_by text,
    started_at bigint,
    ended_at bigint
);
CREATE SEQUENCE public.duly_entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_entries_id_seq OWNED BY public.duly_entries.id;
CREATE TABLE public.duly_events (
    id bigint NOT NULL,
    subscriber text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    run_id bigint,
    result text,
    at bigint NOT NULL,
    parked boolean NOT NULL
);
CREATE SEQUENCE public.duly_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_events_id_seq OWNED BY public.duly_events.id;
CREATE TABLE public.duly_holds (
    lock text NOT NULL COLLATE pg_catalog."C",
    place integer NOT NULL,
    exclusive boolean NOT NULL,
    run_id bigint,
    holder text NOT NULL,
    reason text,
    since bigint NOT NULL
);
CREATE TABLE public.duly_idempotency_keys (
    digest text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    run_id bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_links (
    owner_kind text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    target_kind text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.duly_login_tries (
    subject text NOT NULL COLLATE pg_catalog."C",
    tries integer NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_logs (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    claim integer NOT NULL,
    line integer,
    attempt integer NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    level text NOT NULL,
    text text NOT NULL,
    step text,
    item text
);
CREATE SEQUENCE public.duly_logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_logs_id_seq OWNED BY public.duly_logs.id;
CREATE TABLE public.duly_marks (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE public.duly_nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    host text NOT NULL,
    pid integer NOT NULL,
    roles text NOT NULL,
    categories text,
    concurrency integer NOT NULL,
    only_task text COLLATE pg_catalog."C",
    version text NOT NULL,
    boot_id text NOT NULL,
    booted_at bigint NOT NULL,
    lease bigint NOT NULL,
    state text NOT NULL,
    started_at bigint NOT NULL,
    heartbeat_at bigint NOT NULL,
    clock_skew bigint DEFAULT 0 NOT NULL,
    reloads bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.duly_notes (
    run_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE public.duly_parts (
    run_id bigint NOT NULL,
    step text NOT NULL COLLATE pg_catalog."C",
    item text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    attempt integer NOT NULL,
    "position" integer NOT NULL,
    started_at bigint,
    ended_at bigint,
    reason text,
    message text,
    exit_code integer,
    result text,
    value text
);
CREATE TABLE public.duly_periods (
    id bigint NOT NULL,
    timetable text NOT NULL COLLATE pg_catalog."C",
    timing text NOT NULL,
    day text NOT NULL,
    begins_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    opened_at bigint NOT NULL,
    opened_by text,
    closed_at bigint,
    closed_by text
);
CREATE SEQUENCE public.duly_periods_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_periods_id_seq OWNED BY public.duly_periods.id;
CREATE TABLE public.duly_positions (
    task text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.duly_registrations (
    node text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.duly_revisions (
    task text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    work text NOT NULL,
    params text,
    schedule text,
    saved_at bigint NOT NULL,
    saved_by text NOT NULL
);
CREATE TABLE public.duly_runs (
    id bigint NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    revision integer NOT NULL,
    project text NOT NULL COLLATE pg_catalog."C",
    category text NOT NULL COLLATE pg_catalog."C",
    host text,
    priority integer NOT NULL,
    registered boolean NOT NULL,
    in_line boolean NOT NULL,
    needs text,
    pausable boolean NOT NULL,
    origin text NOT NULL,
    source text COLLATE pg_catalog."C",
    occurrence bigint NOT NULL,
    due_at bigint NOT NULL,
    nominal_at bigint NOT NULL,
    not_before bigint,
    params text,
    extras text,
    state text NOT NULL,
    reason text,
    message text,
    count bigint DEFAULT 1 NOT NULL,
    last_due_at bigint,
    attempt bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    claims bigint DEFAULT 0 NOT NULL,
    worker text COLLATE pg_catalog."C",
    stop text,
    started_at bigint,
    ended_at bigint,
    exit_code integer,
    window_start bigint,
    window_end bigint,
    result text,
    rows_read bigint,
    rows_written bigint,
    read_time bigint,
    write_time bigint,
    errors bigint,
    cpu_time bigint,
    peak_memory bigint,
    progress double precision
);
CREATE SEQUENCE public.duly_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_runs_id_seq OWNED BY public.duly_runs.id;
CREATE TABLE public.duly_samples (
    id bigint NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    duration bigint NOT NULL,
    failed boolean NOT NULL,
    rows_read bigint,
    rows_written bigint,
    read_time bigint,
    write_time bigint,
    errors bigint
);
CREATE SEQUENCE public.duly_samples_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_samples_id_seq OWNED BY public.duly_samples.id;
CREATE TABLE public.duly_sessions (
    digest text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_setup_codes (
    digest text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_standings (
    task text NOT NULL COLLATE pg_catalog."C",
    last_run_id bigint,
    last_state text,
    last_run_at bigint,
    last_success_at bigint,
    last_result text,
    failures bigint DEFAULT 0 NOT NULL,
    watermark bigint,
    moves bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='40');
CREATE TABLE public.duly_tallies (
    task text NOT NULL COLLATE pg_catalog."C",
    held bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.duly_tasks (
    name text NOT NULL COLLATE pg_catalog."C",
    revision integer,
    draft integer,
    written_by text NOT NULL,
    zone_implied boolean NOT NULL,
    created_at bigint NOT NULL,
    changed_at bigint NOT NULL,
    project text NOT NULL COLLATE pg_catalog."C",
    category text NOT NULL COLLATE pg_catalog."C",
    host text,
    priority integer NOT NULL,
    registered boolean NOT NULL,
    in_line boolean NOT NULL,
    needs text,
    windowed boolean NOT NULL,
    watched boolean NOT NULL,
    pipeline text NOT NULL,
    timezone text NOT NULL,
    kind text,
    rule text,
    sentence text,
    anchor bigint,
    epoch bigint,
    cursor bigint,
    next_due bigint,
    next_run bigint,
    ends_at bigint,
    paused_at bigint,
    paused_by text,
    pause_reason text,
    resumed_at bigint
);
CREATE TABLE public.duly_timetables (
    name text NOT NULL COLLATE pg_catalog."C",
    period_id bigint,
    first_period_id bigint,
    next_due bigint,
    seen_at bigint,
    epoch bigint DEFAULT 0 NOT NULL,
    suspended_at bigint,
    suspended_by text,
    suspend_reason text,
    holds_steps boolean,
    alerted text,
    fault text
);
CREATE TABLE public.duly_tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    projects text,
    created_by text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint
);
CREATE TABLE public.duly_troubles (
    kind text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    quiet_until bigint NOT NULL,
    run_id bigint
);
CREATE TABLE public.duly_users (
    folded text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    password_hash text NOT NULL,
    role text NOT NULL,
    projects text,
    created_at bigint NOT NULL,
    last_login_at bigint
);
CREATE TABLE public.duly_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.duly_alerts ALTER COLUMN id SET DEFAULT nextval('public.duly_alerts_id_seq'::regclass);
ALTER TABLE ONLY public.duly_audit ALTER COLUMN id SET DEFAULT nextval('public.duly_audit_id_seq'::regclass);
ALTER TABLE ONLY public.duly_backfills ALTER COLUMN id SET DEFAULT nextval('public.duly_backfills_id_seq'::regclass);
ALTER TABLE ONLY public.duly_entries ALTER COLUMN id SET DEFAULT nextval('public.duly_entries_id_seq'::regclass);
ALTER TABLE ONLY public.duly_events ALTER COLUMN id SET DEFAULT nextval('public.duly_events_id_seq'::regclass);
ALTER TABLE ONLY public.duly_logs ALTER COLUMN id SET DEFAULT nextval('public.duly_logs_id_seq'::regclass);
ALTER TABLE ONLY public.duly_periods ALTER COLUMN id SET DEFAULT nextval('public.duly_periods_id_seq'::regclass);
ALTER TABLE ONLY public.duly_runs ALTER COLUMN id SET DEFAULT nextval('public.duly_runs_id_seq'::regclass);
ALTER TABLE ONLY public.duly_samples ALTER COLUMN id SET DEFAULT nextval('public.duly_samples_id_seq'::regclass);
INSERT INTO public.duly_alerts VALUES (1, 1799056800000000, 'failure', 'retried', 'default', 'retried failed', 'It exited with 1. (exit_code)', 4, 1, 1799056800000000, 'old-1', 'default', 'mail', 'pending', 1799056800000000, 0, NULL, NULL);
INSERT INTO public.duly_alerts VALUES (2, 1799057160000000, 'breach', 'stale', 'default', 'stale has not succeeded for 2m', 'It has never succeeded, and should succeed every 2m. (success_every)', NULL, NULL, NULL, NULL, 'default', 'mail', 'pending', 1799057160000000, 0, NULL, NULL);
INSERT INTO public.duly_attempts VALUES (5, 1, 1, 'failed', 'exit_code', 'exit code 1', 'old-1', 1, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (12, 1, 1, 'failed', 'worker_lost', 'The worker old-2 stopped answering. How far the job came is not known.', 'old-2', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (14, 1, 1, 'failed', 'worker_lost', 'The worker old-3 stopped answering. How far the job came is not known.', 'old-3', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (14, 2, 1, 'failed', 'worker_lost', 'The worker old-4 stopped answering. How far the job came is not known.', 'old-4', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (14, 3, 1, 'failed', 'worker_lost', 'The worker old-5 stopped answering. How far the job came is not known.', 'old-5', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (14, 4, 1, 'failed', 'worker_lost', 'The worker old-6 stopped answering. How far the job came is not known.', 'old-6', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (14, 5, 1, 'failed', 'worker_lost', 'The worker old-7 stopped answering. How far the job came is not known.', 'old-7', NULL, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_attempts VALUES (5, 2, 1, 'failed', 'exit_code', 'exit code 1', 'old-1', 1, 1799057160000000, 1799057160000000);
INSERT INTO public.duly_attempts VALUES (4, 1, 1, 'failed', 'exit_code', 'It exited with 1.', 'old-1', 1, 1799056800000000, 1799056800000000);
INSERT INTO public.duly_audit VALUES (1, 1799056800000000, 'tester', 'add', 'channel', 'default', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (2, 1799056800000000, 'tester', 'add', 'channel', 'ops', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (3, 1799056800000000, 'tester', 'add', 'project', 'books', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (4, 1799056800000000, 'tester', 'add', 'timetable', 'night', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (5, 1799056800000000, 'tester', 'add', 'task', 'overlapping', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (6, 1799056800000000, 'tester', 'add', 'task', 'holder', 'books', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (7, 1799056800000000, 'tester', 'add', 'task', 'waiter', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (8, 1799056800000000, 'tester', 'add', 'task', 'forced', 'books', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (9, 1799056800000000, 'tester', 'add', 'task', 'upstream', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (10, 1799056800000000, 'tester', 'add', 'task', 'follower', 'books', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (11, 1799056800000000, 'tester', 'add', 'task', 'drafted', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (12, 1799056800000000, 'tester', 'add', 'task', 'verbatim', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (13, 1799056800000000, 'tester', 'add', 'task', 'member', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (14, 1799056800000000, 'tester', 'add', 'task', 'package', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (15, 1799056800000000, 'tester', 'add', 'task', 'catching-up', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (16, 1799056800000000, 'tester', 'add', 'task', 'backfilled', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (17, 1799056800000000, 'tester', 'add', 'task', 'flaky', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (18, 1799056800000000, 'tester', 'add', 'task', 'retried', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (19, 1799056800000000, 'tester', 'add', 'task', 'conditional', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (20, 1799056800000000, 'tester', 'add', 'task', 'cancelled', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (21, 1799056800000000, 'tester', 'add', 'task', 'atomic', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (22, 1799056800000000, 'tester', 'add', 'task', 'fatal', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (23, 1799056800000000, 'tester', 'add', 'task', 'entry', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (24, 1799056800000000, 'tester', 'add', 'task', 'hurried', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (25, 1799056800000000, 'tester', 'add', 'task', 'stale', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (26, 1799056800000000, 'tester', 'add', 'task', 'stale-ops', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (27, 1799056800000000, 'tester', 'add', 'task', 'stale-quiet', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (28, 1799056800000000, 'tester', 'add', 'task', 'purged', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (29, 1799056800000000, 'tester', 'start', 'timetable', 'night', NULL, NULL, NULL);
INSERT INTO public.duly_audit VALUES (30, 1799056800000000, 'tester', 'run', 'task', 'holder', 'books', 'run 2', NULL);
INSERT INTO public.duly_audit VALUES (31, 1799056800000000, 'tester', 'run', 'task', 'waiter', 'default', 'run 3', NULL);
INSERT INTO public.duly_audit VALUES (32, 1799056800000000, 'tester', 'run', 'task', 'retried', 'default', 'run 4', NULL);
INSERT INTO public.duly_audit VALUES (33, 1799056800000000, 'tester', 'hold', 'lock', 'gate', NULL, NULL, 'upgrade');
INSERT INTO public.duly_audit VALUES (34, 1799056800000000, 'tester', 'run', 'task', 'flaky', 'default', 'run 5', NULL);
INSERT INTO public.duly_audit VALUES (35, 1799056800000000, 'tester', 'run', 'task', 'conditional', 'default', 'run 6', NULL);
INSERT INTO public.duly_audit VALUES (36, 1799056800000000, 'tester', 'run', 'task', 'catching-up', 'default', 'run 7', NULL);
INSERT INTO public.duly_audit VALUES (37, 1799056800000000, 'tester', 'backfill', 'task', 'backfilled', 'default', '2027-01-04T01:00:00.000000+00:00 to 2027-01-04T04:00:00.000000+00:00', NULL);
INSERT INTO public.duly_audit VALUES (38, 1799056800000000, 'tester', 'run', 'task', 'upstream', 'default', 'run 11', NULL);
INSERT INTO public.duly_audit VALUES (39, 1799056800000000, 'tester', 'run', 'task', 'atomic', 'default', 'run 12', NULL);
INSERT INTO public.duly_audit VALUES (40, 1799056800000000, 'tester', 'run', 'task', 'fatal', 'default', 'run 14', NULL);
INSERT INTO public.duly_audit VALUES (41, 1799057160000000, 'tester', 'run', 'task', 'cancelled', 'default', 'run 17', NULL);
INSERT INTO public.duly_audit VALUES (42, 1799057160000000, 'tester', 'cancel', 'task', 'cancelled', 'default', 'run 17', 'not today');
INSERT INTO public.duly_audit VALUES (43, 1799057160000000, 'tester', 'retry', 'task', 'retried', 'default', 'run 4', NULL);
INSERT INTO public.duly_audit VALUES (44, 1799057160000000, 'tester', 'run', 'task', 'forced', 'books', 'run 18, forced', NULL);
INSERT INTO public.duly_audit VALUES (45, 1799057160000000, 'tester', 'run', 'task', 'verbatim', 'default', 'run 19', NULL);
INSERT INTO public.duly_audit VALUES (46, 1799057160000000, 'tester', 'run', 'task', 'package', 'default', 'run 20', NULL);
INSERT INTO public.duly_audit VALUES (47, 1799057160000000, 'tester', 'change', 'task', 'member', 'default', 'revision 2, from program', NULL);
INSERT INTO public.duly_audit VALUES (48, 1799057160000000, 'tester', 'draft', 'task', 'drafted', 'default', 'revision 2, from program', NULL);
INSERT INTO public.duly_audit VALUES (49, 1799057160000000, 'tester', 'run', 'task', 'drafted', 'default', 'run 21', NULL);
INSERT INTO public.duly_audit VALUES (50, 1799057160000000, 'tester', 'run', 'timetable', 'night', NULL, 'hurried: run 22', NULL);
INSERT INTO public.duly_audit VALUES (51, 1799057160000000, 'tester', 'run', 'task', 'purged', 'default', 'run 23', NULL);
INSERT INTO public.duly_audit VALUES (52, 1799057160000000, 'tester', 'run', 'task', 'purged', 'default', 'run 24', NULL);
INSERT INTO public.duly_audit VALUES (53, 1799057160000000, 'tester', 'run', 'task', 'purged', 'default', 'run 25', NULL);
INSERT INTO public.duly_audit VALUES (54, 1799057160000000, 'tester', 'remove', 'task', 'purged', 'default', NULL, NULL);
INSERT INTO public.duly_audit VALUES (55, 1799057160000000, 'tester', 'purge', 'task', 'purged', 'default', 'ended runs of any age', NULL);
INSERT INTO public.duly_backfills VALUES (1, 'backfilled', 1799024400000000, 1799035200000000, 1799028000000000, NULL);
INSERT INTO public.duly_breaches VALUES ('stale', 'success_every', 'None/None', NULL, 1799057160000000);
INSERT INTO public.duly_definitions VALUES ('channel', 'default', '{"mail":"mailto://localhost?to=default@example.com"}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('channel', 'ops', '{"mail":"mailto://localhost?to=ops@example.com"}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('project', 'books', '{"serial":true}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('timetable', 'night', '{"turnaround":"06:00","timezone":"Europe/Berlin","entries":[{"task":"entry","at":"11:05","expect":{"finish_by":{"limit":"11:09"}}},{"task":"hurried","at":"22:00"}]}', 'program', 1799056800000000);
INSERT INTO public.duly_entries VALUES (1, 'night', 1, 1, 'entry', 'entry', 'default', '{"task":"entry","at":"11:05","expect":{"finish_by":{"limit":"11:09"}}}', 1799057100000000, NULL, NULL, NULL, 'queued', NULL, NULL, 16, NULL, NULL, NULL);
INSERT INTO public.duly_entries VALUES (2, 'night', 1, 1, 'hurried', 'hurried', 'default', '{"task":"hurried","at":"22:00"}', 1799096400000000, NULL, NULL, NULL, 'queued', NULL, NULL, 22, 'tester', NULL, NULL);
INSERT INTO public.duly_holds VALUES ('project:books', 0, false, 2, 'holder', NULL, 1799056800000000);
INSERT INTO public.duly_holds VALUES ('db', 0, false, 2, 'holder', NULL, 1799056800000000);
INSERT INTO public.duly_holds VALUES ('gate', -1, true, NULL, 'tester', 'upgrade', 1799056800000000);
INSERT INTO public.duly_links VALUES ('timetable', 'night', 'task', 'entry', 'use');
INSERT INTO public.duly_links VALUES ('timetable', 'night', 'task', 'hurried', 'use');
INSERT INTO public.duly_links VALUES ('task', 'holder', 'lock', 'db', 'use');
INSERT INTO public.duly_links VALUES ('task', 'waiter', 'lock', 'db', 'use');
INSERT INTO public.duly_links VALUES ('task', 'forced', 'lock', 'gate', 'use');
INSERT INTO public.duly_links VALUES ('task', 'follower', 'task', 'upstream', 'event');
INSERT INTO public.duly_links VALUES ('task', 'follower', 'lock', 'gate', 'use');
INSERT INTO public.duly_links VALUES ('task', 'package', 'task', 'member', 'step');
INSERT INTO public.duly_links VALUES ('task', 'retried', 'lock', 'gate', 'use');
INSERT INTO public.duly_links VALUES ('task', 'entry', 'lock', 'gate', 'use');
INSERT INTO public.duly_links VALUES ('task', 'stale-ops', 'channel', 'ops', 'use');
INSERT INTO public.duly_logs VALUES (1, 5, 1, 0, 1, 'flaky', 'default', 1799056800000000, 'info', 'try 1', NULL, NULL);
INSERT INTO public.duly_logs VALUES (2, 5, 1, NULL, 1, 'flaky', 'default', 1799056800000000, 'info', 'Started', NULL, NULL);
INSERT INTO public.duly_logs VALUES (3, 5, 1, NULL, 1, 'flaky', 'default', 1799056800000000, 'error', 'Failed after 0 ms (exit_code): exit code 1', NULL, NULL);
INSERT INTO public.duly_logs VALUES (4, 12, 1, NULL, 1, 'atomic', 'default', 1799056800000000, 'info', 'Started', NULL, NULL);
INSERT INTO public.duly_logs VALUES (5, 12, 1, NULL, 1, 'atomic', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-2 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (6, 14, 1, NULL, 1, 'fatal', 'default', 1799056800000000, 'info', 'Started', NULL, NULL);
INSERT INTO public.duly_logs VALUES (7, 14, 1, NULL, 1, 'fatal', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-3 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (8, 14, 2, NULL, 2, 'fatal', 'default', 1799056800000000, 'info', 'Started attempt 2', NULL, NULL);
INSERT INTO public.duly_logs VALUES (9, 14, 2, NULL, 2, 'fatal', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-4 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (10, 14, 3, NULL, 3, 'fatal', 'default', 1799056800000000, 'info', 'Started attempt 3', NULL, NULL);
INSERT INTO public.duly_logs VALUES (11, 14, 3, NULL, 3, 'fatal', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-5 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (12, 14, 4, NULL, 4, 'fatal', 'default', 1799056800000000, 'info', 'Started attempt 4', NULL, NULL);
INSERT INTO public.duly_logs VALUES (13, 14, 4, NULL, 4, 'fatal', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-6 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (14, 14, 5, NULL, 5, 'fatal', 'default', 1799056800000000, 'info', 'Started attempt 5', NULL, NULL);
INSERT INTO public.duly_logs VALUES (15, 14, 5, NULL, 5, 'fatal', 'default', 1799056800000000, 'error', 'Failed after 0 ms (worker_lost): The worker old-7 stopped answering. How far the job came is not known.', NULL, NULL);
INSERT INTO public.duly_logs VALUES (16, 5, 2, 0, 2, 'flaky', 'default', 1799057160000000, 'info', 'try 2', NULL, NULL);
INSERT INTO public.duly_logs VALUES (17, 5, 2, NULL, 2, 'flaky', 'default', 1799057160000000, 'info', 'Started attempt 2', NULL, NULL);
INSERT INTO public.duly_logs VALUES (18, 5, 2, NULL, 2, 'flaky', 'default', 1799057160000000, 'error', 'Failed after 0 ms (exit_code): exit code 1', NULL, NULL);
INSERT INTO public.duly_logs VALUES (19, 4, 1, NULL, 1, 'retried', 'default', 1799056800000000, 'info', 'Started', NULL, NULL);
INSERT INTO public.duly_logs VALUES (20, 4, 1, NULL, 1, 'retried', 'default', 1799056800000000, 'error', 'Failed after 0 ms (exit_code): It exited with 1.', NULL, NULL);
INSERT INTO public.duly_marks VALUES ('zone_rules', '2026f ae00ff7');
INSERT INTO public.duly_marks VALUES ('generation', 'b927d95682e949cc');
INSERT INTO public.duly_nodes VALUES ('old-2', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777035210415, 0);
INSERT INTO public.duly_nodes VALUES ('old-3', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777034886430, 0);
INSERT INTO public.duly_nodes VALUES ('old-4', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777034790362, 0);
INSERT INTO public.duly_nodes VALUES ('old-5', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777034706009, 0);
INSERT INTO public.duly_nodes VALUES ('old-6', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777034590377, 0);
INSERT INTO public.duly_nodes VALUES ('old-7', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'lost', 1799056800000000, 1799056800000000, -777034326212, 0);
INSERT INTO public.duly_nodes VALUES ('old-1', NULL, 'here', 22188, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'active', 1799056800000000, 1799057160000000, -777393786298, 0);
INSERT INTO public.duly_parts VALUES (12, 'a', '', 'succeeded', 1, 0, 1799056800000000, 1799056800000000, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_parts VALUES (14, 'a', '', 'succeeded', 1, 0, 1799056800000000, 1799056800000000, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_periods VALUES (1, 'night', '{"turnaround":"06:00","timezone":"Europe/Berlin"}', '2027-01-04', 1799038800000000, 1799125200000000, 1799056800000000, 'tester', NULL, NULL);
INSERT INTO public.duly_revisions VALUES ('overlapping', 1, '{"command":"true","folder":"/","timezone":"UTC"}', NULL, '{"every":"1m","end":"2027-01-04T10:07:00Z","overlap":"skip"}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('holder', 1, '{"command":"true","project":"books","locks":[{"name":"db"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('waiter', 1, '{"command":"true","locks":[{"name":"db"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('forced', 1, '{"command":"true","project":"books","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('upstream', 1, '{"command":"true","folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('follower', 1, '{"command":"true","project":"books","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}', NULL, '{"event":{"type":"succeeded","tasks":["upstream"]}}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('drafted', 1, '{"command":"echo deployed","folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('verbatim', 1, '{"command":"echo \"$DULY_PARAM_TEXT\"","folder":"/","timezone":"UTC"}', '{"text":"plain"}', NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('member', 1, '{"command":"echo pinned","folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('package', 1, '{"steps":[{"name":"member","task":"member"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('catching-up', 1, '{"command":"true","window":{"start":"*-3h","max":"1h"},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('backfilled', 1, '{"command":"true","window":{"start":"*-3h","max":"1h"},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('flaky', 1, '{"command":"echo \"try $DULY_ATTEMPT\"; test $DULY_ATTEMPT = 3","retries":{"count":2,"delay":"4m"},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('retried', 1, '{"command":"true","locks":[{"name":"gate"}],"expect":{"finish_by":{"limit":"10:03"}},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('conditional', 1, '{"command":"true","when":[{"file_exists":"/no/such/file","wait":"15m","poll":"8m"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('cancelled', 1, '{"command":"true","folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('atomic', 1, '{"steps":[{"command":"true","undo":{"command":"echo undone"},"name":"a"},{"command":"true","undo":{"command":"echo undone"},"name":"b"}],"atomic":true,"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('fatal', 1, '{"steps":[{"command":"true","undo":{"command":"echo undone"},"name":"a"},{"command":"true","undo":{"command":"echo undone"},"name":"b"}],"atomic":true,"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('entry', 1, '{"command":"true","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('hurried', 1, '{"command":"true","when":[{"file_exists":"/no/such/file"}],"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('stale', 1, '{"command":"true","expect":{"success_every":{"limit":"2m"}},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('stale-ops', 1, '{"command":"true","expect":{"success_every":{"limit":"20m"}},"notify":{"to":["ops"]},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('stale-quiet', 1, '{"command":"true","expect":{"success_every":{"limit":"20m"}},"notify":{"to":[]},"folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('purged', 1, '{"command":"echo gone","folder":"/","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('member', 2, '{"command":"echo changed","folder":"/","timezone":"UTC"}', NULL, NULL, 1799057160000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('drafted', 2, '{"command":"echo draft","folder":"/","timezone":"UTC"}', NULL, NULL, 1799057160000000, 'tester');
INSERT INTO public.duly_runs VALUES (1, 'overlapping', 1, 'default', 'default', NULL, 0, false, true, NULL, true, 'schedule', 's6643b8d7ea800', 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, NULL, 'running', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', NULL, 1799056800000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (2, 'holder', 1, 'books', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester"}', 'running', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', NULL, 1799056800000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (3, 'waiter', 1, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester"}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (6, 'conditional', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, 1799057280000000, NULL, '{"by":"tester","waiting_since":1799056800000000,"waiting_until":1799057700000000}', 'queued', 'condition', 'Waiting, since no file matches /no/such/file.', 1, NULL, 0, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (12, 'atomic', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester","undo_only":true,"recoveries":1}', 'queued', 'worker_lost', 'The worker old-2 stopped answering. How far the job came is not known.', 1, NULL, 1, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (7, 'catching-up', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester","window":{"watermark":1799046000000000,"moves":0,"from":1799046000000000,"goal":1799056800000000}}', 'succeeded', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', NULL, 1799056800000000, 1799056800000000, NULL, 1799046000000000, 1799049600000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (8, 'catching-up', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'catch_up', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"window":{"watermark":1799046000000000,"moves":0,"from":1799046000000000,"goal":1799056800000000},"by":"tester","follows":7}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (9, 'backfilled', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'backfill', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"backfill":1,"by":"tester","window":{"watermark":1799024400000000,"moves":0,"from":1799024400000000,"goal":1799035200000000}}', 'succeeded', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', NULL, 1799056800000000, 1799056800000000, NULL, 1799024400000000, 1799028000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (10, 'backfilled', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'backfill', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"window":{"watermark":1799024400000000,"moves":0,"from":1799024400000000,"goal":1799035200000000},"backfill":1,"by":"tester","follows":9}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (11, 'upstream', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester"}', 'succeeded', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', NULL, 1799056800000000, 1799056800000000, NULL, NULL, NULL, '{"force":true,"draft":true,"expect":1}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (13, 'follower', 1, 'books', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', true, 'event', 'e1', 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"cause":{"type":"succeeded","task":"upstream","run_id":11,"result":{"force":true,"draft":true,"expect":1},"runs":{"upstream":11},"results":{"upstream":{"force":true,"draft":true,"expect":1}}}}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (14, 'fatal', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester","undo_only":true,"recoveries":5}', 'running', NULL, NULL, 1, NULL, 6, 1, 6, 'old-1', NULL, 1799056800000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (16, 'entry', 1, 'default', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', true, 'timetable', 't0/night/entry', 1799057100000000, 1799057100000000, 1799057100000000, NULL, NULL, '{"timetable":{"name":"night","entry":"entry","period":1},"expect":{"finish_by":{"limit":"11:09"}}}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (15, 'overlapping', 1, 'default', 'default', NULL, 0, false, true, NULL, true, 'schedule', 's6643b8d7ea800', 1799056860000000, 1799056860000000, 1799056860000000, NULL, NULL, NULL, 'skipped', 'overlap', 'An earlier run had started and not ended.', 6, 1799057160000000, 0, 0, 0, NULL, NULL, NULL, 1799057160000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (5, 'flaky', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, 1799057640000000, NULL, '{"by":"tester"}', 'queued', 'exit_code', 'exit code 1', 1, NULL, 2, 2, 2, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (17, 'cancelled', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799057160000000, 1799057160000000, 1799057160000000, NULL, NULL, '{"by":"tester"}', 'running', NULL, NULL, 1, NULL, 1, 0, 1, 'old-1', '{"state":"cancelled","reason":"cancelled","message":"Cancelled by tester: not today"}', 1799057160000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (4, 'retried', 1, 'default', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', false, 'hand', NULL, 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"by":"tester","retried_at":1799057160000000}', 'queued', 'exit_code', 'It exited with 1.', 1, NULL, 1, 0, 1, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (18, 'forced', 1, 'books', 'default', NULL, 0, false, false, NULL, false, 'hand', NULL, 1799057160000000, 1799057160000000, 1799057160000000, NULL, NULL, '{"by":"tester","force":true}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (19, 'verbatim', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799057160000000, 1799057160000000, 1799057160000000, NULL, '{"text":"${env:PATH}"}', '{"by":"tester","verbatim":true}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (20, 'package', 1, 'default', 'default', NULL, 0, false, true, '[["task:member","shared","wait"]]', false, 'hand', NULL, 1799057160000000, 1799057160000000, 1799057160000000, NULL, NULL, '{"by":"tester","pins":{"member":1}}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (21, 'drafted', 2, 'default', 'default', NULL, 0, false, true, NULL, false, 'hand', NULL, 1799057160000000, 1799057160000000, 1799057160000000, NULL, NULL, '{"by":"tester","draft":true}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_runs VALUES (22, 'hurried', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'timetable', NULL, 1799057160000000, 1799057160000000, 1799096400000000, NULL, NULL, '{"timetable":{"name":"night","entry":"hurried","period":1,"despite":null},"by":"tester","unconditional":true}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (1, 'retried', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (2, 'flaky', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (3, 'catching-up', 1799056800000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (4, 'backfilled', 1799056800000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (5, 'upstream', 1799056800000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (6, 'atomic', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (7, 'fatal', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (8, 'fatal', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (9, 'fatal', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (10, 'fatal', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (11, 'fatal', 1799056800000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (12, 'flaky', 1799057160000000, 0, true, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (13, 'purged', 1799057160000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (14, 'purged', 1799057160000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_samples VALUES (15, 'purged', 1799057160000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_standings VALUES ('overlapping', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('holder', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('waiter', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('forced', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('follower', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('drafted', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('verbatim', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('member', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('package', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('flaky', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('conditional', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('cancelled', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('atomic', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('fatal', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('entry', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('hurried', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('stale', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('stale-ops', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('stale-quiet', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_standings VALUES ('backfilled', NULL, NULL, NULL, NULL, NULL, 0, 1799046000000000, 0);
INSERT INTO public.duly_standings VALUES ('retried', 4, 'failed', 1799056800000000, NULL, NULL, 1, NULL, 0);
INSERT INTO public.duly_standings VALUES ('catching-up', 7, 'succeeded', 1799056800000000, 1799056800000000, NULL, 0, 1799049600000000, 0);
INSERT INTO public.duly_standings VALUES ('upstream', 11, 'succeeded', 1799056800000000, 1799056800000000, '{"force":true,"draft":true,"expect":1}', 0, NULL, 0);
INSERT INTO public.duly_tasks VALUES ('holder', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'books', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('waiter', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('forced', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'books', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('upstream', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('follower', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'books', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', false, false, 'true', 'UTC', 'event', '{"timezone":"UTC","event":{"type":"succeeded","tasks":["upstream"]}}', 'When upstream has succeeded', 1799056800000000, 1799056800000000, 1799056799999999, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('verbatim', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'echo "$DULY_PARAM_TEXT"', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('package', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'member', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('catching-up', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, true, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('backfilled', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, true, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('flaky', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'echo "try $DULY_ATTEMPT"; test $DULY_ATTEMPT = 3', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('retried', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', false, true, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('conditional', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('cancelled', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('atomic', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'a → b', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('fatal', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'a → b', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('entry', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, '[["gate","shared","wait"]]', false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('hurried', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('stale', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, true, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('stale-ops', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, true, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('stale-quiet', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, true, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('overlapping', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', 'every', '{"timezone":"UTC","every":"1m","end":"2027-01-04T10:07:00Z","overlap":"skip"}', 'Every 1m, until 2027-01-04T10:07:00Z', 1799056800000000, 1799056800000000, 1799057160000000, 1799057220000000, 1799057220000000, 1799057220000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('member', 2, NULL, 'program', false, 1799056800000000, 1799057160000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'echo changed', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('drafted', 1, 2, 'program', false, 1799056800000000, 1799057160000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'echo deployed', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_timetables VALUES ('night', 1, 1, 1799096400000000, 1799057160000000, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_troubles VALUES ('failing', 'retried', 1799056800000000, 1799143200000000, 4);
INSERT INTO public.duly_version VALUES ('0001');
SELECT pg_catalog.setval('public.duly_alerts_id_seq', 2, true);
SELECT pg_catalog.setval('public.duly_audit_id_seq', 55, true);
SELECT pg_catalog.setval('public.duly_backfills_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_entries_id_seq', 2, true);
SELECT pg_catalog.setval('public.duly_events_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_logs_id_seq', 23, true);
SELECT pg_catalog.setval('public.duly_periods_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_runs_id_seq', 25, true);
SELECT pg_catalog.setval('public.duly_samples_id_seq', 15, true);
ALTER TABLE ONLY public.duly_alerts
    ADD CONSTRAINT duly_alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_applied_files
    ADD CONSTRAINT duly_applied_files_pkey PRIMARY KEY (source);
ALTER TABLE ONLY public.duly_attempts
    ADD CONSTRAINT duly_attempts_pkey PRIMARY KEY (run_id, attempt);
ALTER TABLE ONLY public.duly_audit
    ADD CONSTRAINT duly_audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_backfills
    ADD CONSTRAINT duly_backfills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_boots
    ADD CONSTRAINT duly_boots_pkey PRIMARY KEY (task, host);
ALTER TABLE ONLY public.duly_breaches
    ADD CONSTRAINT duly_breaches_pkey PRIMARY KEY (task, expectation, occasion);
ALTER TABLE ONLY public.duly_buckets
    ADD CONSTRAINT duly_buckets_pkey PRIMARY KEY (width, start, task);
ALTER TABLE ONLY public.duly_definitions
    ADD CONSTRAINT duly_definitions_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.duly_entries
    ADD CONSTRAINT duly_entries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_events
    ADD CONSTRAINT duly_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_holds
    ADD CONSTRAINT duly_holds_pkey PRIMARY KEY (lock, place);
ALTER TABLE ONLY public.duly_idempotency_keys
    ADD CONSTRAINT duly_idempotency_keys_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_links
    ADD CONSTRAINT duly_links_pkey PRIMARY KEY (owner_kind, owner, target_kind, target, role);
ALTER TABLE ONLY public.duly_login_tries
    ADD CONSTRAINT duly_login_tries_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.duly_logs
    ADD CONSTRAINT duly_logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_marks
    ADD CONSTRAINT duly_marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_nodes
    ADD CONSTRAINT duly_nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_notes
    ADD CONSTRAINT duly_notes_pkey PRIMARY KEY (run_id, name);
ALTER TABLE ONLY public.duly_parts
    ADD CONSTRAINT duly_parts_pkey PRIMARY KEY (run_id, step, item);
ALTER TABLE ONLY public.duly_periods
    ADD CONSTRAINT duly_periods_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_positions
    ADD CONSTRAINT duly_positions_pkey PRIMARY KEY (task, name);
ALTER TABLE ONLY public.duly_registrations
    ADD CONSTRAINT duly_registrations_pkey PRIMARY KEY (node, task);
ALTER TABLE ONLY public.duly_revisions
    ADD CONSTRAINT duly_revisions_pkey PRIMARY KEY (task, number);
ALTER TABLE ONLY public.duly_runs
    ADD CONSTRAINT duly_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_samples
    ADD CONSTRAINT duly_samples_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_sessions
    ADD CONSTRAINT duly_sessions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_setup_codes
    ADD CONSTRAINT duly_setup_codes_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_standings
    ADD CONSTRAINT duly_standings_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.duly_tallies
    ADD CONSTRAINT duly_tallies_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.duly_tasks
    ADD CONSTRAINT duly_tasks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_timetables
    ADD CONSTRAINT duly_timetables_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_tokens
    ADD CONSTRAINT duly_tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_troubles
    ADD CONSTRAINT duly_troubles_pkey PRIMARY KEY (kind, subject);
ALTER TABLE ONLY public.duly_users
    ADD CONSTRAINT duly_users_pkey PRIMARY KEY (folded);
ALTER TABLE ONLY public.duly_version
    ADD CONSTRAINT duly_version_pkc PRIMARY KEY (version_num);
CREATE INDEX duly_alerts_pending ON public.duly_alerts USING btree (channel, via, next_try_at) WHERE (state = 'pending'::text);
CREATE INDEX duly_alerts_task ON public.duly_alerts USING btree (task, id);
CREATE INDEX duly_alerts_time ON public.duly_alerts USING btree (at);
CREATE INDEX duly_alerts_undelivered ON public.duly_alerts USING btree (id) WHERE (state = ANY (ARRAY['pending'::text, 'failed'::text]));
CREATE INDEX duly_audit_subject ON public.duly_audit USING btree (name, id);
CREATE INDEX duly_backfills_task ON public.duly_backfills USING btree (task);
CREATE INDEX duly_breaches_run ON public.duly_breaches USING btree (run_id);
CREATE INDEX duly_buckets_errors ON public.duly_buckets USING btree (width, task, start, errors) WHERE (errors > 0);
CREATE INDEX duly_entries_period ON public.duly_entries USING btree (timetable, last_period_id);
CREATE INDEX duly_entries_task ON public.duly_entries USING btree (task, due_at);
CREATE INDEX duly_entries_under_way ON public.duly_entries USING btree (timetable) WHERE (state = 'queued'::text);
CREATE INDEX duly_entries_waiting ON public.duly_entries USING btree (timetable, due_at) WHERE (state = 'waiting'::text);
CREATE INDEX duly_events_fresh ON public.duly_events USING btree (id) WHERE (NOT parked);
CREATE INDEX duly_events_subscriber ON public.duly_events USING btree (subscriber);
CREATE INDEX duly_holds_run ON public.duly_holds USING btree (run_id);
CREATE INDEX duly_idempotency_keys_expiry ON public.duly_idempotency_keys USING btree (expires_at);
CREATE INDEX duly_links_target ON public.duly_links USING btree (target_kind, target);
CREATE INDEX duly_login_tries_expiry ON public.duly_login_tries USING btree (expires_at);
CREATE INDEX duly_logs_alarming ON public.duly_logs USING btree (at) WHERE (level = ANY (ARRAY['error'::text, 'warning'::text]));
CREATE UNIQUE INDEX duly_logs_run ON public.duly_logs USING btree (run_id, claim, line);
CREATE INDEX duly_logs_task ON public.duly_logs USING btree (task, at);
CREATE INDEX duly_logs_time ON public.duly_logs USING btree (at);
CREATE INDEX duly_periods_timetable ON public.duly_periods USING btree (timetable, id);
CREATE INDEX duly_runs_alarming ON public.duly_runs USING btree (ended_at) WHERE ((state = ANY (ARRAY['failed'::text, 'missed'::text])) OR (errors > 0));
CREATE INDEX duly_runs_contended ON public.duly_runs USING btree (id) WHERE ((state = 'queued'::text) AND (needs IS NOT NULL));
CREATE INDEX duly_runs_delayed ON public.duly_runs USING btree (not_before) WHERE ((state = 'queued'::text) AND (not_before IS NOT NULL));
CREATE INDEX duly_runs_ended ON public.duly_runs USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX duly_runs_long ON public.duly_runs USING btree (started_at) WHERE ((ended_at - started_at) > 1000000);
CREATE UNIQUE INDEX duly_runs_occurrence ON public.duly_runs USING btree (task, occurrence, source);
CREATE UNIQUE INDEX duly_runs_one_at_a_time ON public.duly_runs USING btree (task) WHERE ((state = 'running'::text) AND in_line);
CREATE INDEX duly_runs_pending ON public.duly_runs USING btree (task, id) WHERE (ended_at IS NULL);
CREATE INDEX duly_runs_queue ON public.duly_runs USING btree (priority DESC, due_at, task, id) WHERE (state = 'queued'::text);
CREATE INDEX duly_runs_running ON public.duly_runs USING btree (worker) WHERE (state = 'running'::text);
CREATE INDEX duly_runs_troubled ON public.duly_runs USING btree (state, id) WHERE (state = ANY (ARRAY['failed'::text, 'cancelled'::text, 'skipped'::text, 'missed'::text]));
CREATE INDEX duly_sessions_expiry ON public.duly_sessions USING btree (expires_at);
CREATE INDEX duly_sessions_owner ON public.duly_sessions USING btree (owner);
CREATE INDEX duly_tallies_held ON public.duly_tallies USING btree (held);
CREATE INDEX duly_tasks_due ON public.duly_tasks USING btree (next_due, priority DESC, name) WHERE (next_due IS NOT NULL);
CREATE INDEX duly_tasks_paused ON public.duly_tasks USING btree (name) WHERE (paused_at IS NOT NULL);
CREATE INDEX duly_tasks_untimed ON public.duly_tasks USING btree (kind) WHERE (kind = ANY (ARRAY['event'::text, 'at_startup'::text]));
CREATE INDEX duly_tasks_watched ON public.duly_tasks USING btree (name) WHERE watched;
CREATE UNIQUE INDEX duly_tokens_digest ON public.duly_tokens USING btree (digest);
CREATE INDEX duly_troubles_due ON public.duly_troubles USING btree (kind, quiet_until);
