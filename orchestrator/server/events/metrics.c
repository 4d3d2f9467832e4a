#include "orchestrator/server/events/metrics.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/footprint.h"
#include "base/text.h"
#include "base/version.h"
#include "orchestrator/wire/messages.h"
#include "recorder/log/flag.h"

#include <dirent.h>

#define MAX_REASONS 64

static const double start_buckets[] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};
static const struct {
    const char *field, *name, *help;
} totals[] = {
    {"commands", "commands_total", "CDP commands from clients"},
    {"refusals", "refusals_total", "Connections and requests that a policy refused"},
    {"droppedFrames", "dropped_frames_total", "Frames that are missing from videos"},
    {"cpuSeconds", "session_cpu_seconds_total", "Processor time of sessions"},
    {"bytesSent", "sent_bytes_total", "Bytes that browsers sent"},
    {"bytesReceived", "received_bytes_total", "Bytes that browsers received"},
};

struct metrics {
    const struct settings *settings;
    const struct registry *registry;
    const struct starting *starting;
    const struct pool *pool;
    const struct cluster *cluster;
    int64_t starts, starts_within[COUNT(start_buckets)];
    double start_seconds, totals[COUNT(totals)];
    double flags[FLAG_KINDS];
    json_t *ends; /* counts by reason */
};

static void on_session_started(void *user, struct active_session *session) {
    struct metrics *metrics = user;
    int64_t ms = clock_wall_ms() - session->created_ms;
    double seconds = ms > 0 ? (double)ms / 1000 : 0;
    metrics->starts++;
    metrics->start_seconds += seconds;
    for (size_t i = 0; i < COUNT(start_buckets); i++)
        metrics->starts_within[i] += seconds <= start_buckets[i];
}

static void on_usage(void *user, const json_t *before, const json_t *now) {
    struct metrics *metrics = user;
    for (size_t i = 0; i < COUNT(totals); i++) {
        double more = json_number_value(json_at(now, totals[i].field)) -
                      json_number_value(json_at(before, totals[i].field));
        metrics->totals[i] += more > 0 ? more : 0;
    }
}

static void on_event(void *user, struct active_session *session, const json_t *message) {
    struct metrics *metrics = user;
    (void)session;
    bool is_flag = text_equals(json_text_at(message, "event"), MESSAGE_EVENT_FLAG);
    for (size_t kind = 0; is_flag && kind < FLAG_KINDS; kind++)
        metrics->flags[kind] +=
            text_equals(json_text_at(message, "entry.kind"), flag_kind_names[kind]);
}

/* A host chose the reason, so it becomes a label only if it needs no escaping, and only while there
 * are few. */
static void on_session_ended(void *user, struct active_session *session) {
    json_t *ends = ((struct metrics *)user)->ends;
    const char *reason = session->end_reason;
    bool fits = json_object_size(ends) < MAX_REASONS || json_object_get(ends, reason);
    if (!text_is_name(reason) || !fits)
        reason = "other";
    json_object_set_new(ends, reason,
                        json_integer(json_integer_value(json_object_get(ends, reason)) + 1));
}

struct metrics *metrics_new(const struct settings *settings, struct registry *registry,
                            const struct starting *starting, const struct pool *pool,
                            const struct cluster *cluster) {
    static const struct registry_events events = {.on_started = on_session_started,
                                                  .on_usage = on_usage,
                                                  .on_event = on_event,
                                                  .on_ended = on_session_ended};
    struct metrics *metrics = memory_new(sizeof *metrics);
    *metrics = (struct metrics){settings, registry, starting, pool, cluster, .ends = json_object()};
    registry_subscribe(registry, &events, metrics);
    return metrics;
}

static void add_head(struct bytes *out, const char *name, const char *type, const char *help) {
    struct error fits;
    bytes_format(out, &fits, "# HELP vitrine_%s %s.\n# TYPE vitrine_%s %s\n", name, help, name,
                 type);
}

/* `label` may be NULL. */
static void add_value(struct bytes *out, const char *name, const char *label, const char *text,
                      double value) {
    struct error fits;
    if (label)
        bytes_format(out, &fits, "vitrine_%s{%s=\"%s\"} %.15g\n", name, label, text, value);
    else
        bytes_format(out, &fits, "vitrine_%s %.15g\n", name, value);
}

