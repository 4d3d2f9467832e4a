#include "orchestrator/server/sessions/queue.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/loop.h"

/* What the queue remembers of a key that has waited. */
struct share {
    SLIST_ENTRY(share) link;
    char key[TEXT_NAME_SIZE];
    int64_t waiting, last_turn;
    int64_t considered_for; /* the last turn for which it was a candidate */
};

struct queue_place {
    TAILQ_ENTRY(queue_place) link;
    struct share *share;
    int64_t until_steady_ms;
    done_fn *on_turn;
    void *user;
};

struct queue {
    const struct settings *settings;
    const struct registry *registry;
    const struct capacity *capacity;
    struct cluster *cluster;
    TAILQ_HEAD(, queue_place) places; /* oldest first */
    SLIST_HEAD(, share) shares;
    int64_t length, turns;
    struct timer *wakeup; /* for the next deadline, or at once after an event */
    bool awaits_cluster;
};

static struct share *share_of(struct queue *queue, const char *key) {
    struct share *share;
    SLIST_FOREACH(share, &queue->shares, link)
    if (text_equals(share->key, key))
        return share;
    share = memory_new(sizeof *share);
    TEXT_SET(share->key, key);
    SLIST_INSERT_HEAD(&queue->shares, share, link);
    return share;
}

void queue_leave(struct queue *queue, struct queue_place *place) {
    TAILQ_REMOVE(&queue->places, place, link);
    place->share->waiting--;
    queue->length--;
    free(place);
}

static void call_back(struct queue *queue, struct queue_place *place, const struct error *failure) {
    struct queue_place left = *place;
    queue_leave(queue, place);
    left.on_turn(left.user, failure);
}

static void describe_refusal(const struct queue *queue, const char *why, struct error *err) {
    error_set(err, ERR_LIMIT,
              "the server is running its limit of %lld sessions, and %s; end one, try again later, "
              "or raise the setting maxSessions",
              (long long)queue->settings->max_sessions, why);
}

/* The oldest request of the key with the fewest sessions. Among keys with equally few, it is of the
 * one whose last turn is longest ago. */
static struct queue_place *next_in_turn(const struct queue *queue, int64_t turn) {
    struct queue_place *place, *best = NULL;
    size_t fewest = SIZE_MAX;
    TAILQ_FOREACH (place, &queue->places, link) {
        struct share *share = place->share;
        if (share->considered_for == turn)
            continue;
        share->considered_for = turn;
        size_t running = registry_count_of_key(queue->registry, share->key);
        if (!best || running < fewest ||
            (running == fewest && share->last_turn < best->share->last_turn)) {
            best = place;
            fewest = running;
        }
    }
    return best;
}

/* A request that gets its turn finds out for itself whether something else refuses it. */
static void give_turns(struct queue *queue) {
    while (!queue_is_empty(queue) && !capacity_is_full(queue->capacity)) {
        struct queue_place *place = next_in_turn(queue, ++queue->turns);
        place->share->last_turn = queue->turns;
        call_back(queue, place, NULL);
    }
}

static void on_cluster_fresh(void *user, const struct error *failure) {
    (void)failure;
    struct queue *queue = user;
    queue->awaits_cluster = false;
    give_turns(queue);
}

/* A request cannot wait once it has its turn, so the other nodes' counts are fetched before. */
static void use_room(struct queue *queue) {
    struct cluster *cluster = queue->cluster;
    if (queue_is_empty(queue) || capacity_is_full(queue->capacity))
        return;
    if (capacity_is_closed(queue->capacity) || cluster->ops->is_fresh(cluster)) {
        give_turns(queue);
    } else if (!queue->awaits_cluster) {
        queue->awaits_cluster = true;
        cluster->ops->refresh(cluster, on_cluster_fresh, queue);
    }
}

static struct queue_place *first_to_expire(const struct queue *queue) {
    struct queue_place *place, *first = TAILQ_FIRST(&queue->places);
    TAILQ_FOREACH (place, &queue->places, link)
        if (place->until_steady_ms < first->until_steady_ms)
            first = place;
    return first;
}

static void on_wakeup(void *user) {
    struct queue *queue = user;
    struct error late;
    describe_refusal(queue, "none ended within queueSeconds", &late);
    for (struct queue_place *place; (place = first_to_expire(queue));) {
        int64_t left_ms = place->until_steady_ms - clock_steady_ms();
        if (left_ms > 0) {
            timer_ensure(queue->wakeup, left_ms);
            break;
        }
        call_back(queue, place, &late);
    }
    use_room(queue);
}

void queue_wake(struct queue *queue) {
    if (!queue_is_empty(queue))
        timer_start(queue->wakeup, 0);
}

static void on_session_ending(void *user, struct active_session *session) {
    (void)session;
    queue_wake(user);
}

/* The newest request of the key that has the most waiting. */
static struct queue_place *greediest(const struct queue *queue) {
    struct queue_place *place, *found = TAILQ_FIRST(&queue->places);
    TAILQ_FOREACH (place, &queue->places, link)
        if (place->share->waiting >= found->share->waiting)
            found = place;
    return found;
}

struct queue_place *queue_join(struct queue *queue, const char *key, int64_t asked_steady_ms,
                               done_fn *on_turn, void *user, struct error *err) {
    struct queue_place *place = memory_new(sizeof *place);
    *place = (struct queue_place){
        .share = share_of(queue, key),
        .until_steady_ms = asked_steady_ms + 1000 * queue->settings->queue_seconds,
        .on_turn = on_turn,
        .user = user,
    };
    TAILQ_INSERT_TAIL(&queue->places, place, link);
    place->share->waiting++;
    queue->length++;
    queue_wake(queue);
    if (queue->length <= queue->settings->queue_length)
        return place;
    describe_refusal(queue, "its queue is full", err);
    struct queue_place *dropped = greediest(queue);
    if (dropped == place) {
        queue_leave(queue, place);
        return NULL;
    }
    call_back(queue, dropped, err);
    return place;
}

bool queue_is_empty(const struct queue *queue) {
    return TAILQ_EMPTY(&queue->places);
}

struct queue *queue_new(uv_loop_t *loop, const struct settings *settings, struct registry *registry,
                        const struct capacity *capacity, struct cluster *cluster) {
    static const struct registry_events events = {.on_ending = on_session_ending};
    struct queue *queue = memory_new(sizeof *queue);
    *queue = (struct queue){
        .settings = settings, .registry = registry, .capacity = capacity, .cluster = cluster};
    TAILQ_INIT(&queue->places);
    queue->wakeup = timer_new(loop, on_wakeup, queue);
    registry_subscribe(registry, &events, queue);
    return queue;
}
