#include "orchestrator/server/sessions/queue.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/sessions.h"

#define LOOK_MS 10

struct place {
    TAILQ_ENTRY(place) link;
    const struct request *request;
    int64_t until_steady_ms;
    void (*on_turn)(void *user, const struct error *failure);
    void *user;
};

struct queue {
    struct server *server;
    TAILQ_HEAD(, place) places; /* oldest first */
    int64_t length, turns;
    json_t *waiting, *last_turn; /* numbers, by the key's name */
    struct timer *look;
};

static const char *key_of(const struct place *place) {
    return key_name(place->request->key);
}

static json_int_t number_for(const json_t *by_key, const struct place *place) {
    return json_integer_value(json_object_get(by_key, key_of(place)));
}

static void count(struct queue *queue, const struct place *place, int change) {
    json_object_set_new(queue->waiting, key_of(place),
                        json_integer(number_for(queue->waiting, place) + change));
    queue->length += change;
    queue->server->queued += (size_t)change;
}

static void leave(struct queue *queue, struct place *place, const struct error *failure) {
    struct place left = *place;
    TAILQ_REMOVE(&queue->places, place, link);
    count(queue, place, -1);
    free(place);
    left.on_turn(left.user, failure);
}

static void turn_away(struct queue *queue, struct place *place, const char *why) {
    struct error err;
    error_set(&err, ERR_LIMIT,
              "the server is running its limit of %lld sessions, and %s; end one, try again later, "
              "or raise --max-sessions",
              (long long)json_int_or(queue->server->settings, "maxSessions", 0), why);
    leave(queue, place, &err);
}

/* Among keys with equally few sessions, the one whose last turn is longest ago. */
static struct place *next_in_turn(const struct queue *queue) {
    json_auto_t *seen = json_object();
    struct place *place, *best = NULL;
    size_t fewest = SIZE_MAX;
    TAILQ_FOREACH (place, &queue->places, link) {
        if (json_object_get(seen, key_of(place)))
            continue;
        json_object_set_new(seen, key_of(place), json_true());
        size_t running = sessions_count(queue->server->sessions, "key", key_of(place));
        if (!best || running < fewest ||
            (running == fewest &&
             number_for(queue->last_turn, place) < number_for(queue->last_turn, best))) {
            best = place;
            fewest = running;
        }
    }
    return best;
}

/* A refusal for another cause than a full server is for the request itself to find. */
static void look(void *user) {
    struct queue *queue = user;
    if (queue->server->fleet) /* a turn cannot wait for the count of an identity's sessions */
        peer_sessions_is_fresh(queue->server->fleet->roster);
    for (struct place *place = TAILQ_FIRST(&queue->places), *next; place; place = next) {
        next = TAILQ_NEXT(place, link);
        if (http_is_gone(place->request) || clock_steady_ms() >= place->until_steady_ms)
            turn_away(queue, place, "none ended within queueSeconds");
    }
    while (queue->length && !admission_is_full(queue->server)) {
        struct place *place = next_in_turn(queue);
        json_object_set_new(queue->last_turn, key_of(place), json_integer(++queue->turns));
        leave(queue, place, NULL);
    }
    if (queue->length)
        timer_start(queue->look, LOOK_MS);
}

/* The newest request of the key that has the most waiting. */
static struct place *greediest(const struct queue *queue) {
    struct place *place, *found = TAILQ_FIRST(&queue->places);
    TAILQ_FOREACH (place, &queue->places, link)
        if (number_for(queue->waiting, place) >= number_for(queue->waiting, found))
            found = place;
    return found;
}

void queue_wait(struct queue *queue, const struct request *request, int64_t asked_steady_ms,
                void (*on_turn)(void *user, const struct error *failure), void *user) {
    const json_t *settings = queue->server->settings;
    struct place *place = memory_new(sizeof *place);
    *place = (struct place){.request = request,
                            .until_steady_ms =
                                asked_steady_ms + 1000 * json_int_or(settings, "queueSeconds", 0),
                            .on_turn = on_turn,
                            .user = user};
    TAILQ_INSERT_TAIL(&queue->places, place, link);
    count(queue, place, 1);
    timer_ensure(queue->look, 0);
    if (queue->length > json_int_or(settings, "queueLength", 0))
        turn_away(queue, greediest(queue), "its queue is full");
}

bool queue_is_empty(const struct queue *queue) {
    return !queue->length;
}

struct queue *queue_new(struct server *server) {
    struct queue *queue = memory_new(sizeof *queue);
    *queue = (struct queue){.server = server, .waiting = json_object(), .last_turn = json_object()};
    TAILQ_INIT(&queue->places);
    queue->look = timer_new(server->loop, look, queue);
    return queue;
}
