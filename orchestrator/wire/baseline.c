#include "orchestrator/wire/baseline.h"

#include "base/memory.h"
#include "base/text.h"

#define MOST_HABITS 1000 /* of one kind; an identity with more has no habits of that kind */
#define TIMES_USUAL 5
#define TIMES_MOST 2

/* The share of sessions that did something which no other did estimates the chance that the next
 * one will. Above this share, in percent, something new is no surprise. */
static const struct {
    int fewest_sessions, most_percent;
} settling[HABIT_KINDS] = {
    [HABIT_SITE] = {BASELINE_FEWEST_SESSIONS, 5},
    [HABIT_METHOD] = {BASELINE_FEWEST_SESSIONS, 5},
    [HABIT_PATH] = {BASELINE_FEWEST_FOR_PATHS, 2},
};

static const struct {
    const char *field, *verb, *noun; /* a measure without a noun is in bytes */
    int64_t floor;                   /* up to this, no multiple of the usual matters */
} measures[MEASURES] = {
    [MEASURE_REQUESTS] = {"requests", "made", "requests", 500},
    [MEASURE_SENT] = {"bytesSent", "sent", NULL, 2000000},
    [MEASURE_RECEIVED] = {"bytesReceived", "received", NULL, 50000000},
    [MEASURE_DOWNLOADS] = {"downloads", "made", "downloads", 5},
};

static int compare_numbers(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void add_measures(json_t *baseline, const json_t *usages) {
    size_t count = json_array_size(usages);
    AUTO_FREE int64_t *values = memory_new(count * sizeof *values);
    for (size_t measure = 0; measure < MEASURES; measure++) {
        const char *field = measures[measure].field;
        for (size_t i = 0; i < count; i++)
            values[i] = json_int_or(json_array_get(usages, i), field, 0);
        qsort(values, count, sizeof *values, compare_numbers);
        json_put(json_at(baseline, "usual"), field, json_integer(values[count / 2]));
        json_put(json_at(baseline, "most"), field, json_integer(values[count - 1]));
    }
}

static void add_habits(json_t *baseline, const json_t *rows, enum habit_kind kind,
                       size_t sessions) {
    json_auto_t *habits = json_object(), *novel_sessions = json_object();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *habit = json_text_or(row, "habit", "");
        if (habit_kind_of(habit) != kind)
            continue;
        json_object_set_new(habits, habit, json_true());
        AUTO_FREE char *example = memory_format("%lld", (long long)json_int_or(row, "example", 0));
        if (json_int_or(row, "sessions", 0) == 1)
            json_object_set_new(novel_sessions, example, json_true());
    }
    if (sessions < (size_t)settling[kind].fewest_sessions ||
        json_object_size(habits) > MOST_HABITS ||
        100 * json_object_size(novel_sessions) > settling[kind].most_percent * sessions)
        return;
    json_object_update(json_at(baseline, "habits"), habits);
    json_array_append_new(json_at(baseline, "settled"), json_string(habit_kind_names[kind]));
}

json_t *baseline_make(const json_t *usages, const json_t *habits) {
    size_t sessions = json_array_size(usages);
    json_t *baseline = json_pack("{sI}", "sessions", (json_int_t)sessions);
    if (sessions < BASELINE_FEWEST_SESSIONS)
        return baseline;
    json_object_update_new(baseline,
                           json_pack("{s{} s[] s{} s{}}", "habits", "settled", "usual", "most"));
    add_measures(baseline, usages);
    for (enum habit_kind kind = 0; kind < HABIT_KINDS; kind++)
        add_habits(baseline, habits, kind, sessions);
    return baseline;
}

char *baseline_judge_habit(const json_t *baseline, const char *habit) {
    enum habit_kind kind = habit_kind_of(habit);
    if (kind == HABIT_KINDS || !json_lists(json_at(baseline, "settled"), habit_kind_names[kind]) ||
        json_object_get(json_at(baseline, "habits"), habit))
        return NULL;
    struct span place = span_of(habit);
    span_cut(&place, ' ');
    struct span method = kind == HABIT_SITE ? SPAN("request") : span_cut(&place, ' ');
    return memory_format("First %.*s to %s in %lld sessions", (int)method.len, method.data,
                         place.data, (long long)json_int_or(baseline, "sessions", 0));
}

static char *describe(enum measure measure, int64_t value) {
    if (measures[measure].noun)
        return memory_format("%lld", (long long)value);
    return value < 1000000 ? memory_format("%.0f kB", (double)value / 1e3)
                           : memory_format("%.1f MB", (double)value / 1e6);
}

char *baseline_judge_measure(const json_t *baseline, enum measure measure, int64_t value) {
    const char *field = measures[measure].field, *noun = measures[measure].noun;
    int64_t usual = json_int_or(json_at(baseline, "usual"), field, -1);
    int64_t most = json_int_or(json_at(baseline, "most"), field, 0);
    if (usual < 0 || value <= measures[measure].floor || value / TIMES_USUAL < usual ||
        value / TIMES_MOST < most)
        return NULL;
    AUTO_FREE char *now = describe(measure, value);
    AUTO_FREE char *median = describe(measure, usual);
    AUTO_FREE char *greatest = describe(measure, most);
    return memory_format(
        "The session has %s %s%s%s; the usual is %s, and the most in %lld sessions "
        "was %s",
        measures[measure].verb, now, noun ? " " : "", noun ?: "", median,
        (long long)json_int_or(baseline, "sessions", 0), greatest);
}
