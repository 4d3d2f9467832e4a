#include "orchestrator/fleet/nodes/peers.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/failure_detector.h"
#include "orchestrator/fleet/nodes/heartbeat.h"

#include <sys/queue.h>

#define LOOK_GAP_MS 200 /* between listings that requests ask for */
#define FAREWELL_MS 3000
#define BEATS_PER_PURGE 12

struct waiter {
    LIST_ENTRY(waiter) link;
    struct timer *deadline;
    int64_t asked_ms;
    void (*on_looked)(void *user);
    void *user;
};

/* Writing and listing are separate jobs, so that a slow listing delays no heartbeat. */
struct peers {
    const struct node *self;
    struct workers *workers;
    struct failure_detector detector;
    json_t *record;
    int64_t beat_ms, beats, written_ms;
    struct timer *beat, *look, *farewell;
    bool is_cut_off, is_displaced, is_purging;
    LIST_HEAD(, waiter) waiters;
    void (*on_left)(void *user);
    void *user;

    /* These belong to a worker while its job is under way. */
    json_t *writing, *known, *heartbeats;
    int64_t look_began_ms;
    char purged[TEXT_NAME_SIZE];
};

static bool purge(void *user, struct error *err) {
    const struct peers *peers = user;
    return heartbeat_purge(peers->self, peers->purged,
                           text_equals(peers->purged, peers->self->name), err);
}

static void on_purged(void *user, const struct error *failure) {
    struct peers *peers = user;
    peers->is_purging = false;
    if (failure && failure->kind != ERR_UNAVAILABLE)
        log_error("cannot remove old heartbeats: %s", failure->message);
}

static void purge_heartbeats(struct peers *peers, const char *node) {
    if (!node || peers->is_purging)
        return;
    peers->is_purging = true;
    TEXT_SET(peers->purged, node);
    workers_run(peers->workers, purge, on_purged, peers);
}

static bool write_heartbeat(void *user, struct error *err) {
    const struct peers *peers = user;
    return heartbeat_write(peers->self, peers->writing, err);
}

static void on_heartbeat_written(void *user, const struct error *failure) {
    struct peers *peers = user;
    json_auto_t *written = take_json(&peers->writing);
    if (failure && failure->kind == ERR_CONFLICT) {
        log_error("another process has taken this node's name, so it stops: %s", failure->message);
        peers->is_displaced = true;
        if (text_equals(json_text_at(peers->record, "state"), "running"))
            raise(SIGTERM);
    } else if (failure && !peers->is_cut_off) {
        log_error("cannot write this node's heartbeat: %s", failure->message);
    } else if (!failure && peers->is_cut_off) {
        log_info("this node reaches the bucket again");
    }
    peers->is_cut_off = failure != NULL;
    if (!failure)
        peers->written_ms = clock_steady_ms();
    if (!failure && ++peers->beats % BEATS_PER_PURGE == 0)
        purge_heartbeats(peers, peers->self->name);
    if (!json_equal(written, peers->record))
        timer_start(peers->beat, 0);
    else if (peers->on_left)
        timer_start(peers->farewell, 0);
    else
        timer_ensure(peers->beat, 0);
}

static void on_beat_due(void *user) {
    struct peers *peers = user;
    if (peers->writing || peers->is_displaced)
        return;
    if (!text_equals(json_text_at(peers->record, "state"), "left"))
        timer_start(peers->beat, peers->beat_ms);
    peers->writing = json_deep_copy(peers->record);
    workers_run(peers->workers, write_heartbeat, on_heartbeat_written, peers);
}

static void set_state(struct peers *peers, const char *state) {
    json_put(peers->record, "state", json_string(state));
    timer_start(peers->beat, 0);
}

void peers_begin_draining(struct peers *peers) {
    set_state(peers, "draining");
}

static void on_farewell_due(void *user) {
    struct peers *peers = user;
    if (peers->on_left)
        peers->on_left(peers->user);
    peers->on_left = NULL;
}

void peers_leave(struct peers *peers, void (*on_left)(void *user), void *user) {
    peers->on_left = on_left;
    peers->user = user;
    timer_start(peers->farewell, peers->is_displaced ? 0 : FAREWELL_MS);
    set_state(peers, "left");
}

static void release_waiter(void *user) {
    AUTO_FREE struct waiter *waiter = user;
    LIST_REMOVE(waiter, link);
    timer_free(waiter->deadline);
    waiter->on_looked(waiter->user);
}

static bool list_heartbeats(void *user, struct error *err) {
    struct peers *peers = user;
    peers->heartbeats = heartbeat_read(peers->self, peers->known, err);
    return peers->heartbeats != NULL;
}

static void log_problems(const struct peers *peers, json_t *heartbeats) {
    const char *name;
    json_t *heartbeat;
    json_object_foreach (heartbeats, name, heartbeat)
        if (json_at(heartbeat, "problem") &&
            !json_at(json_object_get(peers->detector.nodes, name), "problem"))
            log_error("%s", json_text_or(heartbeat, "problem", ""));
}