static void add_single(struct bytes *out, const char *name, const char *help, double value) {
    add_head(out, name, text_ends(name, "_total") ? "counter" : "gauge", help);
    add_value(out, name, NULL, NULL, value);
}

static void add_present(const struct metrics *metrics, struct bytes *out) {
    double in_state[SESSION_FINISHED + 1] = {0}, approvals = 0, handoffs = 0, viewers = 0;
    REGISTRY_FOREACH(session, metrics->registry) {
        in_state[session->state]++;
        approvals += (double)json_array_size(json_at(session->attention, "approvals"));
        handoffs += json_is_object(json_at(session->attention, "handoff"));
        viewers += session->viewers;
    }
    add_head(out, "sessions", "gauge", "Sessions that are not sealed yet");
    add_value(out, "sessions", "state", "starting", in_state[SESSION_STARTING]);
    add_value(out, "sessions", "state", "running", in_state[SESSION_RUNNING]);
    add_value(out, "sessions", "state", "ending", in_state[SESSION_ENDING]);
    add_single(out, "max_sessions", "The setting maxSessions",
               (double)metrics->settings->max_sessions);
    add_single(out, "queue_length", "Requests for a session that wait",
               (double)starting_count_waiting(metrics->starting));
    add_single(out, "pool_ready", "Browsers that are ready in the pool",
               (double)pool_ready_count(metrics->pool));
    add_single(out, "approvals_waiting", "Requests that wait for a person", approvals);
    add_single(out, "handoffs_waiting", "Agents that wait for a person", handoffs);
    add_single(out, "viewers", "Open live views", viewers);
}

static void add_history(const struct metrics *metrics, struct bytes *out) {
    const char *reason;
    json_t *count;
    add_head(out, "session_start_seconds", "histogram", "From a session's admission until it runs");
    for (size_t i = 0; i < COUNT(start_buckets); i++) {
        AUTO_FREE char *bound = memory_format("%g", start_buckets[i]);
        add_value(out, "session_start_seconds_bucket", "le", bound,
                  (double)metrics->starts_within[i]);
    }
    add_value(out, "session_start_seconds_bucket", "le", "+Inf", (double)metrics->starts);
    add_value(out, "session_start_seconds_sum", NULL, NULL, metrics->start_seconds);
    add_value(out, "session_start_seconds_count", NULL, NULL, (double)metrics->starts);
    add_head(out, "sessions_ended_total", "counter", "Sessions that have ended");
    json_object_foreach (metrics->ends, reason, count)
        add_value(out, "sessions_ended_total", "reason", reason, json_number_value(count));
    add_head(out, "flags_total", "counter",
             "Findings of the monitor, and requests that a rule flagged");
    for (size_t kind = 0; kind < FLAG_KINDS; kind++)
        add_value(out, "flags_total", "kind", flag_kind_names[kind], metrics->flags[kind]);
    for (size_t i = 0; i < COUNT(totals); i++)
        add_single(out, totals[i].name, totals[i].help, metrics->totals[i]);
}

struct gauge_list {
    struct bytes *out;
    char last_name[TEXT_NAME_SIZE];
};

static void add_cluster_gauge(void *user, const struct cluster_gauge *gauge) {
    struct gauge_list *list = user;
    if (!text_equals(gauge->name, list->last_name))
        add_head(list->out, gauge->name, "gauge", gauge->help);
    TEXT_SET(list->last_name, gauge->name);
    add_value(list->out, gauge->name, gauge->label, gauge->label_value, gauge->value);
}

static double count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = -3; /* the two dots, and this one */
    while (folder && readdir(folder))
        count++;
    return folder && closedir(folder) == 0 ? count : 0;
}

char *metrics_format(const struct metrics *metrics) {
    AUTO_BYTES struct bytes out = {.limit = MIB};
    add_head(&out, "build_info", "gauge", "The server's version");
    add_value(&out, "build_info", "version", VITRINE_VERSION, 1);
    add_present(metrics, &out);
    add_history(metrics, &out);
    metrics->cluster->ops->list_gauges(metrics->cluster, add_cluster_gauge,
                                       &(struct gauge_list){.out = &out});
    add_single(&out, "server_memory_bytes", "The server process's own memory",
               (double)footprint_of_process(getpid()).memory_bytes);
    add_single(&out, "server_descriptors", "The server process's open descriptors",
               count_descriptors());
    return memory_format("%.*s", (int)out.len, bytes_span(&out).data);
}
