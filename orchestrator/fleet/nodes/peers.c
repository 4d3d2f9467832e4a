#include "orchestrator/fleet/nodes/peers.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/failure_detector.h"
#include "orchestrator/fleet/nodes/heartbeat.h"

#include <sys/queue.h>

#define LOOK_GAP_MS 200 /* between listings that requests ask for */
#define FAREWELL_MS 3000
#define BEATS_PER_TIDYING 12

struct seeker {
    LIST_ENTRY(seeker) link;
    struct timer *deadline;
    int64_t asked_ms;
    void (*on_looked)(void *user);
    void *user;
};

/* Writing and listing take turns of their own, so that a slow listing delays no sign of life. */
struct peers {
    struct fleet *fleet;
    struct workers *workers;
    struct failure_detector *seen;
    json_t *record;
    int64_t beat_ms, beats, written_ms;
    struct timer *beat, *look, *farewell;
    bool is_cut_off, is_displaced, is_tidying;
    LIST_HEAD(, seeker) seekers;
    void (*on_said)(void *user);
    void *user;

    /* A worker's while its job is under way. */
    json_t *writing, *known, *signs;
    int64_t look_began_ms;
    char purged[TEXT_NAME_SIZE];
};

static bool purge(void *user, struct error *err) {
    const struct peers *peers = user;
    return heartbeat_purge(peers->fleet, peers->purged,
                           text_equals(peers->purged, peers->fleet->node), err);
}

static void tidied(void *user, const struct error *failure) {
    struct peers *peers = user;
    peers->is_tidying = false;
    if (failure && failure->kind != ERR_UNAVAILABLE)
        log_error("cannot remove old signs of life: %s", failure->message);
}

static void tidy(struct peers *peers, const char *node) {
    if (!node || peers->is_tidying)
        return;
    peers->is_tidying = true;
    TEXT_SET(peers->purged, node);
    workers_run(peers->workers, purge, tidied, peers);
}

static bool give_sign(void *user, struct error *err) {
    const struct peers *peers = user;
    return heartbeat_give(peers->fleet, peers->writing, err);
}

static void sign_given(void *user, const struct error *failure) {
    struct peers *peers = user;
    json_auto_t *written = take_json(&peers->writing);
    if (failure && failure->kind == ERR_CONFLICT) {
        log_error("another process has taken this node's name, so it stops: %s", failure->message);
        peers->is_displaced = true;
        if (!peers->fleet->server->stopping)
            raise(SIGTERM);
    } else if (failure && !peers->is_cut_off) {
        log_error("cannot write this node's sign of life: %s", failure->message);
    } else if (!failure && peers->is_cut_off) {
        log_info("this node reaches the bucket again");
    }
    peers->is_cut_off = failure != NULL;
    if (!failure)
        peers->written_ms = clock_steady_ms();
    if (!failure && ++peers->beats % BEATS_PER_TIDYING == 0)
        tidy(peers, peers->fleet->node);
    if (!json_equal(written, peers->record))
        timer_start(peers->beat, 0);
    else if (peers->on_said)
        timer_start(peers->farewell, 0);
    else
        timer_ensure(peers->beat, 0);
}

static void beat(void *user) {
    struct peers *peers = user;
    if (peers->writing || peers->is_displaced)
        return;
    if (!text_equals(json_text_at(peers->record, "state"), "left"))
        timer_start(peers->beat, peers->beat_ms);
    peers->writing = json_deep_copy(peers->record);
    workers_run(peers->workers, give_sign, sign_given, peers);
}

static void set_state(struct peers *peers, const char *state) {
    json_put(peers->record, "state", json_string(state));
    timer_start(peers->beat, 0);
}

void peers_note_draining(struct peers *peers) {
    set_state(peers, "draining");
}

static void say_farewell(void *user) {
    struct peers *peers = user;
    if (peers->on_said)
        peers->on_said(peers->user);
    peers->on_said = NULL;
}

void peers_leave(struct peers *peers, void (*on_said)(void *user), void *user) {
    peers->on_said = on_said;
    peers->user = user;
    timer_start(peers->farewell, peers->is_displaced ? 0 : FAREWELL_MS);
    set_state(peers, "left");
}

static void release_seeker(void *user) {
    AUTO_FREE struct seeker *seeker = user;
    LIST_REMOVE(seeker, link);
    timer_free(seeker->deadline);
    seeker->on_looked(seeker->user);
}

static bool list_signs(void *user, struct error *err) {
    struct peers *peers = user;
    peers->signs = heartbeat_read(peers->fleet, peers->known, err);
    return peers->signs != NULL;
}

static void log_problems(const struct peers *peers, json_t *signs) {
    const char *name;
    json_t *sign;
    json_object_foreach (signs, name, sign)
        if (json_at(sign, "problem") &&
            !json_at(json_object_get(peers->seen->nodes, name), "problem"))
            log_error("%s", json_text_or(sign, "problem", ""));
}

