#include "orchestrator/fleet/nodes/failure_detector.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/heartbeat.h"

#define KEEP_LEFT 2 /* times fleet.lostSeconds */
#define KEEP_LOST 120

static void put_time(json_t *object, const char *name, int64_t ms) {
    json_object_set_new(object, name, json_integer(ms));
}

static int64_t silence_ms(const struct failure_detector *detector, const json_t *node) {
    int64_t changed_ms = json_int_or(node, "changedMs", 0);
    return detector->listed_ms -
           (changed_ms > detector->unbroken_ms ? changed_ms : detector->unbroken_ms);
}

const char *failure_detector_state(const struct failure_detector *detector, const char *name) {
    const json_t *node = json_object_get(detector->nodes, name);
    const char *state = json_text_at(node, "record.state");
    if (!state || text_equals(state, "left"))
        return state;
    return json_bool_or(node, "lost", false) ? "lost" : state;
}

bool failure_detector_has_ended(const struct failure_detector *detector, const char *node) {
    static const char *const endings[] = {"left", "lost", NULL};
    return text_listed(failure_detector_state(detector, node) ?: "", endings);
}

/* A record is read when its size changes, which each change of state does; when its node misses a
 * beat; and else once in fleet.lostSeconds. */
json_t *failure_detector_known(const struct failure_detector *detector, int64_t now_ms) {
    json_t *known = json_object(), *node;
    const char *name;
    json_object_foreach (detector->nodes, name, node) {
        bool is_read = json_equal(json_at(node, "readEtag"), json_at(node, "etag"));
        bool is_late = now_ms - json_int_or(node, "changedMs", 0) > detector->lost_ms / 4;
        if (json_at(node, "readMs") && now_ms - json_int_or(node, "readMs", 0) < detector->lost_ms)
            json_object_set_new(known, name,
                                json_pack("{sI ss*}", "size", json_int_or(node, "size", 0), "etag",
                                          is_late && !is_read ? json_text_at(node, "etag") : NULL));
    }
    return known;
}

void failure_detector_want(struct failure_detector *detector, const char *node) {
    json_object_del(json_object_get(detector->nodes, node), "readMs");
}

static void add_beat(struct failure_detector *detector, const char *name, json_t *beat,
                     int64_t began_ms, int64_t now_ms) {
    if (!json_object_get(detector->nodes, name))
        json_object_set_new(detector->nodes, name, json_object());
    json_t *node = json_object_get(detector->nodes, name);
    if (!json_equal(json_at(node, "etag"), json_at(beat, "etag"))) {
        put_time(node, "changedMs", now_ms);
        if (failure_detector_has_ended(detector,
                                       name)) { /* it is back, so nothing is known of it */
            json_object_del(node, "record");
            json_object_del(node, "readMs");
        }
        json_object_del(node, "lost");
    }
    json_object_update(node, beat);
    if (json_at(beat, "record") || json_at(beat, "problem")) {
        put_time(node, "readMs", began_ms);
        json_object_set(node, "readEtag", json_at(beat, "etag"));
    }
}

/* A break in this node's own contact starts every count of silence anew, since the others may have
 * had the same break. */
void failure_detector_add(struct failure_detector *detector, json_t *beats, int64_t began_ms,
                          int64_t now_ms) {
    const char *name;
    json_t *each;
    void *next;
    if (!beats) {
        detector->unbroken_ms = INT64_MAX;
        return;
    }
    if (detector->unbroken_ms == INT64_MAX ||
        now_ms - detector->listed_ms > detector->lost_ms * 2 / 3)
        detector->unbroken_ms = now_ms;
    detector->listed_ms = began_ms;
    json_object_foreach (beats, name, each)
        add_beat(detector, name, each, began_ms, now_ms);
    json_object_foreach_safe (detector->nodes, next, name, each) {
        if (silence_ms(detector, each) >= detector->lost_ms)
            json_put(each, "lost", json_true());
        if (!json_object_get(beats, name) &&
            (failure_detector_has_ended(detector, name) || !json_at(each, "record")))
            json_object_del(detector->nodes, name);
    }
}

/* If the record names another instance, the record may simply be out of date. So only a reading
 * that began after the first question about an instance can say that it has gone. */
static bool is_known_absent(struct failure_detector *detector, const char *name,
                            const char *instance, int64_t now_ms) {
    const json_t *node = json_object_get(detector->nodes, name);
    AUTO_FREE char *both = memory_format("%s %s", name, instance);
    if (!json_object_get(detector->doubts, both)) {
        if (json_object_size(detector->doubts) >= HEARTBEAT_MAX_NODES)
            json_object_del(detector->doubts,
                            json_object_iter_key(json_object_iter(detector->doubts)));
        put_time(detector->doubts, both, now_ms);
    }
    int64_t asked_ms = json_integer_value(json_object_get(detector->doubts, both));
    if (json_int_or(node, "readMs", 0) <= asked_ms)
        failure_detector_want(detector, name);
    if (!node)
        return detector->listed_ms > asked_ms;
    return json_at(node, "record") && json_int_or(node, "readMs", 0) > asked_ms;
}

bool failure_detector_is_gone(struct failure_detector *detector, const char *name,
                              const char *instance, int64_t now_ms) {
    const json_t *record = json_at(json_object_get(detector->nodes, name), "record");
    int64_t trusted_ms = HEARTBEAT_VERDICT_BEATS * detector->lost_ms / HEARTBEAT_PER_LOST;
    bool is_gone = text_equals(json_text_at(record, "replaces"), instance);
    if (text_equals(json_text_at(record, "instance"), instance))
        is_gone = failure_detector_has_ended(detector, name);
    else if (!is_gone)
        is_gone = is_known_absent(detector, name, instance, now_ms);
    return is_gone && now_ms - detector->listed_ms < trusted_ms;
}

const char *failure_detector_long_gone(const struct failure_detector *detector) {
    const char *name;
    json_t *node;
    json_object_foreach (detector->nodes, name, node) {
        int64_t keep =
            text_equals(failure_detector_state(detector, name), "left") ? KEEP_LEFT : KEEP_LOST;
        if (failure_detector_has_ended(detector, name) &&
            json_int_or(node, "ageMs", 0) > keep * detector->lost_ms)
            return name;
    }
    return NULL;
}
