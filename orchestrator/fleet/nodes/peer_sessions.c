#include "orchestrator/fleet/nodes/peer_sessions.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/nodes/status_rpc.h"

#include <sys/queue.h>

#define CALLS_AT_ONCE 16

struct reader {
    STAILQ_ENTRY(reader) link;
    void (*on_fresh)(void *user);
    void *user;
};

struct peer_sessions {
    struct fleet *fleet;
    struct workers *workers;
    json_t *nodes; /* by name: {answer, failingMs, isAsked} */
    STAILQ_HEAD(, reader) readers;
    struct timer *deadline;
    int64_t fresh_until_ms, round;
    size_t awaited;
    bool is_gathering, is_outdated;
};

struct call {
    struct peer_sessions *roster;
    char node[TEXT_NAME_SIZE], address[64];
    json_t *before, *answer; /* neither is ever changed, so threads can share them */
    int64_t awaited_in, began_ms;
};

static void end_round(void *user) {
    struct peer_sessions *roster = user;
    const char *name;
    json_t *node;
    json_object_foreach (roster->nodes, name, node)
        if (json_at(node, "isAsked") && !json_at(node, "failingMs"))
            json_put(node, "failingMs", json_integer(clock_steady_ms()));
    roster->is_gathering = false;
    roster->round++;
    roster->fresh_until_ms = clock_steady_ms() + PEER_SESSIONS_FRESH_MS;
    for (struct reader *reader; (reader = STAILQ_FIRST(&roster->readers)); free(reader)) {
        STAILQ_REMOVE_HEAD(&roster->readers, link);
        reader->on_fresh(reader->user);
    }
}

static bool ask(void *user, struct error *err) {
    struct call *call = user;
    call->answer =
        status_rpc_ask(call->roster->fleet, call->node, call->address, call->before, err);
    return call->answer != NULL;
}

static void answered(void *user, const struct error *failure) {
    AUTO_FREE struct call *call = user;
    struct peer_sessions *roster = call->roster;
    json_t *node = json_object_get(roster->nodes, call->node);
    json_decref(call->before);
    json_object_del(node, "isAsked");
    if (!failure) {
        json_object_set_new(node, "answer", call->answer);
        json_object_del(node, "failingMs");
        json_object_del(node, "isLogged");
    } else {
        if (!json_at(node, "isLogged"))
            log_info("the node %s does not say what it runs: %s", call->node, failure->message);
        json_object_update_missing_new(
            node, json_pack("{sI sb}", "failingMs", (json_int_t)call->began_ms, "isLogged", true));
    }
    if (call->awaited_in == roster->round && !--roster->awaited)
        timer_start(roster->deadline, 0);
}

static void call_node(struct peer_sessions *roster, const char *name, const char *address) {
    if (!json_object_get(roster->nodes, name))
        json_object_set_new(roster->nodes, name, json_object());
    json_t *node = json_object_get(roster->nodes, name);
    if (json_at(node, "isAsked"))
        return;
    bool is_awaited = !json_at(node, "failingMs");
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.roster = roster,
                          .before = json_incref(json_at(node, "answer")),
                          .awaited_in = is_awaited ? roster->round : -1,
                          .began_ms = clock_steady_ms()};
    TEXT_SET(call->node, name);
    TEXT_SET(call->address, address);
    json_put(node, "isAsked", json_true());
    roster->awaited += is_awaited;
    if (!roster->workers)
        roster->workers = workers_new(roster->fleet->server->loop, CALLS_AT_ONCE);
    workers_run(roster->workers, ask, answered, call);
}

static void begin_round(struct peer_sessions *roster) {
    const struct peers *peers = roster->fleet->peers;
    json_auto_t *known = peers_list(peers);
    const char *name;
    json_t *node;
    void *next;
    roster->is_gathering = true;
    roster->is_outdated = false;
    roster->awaited = 0;
    json_object_foreach_safe (roster->nodes, next, name, node)
        if (!peers_address(peers, name) && !json_at(node, "isAsked"))
            json_object_del(roster->nodes, name);
    json_object_foreach (known, name, node)
        if (peers_address(peers, name))
            call_node(roster, name, peers_address(peers, name));
    timer_start(roster->deadline, roster->awaited ? PEER_SESSIONS_WAIT_MS : 0);
}

bool peer_sessions_is_fresh(struct peer_sessions *roster) {
    if (!roster->is_gathering && clock_steady_ms() >= roster->fresh_until_ms)
        begin_round(roster);
    return !roster->is_gathering;
}

void peer_sessions_outdate(struct peer_sessions *roster) {
    roster->is_outdated = true;
}

void peer_sessions_wait(struct peer_sessions *roster, void (*on_fresh)(void *user), void *user) {
    if (roster->is_outdated)
        roster->fresh_until_ms = 0;
    if (peer_sessions_is_fresh(roster)) {
        on_fresh(user);
        return;
    }
    struct reader *reader = memory_new(sizeof *reader);
    *reader = (struct reader){.on_fresh = on_fresh, .user = user};
    STAILQ_INSERT_TAIL(&roster->readers, reader, link);
}

const json_t *peer_sessions_of_node(const struct peer_sessions *roster, const char *name) {
    const json_t *node = json_object_get(roster->nodes, name);
    int64_t now = clock_steady_ms();
    return peers_address(roster->fleet->peers, name) &&
                   now - json_int_or(node, "failingMs", now) < PEER_SESSIONS_KEEP_MS
               ? json_at(node, "answer.live")
               : NULL;
}

json_t *peer_sessions_sessions(const struct peer_sessions *roster) {
    json_t *sessions = json_array(), *node;
    const char *name;
    json_object_foreach (roster->nodes, name, node)
        json_array_extend(sessions, json_at(peer_sessions_of_node(roster, name), "sessions"));
    return sessions;
}

size_t peer_sessions_count(const struct peer_sessions *roster, const char *identity) {
    size_t count = 0, index;
    const char *name;
    json_t *node, *session;
    json_object_foreach (roster->nodes, name, node)
        if (peers_address(roster->fleet->peers, name))
            json_array_foreach (json_at(node, "answer.live.sessions"), index, session)
                count += text_equals(json_text_at(session, "record.identity"), identity);
    return count;
}

bool peer_sessions_has_room(const struct peer_sessions *roster) {
    const char *name;
    json_t *node;
    json_object_foreach (roster->nodes, name, node)
        if (!json_at(node, "failingMs") &&
            json_bool_or(peer_sessions_of_node(roster, name), "hasRoom", false))
            return true;
    return false;
}

struct peer_sessions *peer_sessions_new(struct fleet *fleet) {
    struct peer_sessions *roster = memory_new(sizeof *roster);
    *roster = (struct peer_sessions){.fleet = fleet,
                                     .nodes = json_object(),
                                     .deadline = timer_new(fleet->server->loop, end_round, roster)};
    STAILQ_INIT(&roster->readers);
    return roster;
}
