SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.duly_alert_state (
    kind text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    quiet_until bigint NOT NULL,
    run_id bigint
);
CREATE TABLE public.duly_alerts (
    id bigint NOT NULL,
    at bigint NOT NULL,
    kind text NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL,
    cause text NOT NULL,
    run_id bigint,
    fencing_token integer,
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
    chunk bigint,
    root_id bigint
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
    dedup_key text NOT NULL COLLATE pg_catalog."C",
    run_id bigint,
    at bigint NOT NULL,
    message text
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
    parked boolean NOT NULL,
    window_start bigint,
    window_end bigint,
    business_date text COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.duly_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_events_id_seq OWNED BY public.duly_events.id;
CREATE TABLE public.duly_idempotency_keys (
    digest text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    run_id bigint NOT NULL,
    expires_at bigint NOT NULL,
    response text
);
CREATE TABLE public.duly_links (
    owner_kind text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    target_kind text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.duly_lock_holders (
    lock text NOT NULL COLLATE pg_catalog."C",
    slot integer NOT NULL,
    exclusive boolean NOT NULL,
    run_id bigint,
    holder text NOT NULL,
    reason text,
    since bigint NOT NULL
);
CREATE TABLE public.duly_login_tries (
    subject text NOT NULL COLLATE pg_catalog."C",
    tries integer NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_logs (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    fencing_token integer NOT NULL,
    line integer,
    attempt integer NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    level text NOT NULL,
    text text NOT NULL,
    step text,
    item text,
    rank integer DEFAULT 1 NOT NULL
);
CREATE SEQUENCE public.duly_logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_logs_id_seq OWNED BY public.duly_logs.id;
CREATE TABLE public.duly_meta (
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
    reloads bigint DEFAULT 0 NOT NULL,
    console_url text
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
CREATE TABLE public.duly_ping_keys (
    task text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL
);
CREATE TABLE public.duly_positions (
    task text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.duly_registrations (
    node text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.duly_reservations (
    lock text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL
);
CREATE TABLE public.duly_revisions (
    task text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    definition text NOT NULL,
    params text,
    schedule text,
    saved_at bigint NOT NULL,
    saved_by text NOT NULL
);
CREATE TABLE public.duly_run_counts (
    task text NOT NULL COLLATE pg_catalog."C",
    runs bigint DEFAULT 0 NOT NULL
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
    serial boolean NOT NULL,
    required_locks text,
    pausable boolean NOT NULL,
    origin text NOT NULL,
    source text COLLATE pg_catalog."C",
    occurrence bigint NOT NULL,
    due_at bigint NOT NULL,
    nominal_at bigint NOT NULL,
    not_before bigint,
    params text,
    options text,
    state text NOT NULL,
    reason text,
    message text,
    occurrences bigint DEFAULT 1 NOT NULL,
    last_due_at bigint,
    attempt bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    fencing_token bigint DEFAULT 0 NOT NULL,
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
    progress double precision,
    force boolean DEFAULT false NOT NULL,
    draft boolean DEFAULT false NOT NULL,
    expect text,
    blocked_by text COLLATE pg_catalog."C",
    business_date text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    concurrent boolean DEFAULT false NOT NULL,
    CONSTRAINT duly_runs_blocked_by CHECK (
CASE
    WHEN (blocked_by IS NULL) THEN true
    ELSE (state = 'queued'::text)
END),
    CONSTRAINT duly_runs_state CHECK (
CASE
    WHEN (ended_at IS NULL) THEN (state = ANY (ARRAY['queued'::text, 'running'::text]))
    ELSE (state = ANY (ARRAY['succeeded'::text, 'failed'::text, 'cancelled'::text, 'skipped'::text, 'missed'::text]))
END)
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
CREATE TABLE public.duly_seen_files (
    trigger_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    stamp text NOT NULL,
    digest text NOT NULL,
    place text NOT NULL,
    run_id bigint NOT NULL,
    missing_since bigint
);
CREATE TABLE public.duly_sessions (
    digest text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_setup_codes (
    digest text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE public.duly_task_status (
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
    serial boolean NOT NULL,
    required_locks text,
    windowed boolean NOT NULL,
    watched boolean NOT NULL,
    pipeline text NOT NULL,
    timezone text NOT NULL,
    kind text,
    rule text,
    schedule_description text,
    anchor bigint,
    epoch bigint,
    cursor bigint,
    next_due bigint,
    next_run bigint,
    ends_at bigint,
    paused_at bigint,
    paused_by text,
    pause_reason text,
    resumed_at bigint,
    expects_success boolean DEFAULT false NOT NULL,
    names_channels boolean DEFAULT false NOT NULL,
    untimed boolean DEFAULT false NOT NULL,
    paused_until bigint,
    pause_changes_at bigint,
    pause_holds_all boolean DEFAULT false NOT NULL,
    hold_ended_at bigint,
    concurrency bigint,
    keep_runs bigint,
    keep_runs_for bigint,
    report_within bigint
);
CREATE TABLE public.duly_timed_pauses (
    id bigint NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    begins_at bigint NOT NULL,
    ends_at bigint,
    paused_by text NOT NULL,
    reason text,
    scope text NOT NULL,
    holds_all boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.duly_timed_pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_timed_pauses_id_seq OWNED BY public.duly_timed_pauses.id;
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
    fault text,
    resumed_at bigint,
    entries_written bigint
);
CREATE TABLE public.duly_tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    projects text,
    created_by text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint,
    tasks text
);
CREATE TABLE public.duly_triggers (
    id bigint NOT NULL,
    task text COLLATE pg_catalog."C",
    node text COLLATE pg_catalog."C",
    token text,
    waiting text,
    problem text,
    problem_since bigint,
    alerted boolean DEFAULT false NOT NULL,
    unused_since bigint
);
CREATE SEQUENCE public.duly_triggers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_triggers_id_seq OWNED BY public.duly_triggers.id;
CREATE TABLE public.duly_users (
    folded text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    password_hash text NOT NULL,
    role text NOT NULL,
    projects text,
    created_at bigint NOT NULL,
    last_login_at bigint,
    tasks text
);
CREATE TABLE public.duly_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.duly_wakeups (
    id bigint NOT NULL,
    blocker text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.duly_wakeups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.duly_wakeups_id_seq OWNED BY public.duly_wakeups.id;
ALTER TABLE ONLY public.duly_alerts ALTER COLUMN id SET DEFAULT nextval('public.duly_alerts_id_seq'::regclass);
ALTER TABLE ONLY public.duly_audit ALTER COLUMN id SET DEFAULT nextval('public.duly_audit_id_seq'::regclass);
ALTER TABLE ONLY public.duly_backfills ALTER COLUMN id SET DEFAULT nextval('public.duly_backfills_id_seq'::regclass);
ALTER TABLE ONLY public.duly_entries ALTER COLUMN id SET DEFAULT nextval('public.duly_entries_id_seq'::regclass);
ALTER TABLE ONLY public.duly_events ALTER COLUMN id SET DEFAULT nextval('public.duly_events_id_seq'::regclass);
ALTER TABLE ONLY public.duly_logs ALTER COLUMN id SET DEFAULT nextval('public.duly_logs_id_seq'::regclass);
ALTER TABLE ONLY public.duly_periods ALTER COLUMN id SET DEFAULT nextval('public.duly_periods_id_seq'::regclass);
ALTER TABLE ONLY public.duly_runs ALTER COLUMN id SET DEFAULT nextval('public.duly_runs_id_seq'::regclass);
ALTER TABLE ONLY public.duly_samples ALTER COLUMN id SET DEFAULT nextval('public.duly_samples_id_seq'::regclass);
ALTER TABLE ONLY public.duly_timed_pauses ALTER COLUMN id SET DEFAULT nextval('public.duly_timed_pauses_id_seq'::regclass);
ALTER TABLE ONLY public.duly_triggers ALTER COLUMN id SET DEFAULT nextval('public.duly_triggers_id_seq'::regclass);
ALTER TABLE ONLY public.duly_wakeups ALTER COLUMN id SET DEFAULT nextval('public.duly_wakeups_id_seq'::regclass);
INSERT INTO public.duly_alert_state VALUES ('failing', 'boot', 1799056920000000, 1799143320000000, 3);
INSERT INTO public.duly_alert_state VALUES ('missed', 'tick/s6643b8d7ea800', 1799056980000000, 1799078580000000, NULL);
INSERT INTO public.duly_alerts VALUES (1, 1799056920000000, 'breach', 'readings', 'default', 'readings ran too long', 'It ran for longer than 1m. (max_runtime)', 1, 1, 1799056800000000, 'here-14694-c52b1f', 'default', 'mail', 'pending', 1799056920000000, 0, NULL, NULL);
INSERT INTO public.duly_alerts VALUES (2, 1799056920000000, 'failure', 'boot', 'default', 'boot failed', 'It exited with 1. (exit_code)', 3, 1, 1799056800000000, 'here-14694-c52b1f', 'default', 'mail', 'pending', 1799056920000000, 0, NULL, NULL);
INSERT INTO public.duly_alerts VALUES (3, 1799056980000000, 'missed', 'tick', 'default', 'tick missed 2 runs', 'No scheduler was there in time, and misfire is run_once. (misfire)', 4, 0, 1799056860000000, NULL, 'default', 'mail', 'pending', 1799056980000000, 0, NULL, NULL);
INSERT INTO public.duly_applied_files VALUES ('file:/srv/jobs/tasks.yaml', '0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO public.duly_attempts VALUES (2, 1, 1, 'failed', 'exit_code', 'It exited with 1.', 'here-14694-c52b1f', 1, 1799056800000000, 1799056920000000);
INSERT INTO public.duly_audit VALUES (1, 1799056800000000, 'tester', 'add', 'calendar', 'workdays', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (2, 1799056800000000, 'tester', 'add', 'connection', 'plant', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (3, 1799056800000000, 'tester', 'add', 'connection', 'warehouse', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (4, 1799056800000000, 'tester', 'add', 'channel', 'default', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (5, 1799056800000000, 'tester', 'add', 'lock', 'db', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (6, 1799056800000000, 'tester', 'add', 'project', 'finance', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (7, 1799056800000000, 'tester', 'add', 'timetable', 'night', NULL, 'from program', NULL);
INSERT INTO public.duly_audit VALUES (8, 1799056800000000, 'tester', 'add', 'task', 'tick', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (9, 1799056800000000, 'tester', 'add', 'task', 'readings', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (10, 1799056800000000, 'tester', 'add', 'task', 'report', 'finance', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (11, 1799056800000000, 'tester', 'add', 'task', 'package', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (12, 1799056800000000, 'tester', 'add', 'task', 'both', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (13, 1799056800000000, 'tester', 'add', 'task', 'boot', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (14, 1799056800000000, 'tester', 'add', 'task', 'declared', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (15, 1799056800000000, 'tester', 'start', 'timetable', 'night', NULL, NULL, NULL);
INSERT INTO public.duly_audit VALUES (16, 1799056980000000, 'tester', 'draft', 'task', 'tick', 'default', 'revision 2, from program', NULL);
INSERT INTO public.duly_audit VALUES (17, 1799056980000000, 'tester', 'pause', 'task', 'report', 'finance', NULL, 'audit');
INSERT INTO public.duly_audit VALUES (18, 1799056980000000, 'tester', 'plan pause', 'task', 'tick', 'default', 'from 2027-02-01T22:00:00.000000+00:00 until 2027-02-02T00:00:00.000000+00:00', 'upgrade');
INSERT INTO public.duly_audit VALUES (19, 1799056980000000, 'tester', 'run', 'task', 'package', 'default', 'run 6', NULL);
INSERT INTO public.duly_audit VALUES (20, 1799056980000000, 'tester', 'backfill', 'task', 'readings', 'default', '2027-01-01T10:03:00.000000+00:00 to 2027-01-02T10:03:00.000000+00:00', NULL);
INSERT INTO public.duly_audit VALUES (21, 1799056980000000, 'tester', 'hold', 'lock', 'db', NULL, NULL, 'upgrade');
INSERT INTO public.duly_audit VALUES (22, 1799056980000000, 'tester', 'add', 'task', 'rebuild', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (23, 1799056980000000, 'tester', 'run', 'task', 'rebuild', 'default', 'run 8', NULL);
INSERT INTO public.duly_audit VALUES (24, 1799056980000000, 'tester', 'hold', 'lock', 'index', NULL, NULL, NULL);
INSERT INTO public.duly_audit VALUES (25, 1799056980000000, 'tester', 'free', 'lock', 'index', NULL, 'tester', NULL);
INSERT INTO public.duly_audit VALUES (26, 1799056980000000, 'tester', 'add', 'task', 'partner', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (27, 1799056980000000, 'tester', 'add', 'task', 'far', 'default', 'revision 1, from program', NULL);
INSERT INTO public.duly_audit VALUES (28, 1799056980000000, 'tester', 'ping_url', 'task', 'far', 'default', 'made', NULL);
INSERT INTO public.duly_audit VALUES (29, 1799056980000000, 'tester', 'create', 'user', 'viewer', NULL, 'viewer of all projects', NULL);
INSERT INTO public.duly_audit VALUES (30, 1799056980000000, 'tester', 'create', 'token', 'monitor', NULL, 'viewer of all projects', NULL);
INSERT INTO public.duly_audit VALUES (31, 1799056980000000, 'viewer', 'login', 'user', 'viewer', NULL, 'from 127.0.0.1', NULL);
INSERT INTO public.duly_backfills VALUES (1, 'readings', 1798797780000000, 1798884180000000, 1798797780000000, NULL, NULL);
INSERT INTO public.duly_boots VALUES ('boot', 'here', 'a boot');
INSERT INTO public.duly_breaches VALUES ('readings', 'max_runtime', '1', 1, 1799056920000000, 'It ran for longer than 1m.');
INSERT INTO public.duly_buckets VALUES (10000000, 1799056920000000, 'readings', 1, 0, 120000000, 5, 5, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (10000000, 1799056920000000, 'tick', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (10000000, 1799056920000000, 'boot', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (900000000, 1799056800000000, 'readings', 1, 0, 120000000, 5, 5, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (900000000, 1799056800000000, 'tick', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (900000000, 1799056800000000, 'boot', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (7200000000, 1799056800000000, 'readings', 1, 0, 120000000, 5, 5, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (7200000000, 1799056800000000, 'tick', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_buckets VALUES (7200000000, 1799056800000000, 'boot', 1, 1, 120000000, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_definitions VALUES ('calendar', 'workdays', '{"weekdays":["mon","tue","wed","thu","fri"],"holidays":["DE-BY"],"closed":["2027-12-24"]}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('connection', 'plant', '{"url":"sqlite:///plant.db"}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('connection', 'warehouse', '{"url":"${env:WAREHOUSE_URL}"}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('channel', 'default', '{"mail":"mailto://localhost?to=ops@example.com"}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('lock', 'db', '{"capacity":2}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('project', 'finance', '{"serial":true}', 'program', 1799056800000000);
INSERT INTO public.duly_definitions VALUES ('timetable', 'night', '{"turnaround":"06:00","timezone":"UTC","entries":[{"task":"package","at":"22:00"}]}', 'program', 1799056800000000);
INSERT INTO public.duly_entries VALUES (1, 'night', 1, 1, 'package', 'package', 'default', '{"task":"package","at":"22:00"}', 1799100000000000, NULL, NULL, NULL, 'waiting', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_events VALUES (1, 'both', 'succeeded', 'readings', 1, '{"rows":5}', 1799056920000000, true, 1798970400000000, 1799056800000000, '2027-01-03');
INSERT INTO public.duly_idempotency_keys VALUES ('cc74668726af16257855755d6b9a9b202cfe7e117261832b6585a0da9c51abad', 'fe1827af7b653ac824057ef90e5f055e8ad71bd669ff6a29e1cdcaba5875a2c2', 6, 1799143380000000, NULL);
INSERT INTO public.duly_links VALUES ('timetable', 'night', 'task', 'package', 'use');
INSERT INTO public.duly_links VALUES ('task', 'tick', 'lock', 'db', 'use');
INSERT INTO public.duly_links VALUES ('task', 'readings', 'connection', 'plant', 'use');
INSERT INTO public.duly_links VALUES ('task', 'readings', 'connection', 'warehouse', 'use');
INSERT INTO public.duly_links VALUES ('task', 'report', 'calendar', 'workdays', 'use');
INSERT INTO public.duly_links VALUES ('task', 'package', 'task', 'report', 'step');
INSERT INTO public.duly_links VALUES ('task', 'both', 'task', 'readings', 'event');
INSERT INTO public.duly_links VALUES ('task', 'both', 'task', 'report', 'event');
INSERT INTO public.duly_links VALUES ('task', 'rebuild', 'lock', 'index', 'use');
INSERT INTO public.duly_lock_holders VALUES ('task:report', 0, false, 6, 'package', NULL, 1799056980000000);
INSERT INTO public.duly_lock_holders VALUES ('db', -1, true, NULL, 'tester', 'upgrade', 1799056980000000);
INSERT INTO public.duly_login_tries VALUES ('f374b3ec3eb1c704f796629434d57bc31cfcffe2da169eda232f414bd0fadf86', 1, 1799057280000000);
INSERT INTO public.duly_login_tries VALUES ('127.0.0.1', 1, 1799057280000000);
INSERT INTO public.duly_logs VALUES (1, 2, 1, NULL, 1, 'tick', 'default', 1799056800000000, 'info', 'Started', NULL, NULL, 0);
INSERT INTO public.duly_logs VALUES (2, 2, 1, NULL, 1, 'tick', 'default', 1799056920000000, 'error', 'Failed after 120000 ms (exit_code): It exited with 1.', NULL, NULL, 2);
INSERT INTO public.duly_meta VALUES ('zone_rules', '2026f ae00ff7');
INSERT INTO public.duly_meta VALUES ('tallied_until', '1799056920000000');
INSERT INTO public.duly_meta VALUES ('generation', 'f62e3174700122ee');
INSERT INTO public.duly_nodes VALUES ('here-14694-c52b1f', NULL, 'here', 14694, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'active', 1799056800000000, 1799056980000000, -369749663623, 0, NULL);
INSERT INTO public.duly_nodes VALUES ('here-14694-a455de', NULL, 'here', 14694, '["worker"]', NULL, 32, NULL, '0.1.0', 'a boot', 1799056740000000, 15000000, 'active', 1799056800000000, 1799056980000000, -369749651685, 0, NULL);
INSERT INTO public.duly_notes VALUES (6, 'a note', '1');
INSERT INTO public.duly_parts VALUES (6, 'first', '', 'succeeded', 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_periods VALUES (1, 'night', '{"turnaround":"06:00","timezone":"UTC"}', '2027-01-04', 1799042400000000, 1799128800000000, 1799056800000000, 'tester', NULL, NULL);
INSERT INTO public.duly_ping_keys VALUES ('far', 'fdeda35aadc16ca6369e699913f0af1ec6dbcd9316dee181dbf8877d2a87ee33', 1799056980000000);
INSERT INTO public.duly_positions VALUES ('readings', 'line 1', 1799056800000000);
INSERT INTO public.duly_registrations VALUES ('here-14694-a455de', 'declared');
INSERT INTO public.duly_reservations VALUES ('index', 8);
INSERT INTO public.duly_revisions VALUES ('tick', 1, '{"command":"true","retries":{"count":1,"delay":"1s"},"locks":[{"name":"db"}],"folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"every":"1m"}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('readings', 1, '{"copy":{"from":"plant","source":"readings","to":"warehouse","time_column":"ts"},"window":{"start":"*-1d"},"expect":{"max_runtime":{"limit":"1m"}},"folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"cron":"0 * * * *"}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('report', 1, '{"python":"reports:build","project":"finance","folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"monthly":{"days":["4th open"]},"at":["18:00"],"calendar":"workdays"}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('package', 1, '{"steps":[{"command":"true","name":"first"},{"name":"report","task":"report"}],"folder":"/srv/jobs","timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('both', 1, '{"command":"true","folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"event":{"type":"succeeded","tasks":["readings","report"],"all":true}}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('boot', 1, '{"command":"true","folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"at_startup":true}', 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('declared', 1, '{"python":"app:declared","folder":"/srv/jobs","registered":true,"timezone":"UTC"}', NULL, NULL, 1799056800000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('tick', 2, '{"command":"echo next","retries":{"count":1,"delay":"1s"},"locks":[{"name":"db"}],"folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"every":"1m"}', 1799056980000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('rebuild', 1, '{"command":"true","locks":[{"name":"index","mode":"exclusive"}],"folder":"/srv/jobs","timezone":"UTC"}', NULL, NULL, 1799056980000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('partner', 1, '{"command":"true","folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"file":{"glob":"in/*.csv"}}', 1799056980000000, 'tester');
INSERT INTO public.duly_revisions VALUES ('far', 1, '{"external":{},"folder":"/srv/jobs","timezone":"UTC"}', NULL, '{"cron":"@daily"}', 1799056980000000, 'tester');
INSERT INTO public.duly_run_counts VALUES ('boot', 1);
INSERT INTO public.duly_run_counts VALUES ('readings', 1);
INSERT INTO public.duly_runs VALUES (1, 'readings', 1, 'default', 'default', NULL, 0, false, true, NULL, true, 'schedule', 's6643b8d7ea800', 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, '{"window":{"watermark":1798970400000000,"moves":0,"start":1798970400000000,"goal":1799056800000000}}', 'succeeded', NULL, NULL, 1, NULL, 1, 0, 1, 'here-14694-c52b1f', NULL, 1799056800000000, 1799056920000000, NULL, 1798970400000000, 1799056800000000, '{"rows":5}', 5, 5, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-03', NULL, false);
INSERT INTO public.duly_runs VALUES (3, 'boot', 1, 'default', 'default', 'here', 0, false, false, NULL, true, 'schedule', 'bhere/a boot', 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, NULL, 'failed', 'exit_code', 'It exited with 1.', 1, NULL, 1, 0, 1, 'here-14694-c52b1f', NULL, 1799056800000000, 1799056920000000, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (4, 'tick', 1, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', true, 'schedule', 's6643b8d7ea800', 1799056860000000, 1799056860000000, 1799056860000000, NULL, NULL, NULL, 'missed', 'misfire', 'No scheduler was there in time, and misfire is run_once.', 2, 1799056920000000, 0, 0, 0, NULL, NULL, NULL, 1799056980000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (5, 'tick', 1, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', true, 'schedule', 's6643b8d7ea800', 1799056980000000, 1799056980000000, 1799056980000000, NULL, NULL, NULL, 'skipped', 'overlap', 'An earlier run had started and not ended.', 1, NULL, 0, 0, 0, NULL, NULL, NULL, 1799056980000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (2, 'tick', 1, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', true, 'schedule', 's6643b8d7ea800', 1799056800000000, 1799056800000000, 1799056800000000, NULL, NULL, NULL, 'succeeded', NULL, NULL, 1, NULL, 2, 1, 2, 'here-14694-c52b1f', NULL, 1799056980000000, 1799056980000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (6, 'package', 1, 'default', 'default', NULL, 0, false, true, '[["task:report","shared","wait"]]', false, 'hand', NULL, 1799056980000000, 1799056980000000, 1799056980000000, NULL, '{"n":1}', '{"started_by":"tester","literal_params":true,"subtask_revisions":{"report":1}}', 'running', NULL, NULL, 1, NULL, 1, 0, 1, 'here-14694-c52b1f', NULL, 1799056980000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (7, 'readings', 1, 'default', 'default', NULL, 0, false, true, NULL, false, 'backfill', NULL, 1799056980000000, 1799056980000000, 1799056980000000, NULL, NULL, '{"started_by":"tester","backfill_id":1}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (8, 'rebuild', 1, 'default', 'default', NULL, 0, false, true, '[["index","exclusive","wait"]]', false, 'hand', NULL, 1799056980000000, 1799056980000000, 1799056980000000, NULL, NULL, '{"started_by":"tester"}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_runs VALUES (9, 'partner', 1, 'default', 'default', NULL, 0, false, true, NULL, true, 'file', 'fd8ad57dd4116a742', 1799056980000000, 1799056980000000, 1799056980000000, NULL, NULL, '{"cause":{"type":"file","task":null,"run_id":null,"path":"/srv/jobs/in/a.csv"},"file":{"glob":"in/*.csv","name":"a.csv","stamp":"2 0 0","digest":"0000000000000000000000000000000000000000000000000000000000000000"}}', 'queued', NULL, NULL, 1, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, '2027-01-04', NULL, false);
INSERT INTO public.duly_samples VALUES (4, 'tick', 1799056980000000, 0, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_seen_files VALUES (1, 'a key', '2 0 0', '0000000000000000000000000000000000000000000000000000000000000000', 'a place', 9, NULL);
INSERT INTO public.duly_sessions VALUES ('e983fcbfd95703c65389d02b94ec39677f85956629ff71ee830205fa499eb7d9', 'viewer', 1800266580000000);
INSERT INTO public.duly_task_status VALUES ('report', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('package', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('both', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('declared', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('readings', 1, 'succeeded', 1799056800000000, 1799056920000000, '{"rows":5}', 0, 1799056800000000, 0);
INSERT INTO public.duly_task_status VALUES ('boot', 3, 'failed', 1799056800000000, NULL, NULL, 1, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('tick', 2, 'succeeded', 1799056980000000, 1799056980000000, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('rebuild', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('partner', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_task_status VALUES ('far', NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.duly_tasks VALUES ('package', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'first → report', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('both', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', 'event', '{"timezone":"UTC","event":{"type":"succeeded","tasks":["readings","report"],"all":true}}', 'When readings and report have both succeeded', 1799056800000000, 1799056800000000, 1799056799999999, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, true, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('boot', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', 'at_startup', '{"timezone":"UTC","at_startup":true}', 'At startup', 1799056800000000, 1799056800000000, 1799056799999999, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, true, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('declared', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, true, true, NULL, false, false, 'app:declared', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('readings', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'default', 'default', NULL, 0, false, true, NULL, true, true, 'plant.readings → warehouse.readings', 'UTC', 'cron', '{"timezone":"UTC","cron":"0 * * * *"}', 'Every hour', 1799056800000000, 1799056800000000, 1799056800000000, 1799060400000000, 1799060400000000, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('report', 1, NULL, 'program', false, 1799056800000000, 1799056800000000, 'finance', 'default', NULL, 0, false, true, NULL, false, false, 'reports:build', 'UTC', 'monthly', '{"timezone":"UTC","monthly":{"days":["4th open"]},"at":["18:00"],"calendar":"workdays"}', 'Every month on the 4th open day at 18:00, when workdays is open', 1799056800000000, 1799056800000000, 1799056799999999, NULL, NULL, NULL, 1799056980000000, 'tester', 'audit', NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('tick', 1, 2, 'program', false, 1799056800000000, 1799056980000000, 'default', 'default', NULL, 0, false, true, '[["db","shared","wait"]]', false, false, 'true', 'UTC', 'every', '{"timezone":"UTC","every":"1m"}', 'Every 1m', 1799056800000000, 1799056800000000, 1799056980000000, 1799057040000000, 1799057040000000, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, 1801519200000000, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('rebuild', 1, NULL, 'program', false, 1799056980000000, 1799056980000000, 'default', 'default', NULL, 0, false, true, '[["index","exclusive","wait"]]', false, false, 'true', 'UTC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('partner', 1, NULL, 'program', false, 1799056980000000, 1799056980000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'true', 'UTC', 'file', '{"timezone":"UTC","file":{"glob":"in/*.csv"}}', 'When a file arrives at in/*.csv', 1799056980000000, 1799056980000000, 1799056979999999, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, true, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tasks VALUES ('far', 1, NULL, 'program', false, 1799056980000000, 1799056980000000, 'default', 'default', NULL, 0, false, true, NULL, false, false, 'runs elsewhere', 'UTC', 'cron', '{"timezone":"UTC","cron":"@daily"}', 'Every day at 00:00', 1799056980000000, 1799056980000000, 1799056979999999, 1799107200000000, 1799107200000000, NULL, NULL, NULL, NULL, NULL, false, false, false, NULL, NULL, false, NULL, NULL, NULL, NULL, 600000000);
INSERT INTO public.duly_timed_pauses VALUES (1, 'tick', 1801519200000000, 1801526400000000, 'tester', 'upgrade', 'by name', false);
INSERT INTO public.duly_timetables VALUES ('night', 1, 1, 1799100000000000, 1799056800000000, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.duly_tokens VALUES ('monitor', 'b770789752ef14ae00ac4514ec98d5bf6f6a6bcbfa30a8779a1e98a29e47ecb9', 'viewer', NULL, 'tester', 1799056980000000, NULL, NULL);
INSERT INTO public.duly_triggers VALUES (1, 'partner', 'here-14694-c52b1f', '273314e8989fb64c', NULL, NULL, NULL, false, NULL);
INSERT INTO public.duly_users VALUES ('viewer', 'viewer', '$argon2id$v=19$m=65536,t=3,p=4$Aum9nj4zJ3iIq8FoQtrPug$wLBB3kEaWdn0BieVNb9nDMwxgu3FFDfj2Kn2XbxpztE', 'viewer', NULL, 1799056980000000, 1799056980000000, NULL);
INSERT INTO public.duly_version VALUES ('0004');
INSERT INTO public.duly_wakeups VALUES (5, 'lock:index');
SELECT pg_catalog.setval('public.duly_alerts_id_seq', 3, true);
SELECT pg_catalog.setval('public.duly_audit_id_seq', 31, true);
SELECT pg_catalog.setval('public.duly_backfills_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_entries_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_events_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_logs_id_seq', 2, true);
SELECT pg_catalog.setval('public.duly_periods_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_runs_id_seq', 9, true);
SELECT pg_catalog.setval('public.duly_samples_id_seq', 4, true);
SELECT pg_catalog.setval('public.duly_timed_pauses_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_triggers_id_seq', 1, true);
SELECT pg_catalog.setval('public.duly_wakeups_id_seq', 5, true);
ALTER TABLE ONLY public.duly_alert_state
    ADD CONSTRAINT duly_alert_state_pkey PRIMARY KEY (kind, subject);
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
    ADD CONSTRAINT duly_breaches_pkey PRIMARY KEY (task, expectation, dedup_key);
ALTER TABLE ONLY public.duly_buckets
    ADD CONSTRAINT duly_buckets_pkey PRIMARY KEY (width, start, task);
ALTER TABLE ONLY public.duly_definitions
    ADD CONSTRAINT duly_definitions_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.duly_entries
    ADD CONSTRAINT duly_entries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_events
    ADD CONSTRAINT duly_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_idempotency_keys
    ADD CONSTRAINT duly_idempotency_keys_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_links
    ADD CONSTRAINT duly_links_pkey PRIMARY KEY (owner_kind, owner, target_kind, target, role);
ALTER TABLE ONLY public.duly_lock_holders
    ADD CONSTRAINT duly_lock_holders_pkey PRIMARY KEY (lock, slot);
ALTER TABLE ONLY public.duly_login_tries
    ADD CONSTRAINT duly_login_tries_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.duly_logs
    ADD CONSTRAINT duly_logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_meta
    ADD CONSTRAINT duly_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_nodes
    ADD CONSTRAINT duly_nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_notes
    ADD CONSTRAINT duly_notes_pkey PRIMARY KEY (run_id, name);
ALTER TABLE ONLY public.duly_parts
    ADD CONSTRAINT duly_parts_pkey PRIMARY KEY (run_id, step, item);
ALTER TABLE ONLY public.duly_periods
    ADD CONSTRAINT duly_periods_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_ping_keys
    ADD CONSTRAINT duly_ping_keys_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.duly_positions
    ADD CONSTRAINT duly_positions_pkey PRIMARY KEY (task, name);
ALTER TABLE ONLY public.duly_registrations
    ADD CONSTRAINT duly_registrations_pkey PRIMARY KEY (node, task);
ALTER TABLE ONLY public.duly_reservations
    ADD CONSTRAINT duly_reservations_pkey PRIMARY KEY (lock, run_id);
ALTER TABLE ONLY public.duly_revisions
    ADD CONSTRAINT duly_revisions_pkey PRIMARY KEY (task, number);
ALTER TABLE ONLY public.duly_run_counts
    ADD CONSTRAINT duly_run_counts_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.duly_runs
    ADD CONSTRAINT duly_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_samples
    ADD CONSTRAINT duly_samples_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_seen_files
    ADD CONSTRAINT duly_seen_files_pkey PRIMARY KEY (trigger_id, name);
ALTER TABLE ONLY public.duly_sessions
    ADD CONSTRAINT duly_sessions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_setup_codes
    ADD CONSTRAINT duly_setup_codes_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.duly_task_status
    ADD CONSTRAINT duly_task_status_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.duly_tasks
    ADD CONSTRAINT duly_tasks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_timed_pauses
    ADD CONSTRAINT duly_timed_pauses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_timetables
    ADD CONSTRAINT duly_timetables_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_tokens
    ADD CONSTRAINT duly_tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duly_triggers
    ADD CONSTRAINT duly_triggers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duly_users
    ADD CONSTRAINT duly_users_pkey PRIMARY KEY (folded);
ALTER TABLE ONLY public.duly_version
    ADD CONSTRAINT duly_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.duly_wakeups
    ADD CONSTRAINT duly_wakeups_pkey PRIMARY KEY (id);
CREATE INDEX duly_alert_state_due ON public.duly_alert_state USING btree (kind, quiet_until);
CREATE INDEX duly_alerts_pending ON public.duly_alerts USING btree (channel, via, next_try_at) WHERE (state = 'pending'::text);
CREATE INDEX duly_alerts_task ON public.duly_alerts USING btree (task, id);
CREATE INDEX duly_alerts_time ON public.duly_alerts USING btree (at);
CREATE INDEX duly_alerts_undelivered ON public.duly_alerts USING btree (id) WHERE (state = ANY (ARRAY['pending'::text, 'failed'::text]));
CREATE INDEX duly_audit_repairs ON public.duly_audit USING btree (at) WHERE (action = ANY (ARRAY['mark'::text, 'retry'::text]));
CREATE INDEX duly_audit_subject ON public.duly_audit USING btree (name, id);
CREATE INDEX duly_backfills_task ON public.duly_backfills USING btree (task);
CREATE INDEX duly_breaches_run ON public.duly_breaches USING btree (run_id);
CREATE INDEX duly_buckets_errors ON public.duly_buckets USING btree (width, task, start, errors) WHERE (errors > 0);
CREATE INDEX duly_entries_period ON public.duly_entries USING btree (timetable, last_period_id);
CREATE INDEX duly_entries_task ON public.duly_entries USING btree (task, due_at);
CREATE INDEX duly_entries_under_way ON public.duly_entries USING btree (timetable) WHERE (state = 'queued'::text);
CREATE INDEX duly_entries_waiting ON public.duly_entries USING btree (timetable, due_at) WHERE (state = 'waiting'::text);
CREATE INDEX duly_events_fresh ON public.duly_events USING btree (subscriber, id) WHERE (NOT parked);
CREATE INDEX duly_events_parked ON public.duly_events USING btree (subscriber, task) WHERE parked;
CREATE INDEX duly_events_subscriber ON public.duly_events USING btree (subscriber);
CREATE INDEX duly_idempotency_keys_expiry ON public.duly_idempotency_keys USING btree (expires_at);
CREATE INDEX duly_links_target ON public.duly_links USING btree (target_kind, target);
CREATE INDEX duly_lock_holders_run ON public.duly_lock_holders USING btree (run_id);
CREATE INDEX duly_login_tries_expiry ON public.duly_login_tries USING btree (expires_at);
CREATE INDEX duly_logs_alarming ON public.duly_logs USING btree (at) WHERE (level = ANY (ARRAY['error'::text, 'warning'::text]));
CREATE UNIQUE INDEX duly_logs_run ON public.duly_logs USING btree (run_id, fencing_token, line);
CREATE INDEX duly_logs_task ON public.duly_logs USING btree (task, at);
CREATE INDEX duly_logs_time ON public.duly_logs USING btree (at);
CREATE INDEX duly_periods_timetable ON public.duly_periods USING btree (timetable, id);
CREATE UNIQUE INDEX duly_ping_keys_digest ON public.duly_ping_keys USING btree (digest);
CREATE INDEX duly_reservations_run ON public.duly_reservations USING btree (run_id);
CREATE INDEX duly_run_counts_runs ON public.duly_run_counts USING btree (runs);
CREATE INDEX duly_runs_alarming ON public.duly_runs USING btree (ended_at) WHERE ((state = ANY (ARRAY['failed'::text, 'missed'::text])) OR (errors > 0));
CREATE INDEX duly_runs_blocked ON public.duly_runs USING btree (blocked_by, priority DESC, due_at, task, id) WHERE (blocked_by IS NOT NULL);
CREATE INDEX duly_runs_contended ON public.duly_runs USING btree (id) WHERE ((state = 'queued'::text) AND (required_locks IS NOT NULL));
CREATE INDEX duly_runs_dated ON public.duly_runs USING btree (business_date, task, ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX duly_runs_delayed ON public.duly_runs USING btree (not_before) WHERE (blocked_by = ANY (ARRAY['due'::text, 'delay'::text]));
CREATE INDEX duly_runs_ended ON public.duly_runs USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX duly_runs_ended_key ON public.duly_runs USING btree (key) WHERE ((key IS NOT NULL) AND (ended_at IS NOT NULL));
CREATE UNIQUE INDEX duly_runs_key ON public.duly_runs USING btree (key) WHERE ((key IS NOT NULL) AND (ended_at IS NULL));
CREATE INDEX duly_runs_long ON public.duly_runs USING btree (started_at) WHERE ((ended_at - started_at) > 1000000);
CREATE UNIQUE INDEX duly_runs_occurrence ON public.duly_runs USING btree (task, occurrence, source);
CREATE UNIQUE INDEX duly_runs_one_at_a_time ON public.duly_runs USING btree (task, (
CASE
    WHEN concurrent THEN id
    ELSE (0)::bigint
END)) WHERE ((state = 'running'::text) AND serial);
CREATE INDEX duly_runs_pending ON public.duly_runs USING btree (task, (
CASE
    WHEN ((blocked_by = 'due'::text) AND (origin = 'hand'::text)) THEN '-1'::integer
    WHEN ((NOT serial) OR (blocked_by = 'due'::text)) THEN 0
    WHEN pausable THEN 2
    ELSE 1
END), id) WHERE (ended_at IS NULL);
CREATE INDEX duly_runs_queue ON public.duly_runs USING btree ((((category ||
CASE
    WHEN registered THEN '/registered/'::text
    ELSE '//'::text
END) || COALESCE(host, ''::text))), priority DESC, due_at, task, id) WHERE ((state = 'queued'::text) AND (blocked_by IS NULL));
CREATE INDEX duly_runs_registered ON public.duly_runs USING btree (task, priority DESC, due_at, id) WHERE ((state = 'queued'::text) AND (blocked_by IS NULL) AND registered);
CREATE INDEX duly_runs_requeued ON public.duly_runs USING btree (task) WHERE ((state = 'queued'::text) AND (fencing_token > 0));
CREATE INDEX duly_runs_retryable ON public.duly_runs USING btree (state, id) WHERE (state = ANY (ARRAY['failed'::text, 'cancelled'::text, 'skipped'::text, 'missed'::text]));
CREATE INDEX duly_runs_running ON public.duly_runs USING btree (worker) WHERE (state = 'running'::text);
CREATE INDEX duly_sessions_expiry ON public.duly_sessions USING btree (expires_at);
CREATE INDEX duly_sessions_owner ON public.duly_sessions USING btree (owner);
CREATE INDEX duly_tasks_due ON public.duly_tasks USING btree (next_due, priority DESC, name) WHERE (next_due IS NOT NULL);
CREATE INDEX duly_tasks_external ON public.duly_tasks USING btree (name) WHERE (report_within IS NOT NULL);
CREATE INDEX duly_tasks_limited ON public.duly_tasks USING btree (name) WHERE (COALESCE(concurrency, keep_runs, keep_runs_for) > 0);
CREATE INDEX duly_tasks_pause_changes ON public.duly_tasks USING btree (pause_changes_at) WHERE (pause_changes_at IS NOT NULL);
CREATE INDEX duly_tasks_paused ON public.duly_tasks USING btree (name) WHERE (paused_at IS NOT NULL);
CREATE INDEX duly_tasks_untimed ON public.duly_tasks USING btree (kind) WHERE untimed;
CREATE INDEX duly_tasks_watched ON public.duly_tasks USING btree (name) WHERE watched;
CREATE INDEX duly_timed_pauses_task ON public.duly_timed_pauses USING btree (task);
CREATE UNIQUE INDEX duly_tokens_digest ON public.duly_tokens USING btree (digest);
CREATE UNIQUE INDEX duly_triggers_task ON public.duly_triggers USING btree (task);