/* Silence counts only while this node's own heartbeats get through. */
static void on_listed(void *user, const struct error *failure) {
    struct peers *peers = user;
    json_auto_t *heartbeats = take_json(&peers->heartbeats);
    json_decref(take_json(&peers->known));
    int64_t now = clock_steady_ms(), pause_ms = peers->beat_ms;
    log_problems(peers, heartbeats);
    failure_detector_add(&peers->detector, heartbeats, peers->look_began_ms, now);
    if (peers->is_cut_off || now - peers->written_ms > peers->detector.lost_ms * 2 / 3)
        failure_detector_add(&peers->detector, NULL, now, now);
    if (!failure)
        purge_heartbeats(peers, failure_detector_long_gone(&peers->detector));
    struct waiter *waiter;
    LIST_FOREACH (waiter, &peers->waiters, link) {
        if (failure || waiter->asked_ms < peers->look_began_ms)
            timer_start(waiter->deadline, 0);
        else
            pause_ms = LOOK_GAP_MS;
    }
    int64_t due_ms = peers->look_began_ms + pause_ms - now;
    timer_start(peers->look, due_ms > 0 ? due_ms : 0);
}

static void prepare_look(struct peers *peers) {
    peers->look_began_ms = clock_steady_ms();
    peers->known = failure_detector_known(&peers->detector, peers->look_began_ms);
}

static void on_look_due(void *user) {
    struct peers *peers = user;
    prepare_look(peers);
    workers_run(peers->workers, list_heartbeats, on_listed, peers);
}

static void look_soon(const struct peers *peers) {
    int64_t due_ms = peers->look_began_ms + LOOK_GAP_MS - clock_steady_ms();
    if (!peers->known)
        timer_start(peers->look, due_ms > 0 ? due_ms : 2);
}

void peers_look_for(struct peers *peers, const char *node, void (*on_looked)(void *user),
                    void *user) {
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.deadline = timer_new(peers->self->loop, release_waiter, waiter),
                              .asked_ms = clock_steady_ms(),
                              .on_looked = on_looked,
                              .user = user};
    LIST_INSERT_HEAD(&peers->waiters, waiter, link);
    timer_start(waiter->deadline, PEERS_LOOK_MS);
    failure_detector_want(&peers->detector, node);
    look_soon(peers);
}

bool peers_is_gone(struct peers *peers, const char *node, const char *instance) {
    if (!node || !instance)
        return false;
    if (text_equals(node, peers->self->name))
        return !peers->is_displaced && !text_equals(instance, peers->self->instance);
    size_t doubts = json_object_size(peers->detector.doubts);
    bool is_gone = failure_detector_is_gone(&peers->detector, node, instance, clock_steady_ms());
    if (json_object_size(peers->detector.doubts) > doubts)
        look_soon(peers);
    return is_gone;
}

const char *peers_address(const struct peers *peers, const char *node) {
    return failure_detector_has_ended(&peers->detector, node)
               ? NULL
               : json_text_at(json_object_get(peers->detector.nodes, node), "record.address");
}

static json_t *describe(const char *name, const json_t *record, const char *state, int64_t age_ms) {
    return json_pack("{ss ss ss ss sI}", "name", name, "address", json_text_at(record, "address"),
                     "version", json_text_at(record, "version"), "state", state, "silentSeconds",
                     (json_int_t)(age_ms > 0 ? age_ms / 1000 : 0));
}

json_t *peers_list(const struct peers *peers) {
    const char *name = peers->self->name;
    json_t *node,
        *list = json_pack("{so}", name,
                          describe(name, peers->record, json_text_at(peers->record, "state"),
                                   peers_unreached_ms(peers)));
    json_object_foreach (peers->detector.nodes, name, node)
        json_object_set_new(list, name,
                            describe(name, json_at(node, "record"),
                                     failure_detector_state(&peers->detector, name),
                                     json_int_or(node, "ageMs", 0)));
    return list;
}

int64_t peers_unreached_ms(const struct peers *peers) {
    return clock_steady_ms() - peers->written_ms;
}

struct peers *peers_new(const struct node *node) {
    struct peers *peers = memory_new(sizeof *peers);
    *peers = (struct peers){
        .self = node,
        .workers = workers_new(node->loop, 3),
        .detector = {heartbeat_lost_ms(node), json_object(), json_object(), 0, INT64_MAX},
        .beat_ms = heartbeat_lost_ms(node) / HEARTBEAT_PER_LOST,
        .beat = timer_new(node->loop, on_beat_due, peers),
        .look = timer_new(node->loop, on_look_due, peers),
        .farewell = timer_new(node->loop, on_farewell_due, peers)};
    return peers;
}

bool peers_start(struct peers *peers, const char *address, struct error *err) {
    peers->record = heartbeat_claim(peers->self, address, err);
    if (!peers->record)
        return false;
    peers->written_ms = clock_steady_ms();
    timer_start(peers->beat, 0);
    prepare_look(peers);
    bool ok = list_heartbeats(peers, err);
    on_listed(peers, ok ? NULL : err);
    return ok;
}