/* Silence counts only while this node's own signs get through. */
static void listed(void *user, const struct error *failure) {
    struct peers *peers = user;
    json_auto_t *signs = take_json(&peers->signs);
    json_decref(take_json(&peers->known));
    int64_t now = clock_steady_ms(), pause_ms = peers->beat_ms;
    log_problems(peers, signs);
    failure_detector_add(peers->seen, signs, peers->look_began_ms, now);
    if (peers->is_cut_off || now - peers->written_ms > peers->seen->lost_ms * 2 / 3)
        failure_detector_add(peers->seen, NULL, now, now);
    if (!failure)
        tidy(peers, failure_detector_long_gone(peers->seen));
    struct seeker *seeker;
    LIST_FOREACH (seeker, &peers->seekers, link) {
        if (failure || seeker->asked_ms < peers->look_began_ms)
            timer_start(seeker->deadline, 0);
        else
            pause_ms = LOOK_GAP_MS;
    }
    int64_t due_ms = peers->look_began_ms + pause_ms - now;
    timer_start(peers->look, due_ms > 0 ? due_ms : 0);
}

static void prepare_look(struct peers *peers) {
    peers->look_began_ms = clock_steady_ms();
    peers->known = failure_detector_known(peers->seen, peers->look_began_ms);
}

static void look(void *user) {
    struct peers *peers = user;
    prepare_look(peers);
    workers_run(peers->workers, list_signs, listed, peers);
}

static void look_soon(const struct peers *peers) {
    int64_t due_ms = peers->look_began_ms + LOOK_GAP_MS - clock_steady_ms();
    if (!peers->known)
        timer_start(peers->look, due_ms > 0 ? due_ms : 2);
}

void peers_look_for(struct peers *peers, const char *node, void (*on_looked)(void *user),
                    void *user) {
    struct seeker *seeker = memory_new(sizeof *seeker);
    *seeker =
        (struct seeker){.deadline = timer_new(peers->fleet->server->loop, release_seeker, seeker),
                        .asked_ms = clock_steady_ms(),
                        .on_looked = on_looked,
                        .user = user};
    LIST_INSERT_HEAD(&peers->seekers, seeker, link);
    timer_start(seeker->deadline, PEERS_LOOK_MS);
    failure_detector_want(peers->seen, node);
    look_soon(peers);
}

bool peers_is_gone(const struct peers *peers, const char *node, const char *instance) {
    if (!node || !instance)
        return false;
    if (text_equals(node, peers->fleet->node))
        return !peers->is_displaced && !text_equals(instance, peers->fleet->instance);
    size_t doubts = json_object_size(peers->seen->doubts);
    bool is_gone = failure_detector_is_gone(peers->seen, node, instance, clock_steady_ms());
    if (json_object_size(peers->seen->doubts) > doubts)
        look_soon(peers);
    return is_gone;
}

const char *peers_address(const struct peers *peers, const char *node) {
    return failure_detector_has_ended(peers->seen, node)
               ? NULL
               : json_text_at(json_object_get(peers->seen->nodes, node), "record.address");
}

static json_t *describe(const char *name, const json_t *record, const char *state, int64_t age_ms) {
    return json_pack("{ss ss ss ss sI}", "name", name, "address", json_text_at(record, "address"),
                     "version", json_text_at(record, "version"), "state", state, "silentSeconds",
                     (json_int_t)(age_ms > 0 ? age_ms / 1000 : 0));
}

json_t *peers_list(const struct peers *peers) {
    const char *name = peers->fleet->node;
    json_t *node,
        *list = json_pack("{so}", name,
                          describe(name, peers->record, json_text_at(peers->record, "state"),
                                   peers_unreached_ms(peers)));
    json_object_foreach (peers->seen->nodes, name, node)
        json_object_set_new(list, name,
                            describe(name, json_at(node, "record"),
                                     failure_detector_state(peers->seen, name),
                                     json_int_or(node, "ageMs", 0)));
    return list;
}

int64_t peers_unreached_ms(const struct peers *peers) {
    return clock_steady_ms() - peers->written_ms;
}

bool peers_start(struct fleet *fleet, struct error *err) {
    json_t *record = heartbeat_claim(fleet, err);
    if (!record)
        return false;
    uv_loop_t *loop = fleet->server->loop;
    struct peers *peers = fleet->peers = memory_new(sizeof *peers);
    *peers = (struct peers){.fleet = fleet,
                            .workers = workers_new(loop, 3),
                            .seen = memory_new(sizeof *peers->seen),
                            .record = record,
                            .beat_ms = heartbeat_lost_ms(fleet) / HEARTBEAT_PER_LOST,
                            .written_ms = clock_steady_ms(),
                            .beat = timer_new(loop, beat, peers),
                            .look = timer_new(loop, look, peers),
                            .farewell = timer_new(loop, say_farewell, peers)};
    *peers->seen = (struct failure_detector){heartbeat_lost_ms(fleet), json_object(), json_object(),
                                             0, INT64_MAX};
    timer_start(peers->beat, 0);
    prepare_look(peers);
    bool ok = list_signs(peers, err);
    listed(peers, ok ? NULL : err);
    return ok;
}
