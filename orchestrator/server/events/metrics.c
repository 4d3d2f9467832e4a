#include "orchestrator/server/events/metrics.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/footprint.h"
#include "base/text.h"
#include "base/version.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/server/sessions/pool.h"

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
    int64_t starts, starts_within[COUNT(start_buckets)];
    double start_seconds, totals[COUNT(totals)];
    json_t *ends; /* by reason */
};

struct metrics *metrics_new(void) {
    struct metrics *metrics = memory_new(sizeof *metrics);
    metrics->ends = json_object();
    return metrics;
}

void metrics_session_started(struct server *server, const json_t *record) {
    struct metrics *metrics = server->metrics;
    int64_t ms = clock_wall_ms() - clock_parse(json_text_or(record, "createdAt", ""));
    double seconds = ms > 0 ? (double)ms / 1000 : 0;
    metrics->starts++;
    metrics->start_seconds += seconds;
    for (size_t i = 0; i < COUNT(start_buckets); i++)
        metrics->starts_within[i] += seconds <= start_buckets[i];
}

void metrics_note_usage(struct server *server, struct live *live, json_t *usage) {
    for (size_t i = 0; i < COUNT(totals); i++) {
        double more = json_number_value(json_at(usage, totals[i].field)) -
                      json_number_value(json_at(live->counted, totals[i].field));
        server->metrics->totals[i] += more > 0 ? more : 0;
    }
    json_decref(live->counted);
    live->counted = json_incref(usage);
}

/* A host chose the reason, and a label must need no escaping. */
void metrics_session_ended(struct server *server, const json_t *record) {
    json_t *ends = server->metrics->ends;
    const char *reason = json_text_or(record, "endReason", "");
    if (!text_is_name(reason) ||
        (json_object_size(ends) >= MAX_REASONS && !json_object_get(ends, reason)))
        reason = "other";
    json_object_set_new(ends, reason,
                        json_integer(json_integer_value(json_object_get(ends, reason)) + 1));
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

static void add_present(const struct server *server, struct bytes *out) {
    double running = 0, ending = 0, starting = 0, approvals = 0, handoffs = 0, viewers = 0;
    for (const struct live *live = NULL; (live = sessions_next(server->sessions, live));) {
        *(live->closing ? &ending : live_is_running(live) ? &running : &starting) += 1;
        approvals += (double)json_array_size(json_at(live->attention, "approvals"));
        handoffs += json_is_object(json_at(live->attention, "handoff"));
        viewers += live->viewers;
    }
    add_head(out, "sessions", "gauge", "Sessions that are not sealed yet");
    add_value(out, "sessions", "state", "starting", starting);
    add_value(out, "sessions", "state", "running", running);
    add_value(out, "sessions", "state", "ending", ending);
    add_single(out, "max_sessions", "The setting maxSessions",
               (double)json_int_or(server->settings, "maxSessions", 0));
    add_single(out, "queue_length", "Requests for a session that wait", (double)server->queued);
    add_single(out, "pool_ready", "Browsers that are ready in the pool",
               (double)pool_ready_count(server->pool));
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
    for (size_t i = 0; i < COUNT(totals); i++)
        add_single(out, totals[i].name, totals[i].help, metrics->totals[i]);
}

static void add_fleet(const struct fleet *fleet, struct bytes *out) {
    static const char *const states[] = {"running", "draining", "left", "lost"};
    json_auto_t *nodes = peers_list(fleet->peers);
    add_head(out, "fleet_nodes", "gauge", "Nodes that this one knows of, itself included");
    for (size_t i = 0; i < COUNT(states); i++) {
        const char *name;
        json_t *node;
        double count = 0;
        json_object_foreach (nodes, name, node)
            count += text_equals(json_text_at(node, "state"), states[i]);
        add_value(out, "fleet_nodes", "state", states[i], count);
    }
    add_single(out, "fleet_uploads_waiting", "Uploads that are not in the bucket yet",
               (double)fleet_count_unsent(fleet));
    add_single(out, "fleet_bucket_silence_seconds", "Since this node last wrote its sign of life",
               (double)peers_unreached_ms(fleet->peers) / 1000);
    add_single(out, "fleet_forwarded", "Requests and sockets that pass through to other nodes",
               (double)forwarding_count(fleet->forwarding));
}

static double count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = -3; /* the two dots, and this one */
    while (folder && readdir(folder))
        count++;
    return folder && closedir(folder) == 0 ? count : 0;
}

bool api_metrics(struct server *server, struct request *request, struct error *err) {
    (void)err;
    AUTO_BYTES struct bytes out = {.limit = MIB};
    add_head(&out, "build_info", "gauge", "The server's version");
    add_value(&out, "build_info", "version", VITRINE_VERSION, 1);
    add_present(server, &out);
    add_history(server->metrics, &out);
    if (server->fleet)
        add_fleet(server->fleet, &out);
    add_single(&out, "server_memory_bytes", "The server process's own memory",
               (double)footprint_of_process(getpid()).memory_bytes);
    add_single(&out, "server_descriptors", "The server process's open descriptors",
               count_descriptors());
    http_reply(request, 200, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n",
               bytes_span(&out));
    return true;
}
