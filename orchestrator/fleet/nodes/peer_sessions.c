#include "orchestrator/fleet/nodes/peer_sessions.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/status_rpc.h"

#include <sys/queue.h>

#define CALLS_AT_ONCE 16

struct waiter {
    STAILQ_ENTRY(waiter) link;
    done_fn *on_fresh;
    void *user;
};

struct peer {
    LIST_ENTRY(peer) link;
    struct peer_sessions *all;
    char name[TEXT_NAME_SIZE];
    json_t *answer;          /* never changed in place, so the worker may read it */
    int64_t failing_from_ms; /* 0 while it answers */
    bool is_asked, is_logged;
    /* Of the call that is under way. */
    char address[64];
    json_t *next_answer;
    int64_t awaited_in_round, asked_ms;
};

struct peer_sessions {
    const struct node *self;
    const struct peers *peers;
    struct workers *workers;
    LIST_HEAD(, peer) known;
    STAILQ_HEAD(, waiter) waiters;
    struct timer *deadline;
    int64_t fresh_until_ms, round;
    size_t awaited;
    bool is_gathering, is_outdated;
};

static struct peer *find(const struct peer_sessions *all, const char *name) {
    struct peer *peer;
    LIST_FOREACH (peer, &all->known, link)
        if (text_equals(peer->name, name))
            break;
    return peer;
}

static void end_round(void *user) {
    struct peer_sessions *all = user;
    struct peer *peer;
    LIST_FOREACH (peer, &all->known, link)
        if (peer->is_asked && !peer->failing_from_ms)
            peer->failing_from_ms = clock_steady_ms();
    all->is_gathering = false;
    all->round++;
    all->fresh_until_ms = clock_steady_ms() + PEER_SESSIONS_FRESH_MS;
    struct waiter *next = STAILQ_FIRST(&all->waiters);
    STAILQ_INIT(&all->waiters); /* one of them may begin the next round */
    while (next) {
        AUTO_FREE struct waiter *waiter = next;
        next = STAILQ_NEXT(waiter, link);
        waiter->on_fresh(waiter->user, NULL);
    }
}

static bool ask(void *user, struct error *err) {
    struct peer *peer = user;
    peer->next_answer =
        status_rpc_ask(peer->all->self, peer->name, peer->address, peer->answer, err);
    return peer->next_answer != NULL;
}

static void on_answered(void *user, const struct error *failure) {
    struct peer *peer = user;
    struct peer_sessions *all = peer->all;
    if (failure && !peer->is_logged)
        log_info("the node %s does not say what it runs: %s", peer->name, failure->message);
    peer->is_asked = false;
    peer->is_logged = failure != NULL;
    if (!failure) {
        json_decref(peer->answer);
        peer->answer = take_json(&peer->next_answer);
        peer->failing_from_ms = 0;
    } else if (!peer->failing_from_ms) {
        peer->failing_from_ms = peer->asked_ms;
    }
    if (peer->awaited_in_round == all->round && !--all->awaited)
        timer_start(all->deadline, 0);
}

static void call_node(struct peer_sessions *all, const char *name, const char *address) {
    struct peer *peer = find(all, name);
    if (!peer) {
        peer = memory_new(sizeof *peer);
        peer->all = all;
        TEXT_SET(peer->name, name);
        LIST_INSERT_HEAD(&all->known, peer, link);
    }
    if (peer->is_asked)
        return;
    peer->is_asked = true;
    peer->asked_ms = clock_steady_ms();
    peer->awaited_in_round = peer->failing_from_ms ? -1 : all->round;
    all->awaited += !peer->failing_from_ms;
    TEXT_SET(peer->address, address);
    if (!all->workers)
        all->workers = workers_new(all->self->loop, CALLS_AT_ONCE);
    workers_run(all->workers, ask, on_answered, peer);
}

static void forget_gone(struct peer_sessions *all) {
    for (struct peer *peer = LIST_FIRST(&all->known), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (peer->is_asked || peers_address(all->peers, peer->name))
            continue;
        LIST_REMOVE(peer, link);
        json_decref(peer->answer);
        free(peer);
    }
}

static void begin_round(struct peer_sessions *all) {
    json_auto_t *nodes = peers_list(all->peers);
    const char *name;
    json_t *node;
    all->is_gathering = true;
    all->is_outdated = false;
    all->awaited = 0;
    forget_gone(all);
    json_object_foreach (nodes, name, node)
        if (peers_address(all->peers, name))
            call_node(all, name, peers_address(all->peers, name));
    timer_start(all->deadline, all->awaited ? PEER_SESSIONS_WAIT_MS : 0);
}

bool peer_sessions_is_fresh(struct peer_sessions *all) {
    if (!all->is_gathering && clock_steady_ms() >= all->fresh_until_ms)
        begin_round(all);
    return !all->is_gathering;
}

void peer_sessions_outdate(struct peer_sessions *all) {
    all->is_outdated = true;
}

void peer_sessions_refresh(struct peer_sessions *all, done_fn *on_fresh, void *user) {
    if (all->is_outdated)
        all->fresh_until_ms = 0;
    if (peer_sessions_is_fresh(all)) {
        callback_done(all->self->loop, on_fresh, user, NULL);
        return;
    }
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.on_fresh = on_fresh, .user = user};
    STAILQ_INSERT_TAIL(&all->waiters, waiter, link);
}

static const json_t *last_status(const struct peer *peer) {
    return peers_address(peer->all->peers, peer->name) ? json_at(peer->answer, "live") : NULL;
}

static const json_t *recent_status(const struct peer *peer) {
    if (peer->failing_from_ms && clock_steady_ms() - peer->failing_from_ms >= PEER_SESSIONS_KEEP_MS)
        return NULL;
    return last_status(peer);
}

const json_t *peer_sessions_of_node(const struct peer_sessions *all, const char *name) {
    const struct peer *peer = find(all, name);
    return peer ? recent_status(peer) : NULL;
}

json_t *peer_sessions_list(const struct peer_sessions *all) {
    json_t *sessions = json_array();
    const struct peer *peer;
    LIST_FOREACH (peer, &all->known, link)
        json_array_extend(sessions, json_at(recent_status(peer), "sessions"));
    return sessions;
}

size_t peer_sessions_count(const struct peer_sessions *all, const char *identity) {
    size_t count = 0, index;
    const struct peer *peer;
    json_t *session;
    LIST_FOREACH (peer, &all->known, link)
        json_array_foreach (json_at(last_status(peer), "sessions"), index, session)
            count += text_equals(json_text_at(session, "record.identity"), identity);
    return count;
}

bool peer_sessions_has_room(const struct peer_sessions *all) {
    const struct peer *peer;
    LIST_FOREACH (peer, &all->known, link)
        if (!peer->failing_from_ms && json_bool_or(last_status(peer), "hasRoom", false))
            return true;
    return false;
}

struct peer_sessions *peer_sessions_new(const struct node *self, const struct peers *peers) {
    struct peer_sessions *all = memory_new(sizeof *all);
    *all = (struct peer_sessions){
        .self = self, .peers = peers, .deadline = timer_new(self->loop, end_round, all)};
    STAILQ_INIT(&all->waiters);
    return all;
}
