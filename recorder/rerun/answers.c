#include "recorder/rerun/answers.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/archive/notes.h"

#define ROUTINE_REPEATS 3
#define SHOWN_DIFFERENCE 100
#define MAX_COMPARED_BODIES 200 /* for one request */

struct use {
    bool is_used, is_milestone;
};

struct answers {
    const struct archive_contents *archive;
    struct variables variables;
    struct use *uses;  /* one for each exchange */
    json_t *by_place;  /* lists of their indexes, by method and URL without the query */
    json_t *uncertain; /* the indexes of those whose path has something variable in it */
    size_t *milestones, milestone_count;
    /* The position of the last page or milestone that was answered. Reads before it saw an earlier
     * state of the site. */
    int64_t reached;
};

/* A gate sees no difference between ws and wss in a re-run, so the scheme of those does not count.
 */
static struct span comparable(struct span url) {
    struct span rest = url, without_fragment = span_cut(&rest, '#');
    if (span_starts(url, "ws"))
        span_cut(&without_fragment, ':');
    return without_fragment.data ? without_fragment : SPAN("");
}

static char *place_of(const char *method, struct span url) {
    struct span query = comparable(url), place = span_cut(&query, '?');
    return memory_format("%s %.*s", method, (int)place.len, place.data);
}

static void find_milestones(struct answers *answers) {
    for (size_t i = 0; i < answers->archive->exchange_count; i++) {
        const struct archive_exchange *exchange = &answers->archive->exchanges[i];
        AUTO_FREE char *place = place_of(exchange->method, span_of(exchange->url));
        bool is_routine =
            json_array_size(json_object_get(answers->by_place, place)) >= ROUTINE_REPEATS &&
            !text_equals(exchange->resource, "Document");
        if (url_method_reads(exchange->method) || is_routine || !exchange->status ||
            exchange->from[0] || text_equals(exchange->resource, "Ping"))
            continue;
        answers->uses[i].is_milestone = true;
        *MEMORY_PUSH(answers->milestones, answers->milestone_count) = i;
    }
}

struct answers *answers_new(const struct archive_contents *archive) {
    struct answers *answers = memory_new(sizeof *answers);
    *answers = (struct answers){
        archive, .uses = memory_new((archive->exchange_count + 1) * sizeof(struct use)),
        .by_place = json_object(), .uncertain = json_array()};
    variables_init(&answers->variables);
    for (size_t i = 0; i < archive->exchange_count; i++) {
        const struct archive_exchange *exchange = &archive->exchanges[i];
        AUTO_FREE char *place = place_of(exchange->method, span_of(exchange->url));
        if (!json_object_get(answers->by_place, place))
            json_object_set_new(answers->by_place, place, json_array());
        json_array_append_new(json_object_get(answers->by_place, place),
                              json_integer((json_int_t)i));
        if (comparison_has_variables(span_of(place)))
            json_array_append_new(answers->uncertain, json_integer((json_int_t)i));
    }
    find_milestones(answers);
    return answers;
}

void answers_free(struct answers *answers) {
    if (!answers)
        return;
    variables_clear(&answers->variables);
    json_decref(answers->by_place);
    json_decref(answers->uncertain);
    free(answers->milestones);
    free(answers->uses);
    free(answers);
}

static struct comparison comparison_for(const struct answers *answers, json_t *pairs) {
    return (struct comparison){
        &answers->variables, json_int_or(answers->archive->about, "startedMs", 0), .pairs = pairs};
}

/* A body that was cut is compared as far as it goes. With an `answer`, this says where they differ.
 */
static enum likeness compare_body(const struct answers *answers, const struct archive_body *body,
                                  bool is_cut, struct span live, json_t *pairs,
                                  struct answer *answer) {
    AUTO_BYTES struct bytes recorded = {.limit = ARCHIVE_BODY_LIMIT + 1};
    struct comparison comparison = comparison_for(answers, pairs);
    struct error err;
    if (!archive_read_body(answers->archive, body, &recorded, &err))
        return LIKE_OTHER_BODY;
    if (is_cut && live.len > recorded.len)
        live.len = recorded.len;
    enum likeness likeness = comparison_of(&comparison, bytes_span(&recorded), live);
    if (likeness != LIKE_NOT)
        return likeness;
    if (answer)
        answer->recorded = notes_line(comparison.recorded_rest, SHOWN_DIFFERENCE);
    return LIKE_OTHER_BODY;
}

static enum likeness compare(const struct answers *answers, const struct archive_exchange *exchange,
                             const struct live_request *request, json_t *pairs,
                             struct answer *answer) {
    struct comparison comparison = comparison_for(answers, pairs);
    if (!text_equals(exchange->method, request->method))
        return LIKE_NOT;
    enum likeness url = comparison_of_urls(&comparison, comparable(span_of(exchange->url)),
                                           comparable(request->url));
    if (url == LIKE_NOT)
        return url;
    enum likeness body = compare_body(answers, &exchange->request_body, exchange->request_cut,
                                      request->body, pairs, answer);
    return url > body ? url : body;
}

/* Among exchanges that are equally alike. */
enum rank { RANK_NEXT, RANK_JUST_USED, RANK_PASSED_OVER, RANK_USED, RANK_UNANSWERED };

static enum rank rank_of(const struct answers *answers, size_t index) {
    const struct archive_exchange *exchange = &answers->archive->exchanges[index];
    /* What a service worker answered, it also fetched itself if it had to. */
    bool is_used = answers->uses[index].is_used || text_equals(exchange->from, "serviceWorker");
    if (!exchange->status && (!exchange->error[0] || strstr(exchange->error, "ABORTED")))
        return RANK_UNANSWERED;
    /* A WebSocket lasts, so a write that came just after its handshake does not make it stale. */
    bool stays_current = answers->uses[index].is_milestone || exchange->status == 101;
    if (exchange->position >= answers->reached || stays_current)
        return is_used ? RANK_JUST_USED : RANK_NEXT;
    return is_used ? RANK_USED : RANK_PASSED_OVER;
}

struct choice {
    size_t index;
    enum likeness likeness;
    enum rank rank;
    size_t compared_bodies;
};

static bool is_used_up(enum rank rank) {
    return rank == RANK_JUST_USED || rank == RANK_USED;
}

/* Where only made-up ids differ, the order says more than the ids do. */
static bool is_better(const struct choice *other, const struct choice *best) {
    bool both_match = other->likeness <= LIKE_BUT_FOR_IDS && best->likeness <= LIKE_BUT_FOR_IDS;
    if (other->likeness != best->likeness && !(both_match && other->rank != best->rank))
        return other->likeness < best->likeness;
    if (other->rank != best->rank)
        return other->rank < best->rank;
    return is_used_up(other->rank) ? other->index > best->index : other->index < best->index;
}

/* Comparing is slow, so it is left out where not even a perfect match would win. */
static void consider(const struct answers *answers, const json_t *indexes, bool only_next,
                     const struct live_request *request, struct choice *best) {
    size_t count = json_array_size(indexes);
    for (size_t i = 0; i < count && best->compared_bodies < MAX_COMPARED_BODIES; i++) {
        size_t index =
            (size_t)json_integer_value(json_array_get(indexes, only_next ? i : count - 1 - i));
        const struct archive_exchange *exchange = &answers->archive->exchanges[index];
        struct choice other = {index, LIKE_SAME, rank_of(answers, index), best->compared_bodies};
        if ((other.rank == RANK_NEXT) != only_next || !is_better(&other, best))
            continue;
        other.likeness = compare(answers, exchange, request, NULL, NULL);
        other.compared_bodies = best->compared_bodies +=
            other.likeness != LIKE_NOT && exchange->request_body.size;
        if (other.likeness != LIKE_NOT && is_better(&other, best))
            *best = other;
    }
}

struct answer answers_choose(struct answers *answers, const struct live_request *request) {
    AUTO_FREE char *place = place_of(request->method, request->url);
    struct choice best = {.likeness = LIKE_NOT, .rank = RANK_UNANSWERED};
    for (int only_next = 1; only_next >= 0; only_next--) {
        consider(answers, json_object_get(answers->by_place, place), only_next, request, &best);
        consider(answers, answers->uncertain, only_next, request, &best);
    }
    struct answer answer = {.likeness = best.likeness};
    if (best.likeness == LIKE_NOT)
        return answer;
    struct use *use = &answers->uses[best.index];
    json_auto_t *pairs = json_object();
    answer.exchange = &answers->archive->exchanges[best.index];
    answer.is_repeat = use->is_used;
    compare(answers, answer.exchange, request, pairs, &answer);
    variables_learn(&answers->variables, pairs);
    if (!use->is_used && (use->is_milestone || answer.exchange->is_page))
        answers->reached = answer.exchange->position;
    use->is_used = true;
    return answer;
}

void answer_clear(struct answer *answer) {
    json_decref(answer->recorded);
}

bool answers_read_body(struct answers *answers, const struct archive_body *body, struct bytes *out,
                       struct error *err) {
    AUTO_BYTES struct bytes recorded = {.limit = ARCHIVE_BODY_LIMIT + 1};
    return archive_read_body(answers->archive, body, &recorded, err) &&
           variables_fill(&answers->variables, bytes_span(&recorded), out, err);
}

json_t *answers_fill_text(struct answers *answers, const char *text) {
    AUTO_BYTES struct bytes filled = {.limit = 16 * MIB};
    struct error full;
    variables_fill(&answers->variables, span_of(text), &filled, &full);
    return json_clean_span(bytes_span(&filled), filled.limit);
}

bool answers_is_same_url(const struct answers *answers, const char *recorded, const char *live) {
    struct comparison comparison = comparison_for(answers, NULL);
    return comparison_of(&comparison, span_of(recorded), span_of(live)) != LIKE_NOT;
}

enum likeness answers_compare(struct answers *answers, const struct archive_body *recorded,
                              struct span live, bool learns) {
    json_auto_t *pairs = learns ? json_object() : NULL;
    enum likeness likeness = compare_body(answers, recorded, false, live, pairs, NULL);
    if (learns)
        variables_learn(&answers->variables, pairs);
    return likeness;
}

const struct archive_exchange *answers_next_milestone(const struct answers *answers,
                                                      int64_t position) {
    for (size_t i = 0; i < answers->milestone_count; i++) {
        const struct archive_exchange *exchange =
            &answers->archive->exchanges[answers->milestones[i]];
        if (exchange->position > position && !answers->uses[answers->milestones[i]].is_used)
            return exchange;
    }
    return NULL;
}

bool answers_is_milestone(const struct answers *answers, const struct archive_exchange *exchange) {
    return answers->uses[exchange - answers->archive->exchanges].is_milestone;
}
