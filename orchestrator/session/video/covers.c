#include "orchestrator/session/video/covers.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>

#define MAX_DEPTH 100
#define LONGEST_PAINT_HOLD_MS 10000
#define LONGEST_SCREENSHOT_MS 30000
#define CARD_PAUSE_MS 10000 /* as in page/typing.c */
#define SILENCE_MS 500
#define SIZE_TOLERANCE 2.0

struct covers {
    struct session *session;
    struct documents *documents;
    /* While a client takes a screenshot of a clip, the screencast shows that clip. */
    int screenshots;
    json_t *clip; /* of those up to `clipped_until_ms`; null if they differ */
    int64_t clipped_until_ms;
};

struct search {
    struct covers *covers;
    struct frame_source frame;
    json_t *answers; /* by frame, what documents.js on_answered */
    json_t *asked;   /* by frame, whether masked text is on show in or below it */
    int awaited;
    struct timer *silence;
    struct covers_answer answer;
    void (*on_answer)(void *user, const struct covers_answer *answer);
    void *user;
};

struct question {
    struct search *search;
    char frame[CDP_ID_SIZE];
    int64_t context;
};

static double number_at(const json_t *object, const char *path) {
    return json_number_value(json_at(object, path));
}

static struct cover_box box_of(const json_t *place) {
    struct cover_box box;
    return json_unpack(json_at(place, "box"), "[FFFF]", &box.left, &box.top, &box.right,
                       &box.bottom) == 0
               ? box
               : (struct cover_box){0};
}

/* Carries a box out through the frames around its document. */
static void add_box(struct search *search, const struct document *document, struct cover_box box) {
    for (int depth = 0; !text_equals(document->frame, search->frame.tab); depth++) {
        const json_t *around = json_object_get(search->answers, document->parent);
        const json_t *place = json_object_get(json_at(around, "frames"), document->frame);
        if (cover_box_is_empty(box))
            return;
        bool was_followed =
            document->owner_known_ms && document->owner_known_ms <= search->frame.drawn_wall_ms;
        if (!place || !was_followed || depth == MAX_DEPTH) {
            search->answer.is_unknown = true;
            return;
        }
        bool has_moved = json_bool_or(place, "hasMoved", true);
        search->answer.may_shrink |= has_moved && json_at(place, "box");
        box = cover_place(has_moved || json_bool_or(place, "isTurned", true) ? COVER_WHOLE : box,
                          box_of(place));
        document = documents_find(search->covers->documents, document->parent);
    }
    cover_add(&search->answer.cover, box);
}

static bool is_covered(enum field_mark mark, const json_t *part, int64_t drawn_wall_ms) {
    int64_t keyed_ms = json_int_or(part, "keyedMs", 0);
    bool has_focus = json_bool_or(part, "hasFocus", true);
    if (mark >= MARK_UNTIL_EMPTY)
        return true;
    if (mark >= MARK_WHILE_FOCUSED && has_focus)
        return true;
    if (mark >= MARK_WHILE_AWAITED && has_focus && keyed_ms > drawn_wall_ms - CARD_PAUSE_MS)
        return true;
    return mark >= MARK_WHILE_TYPED && keyed_ms > drawn_wall_ms - DOCUMENTS_LAG_MS;
}

static void add_fields(struct search *search, struct document *document) {
    const json_t *places = json_object_get(search->answers, document->frame);
    size_t index;
    json_t *part;
    if (!places) /* it has been watched only since after the frame */
        return;
    document->shows_marked = document->has_too_many;
    if (document->has_too_many)
        add_box(search, document, COVER_WHOLE);
    json_array_foreach (json_at(places, "parts"), index, part) {
        AUTO_FREE char *id = memory_format("%lld", (long long)json_int_or(part, "id", 0));
        enum field_mark mark = (enum field_mark)json_int_or(document->marks, id, MARK_NONE);
        if (!is_covered(mark, part, search->frame.drawn_wall_ms))
            continue;
        document->shows_marked = true;
        search->answer.may_shrink |= mark < MARK_WHILE_FOCUSED ||
                                     json_bool_or(part, "hasMoved", false) ||
                                     json_bool_or(part, "hasGone", false);
        add_box(search, document, box_of(part));
    }
}

/* The browser shows a document that has gone until it has drawn the next. */
static bool may_show_vanished(const struct document *document, int64_t drawn_wall_ms) {
    if (!document->vanished_ms || drawn_wall_ms >= document->vanished_ms + LONGEST_PAINT_HOLD_MS)
        return false;
    return !document->painted_ms || drawn_wall_ms < document->painted_ms;
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= SIZE_TOLERANCE;
}

static bool is_whole_view(const json_t *clip, const json_t *view) {
    if (number_at(clip, "scale") != 1)
        return false;
    if (number_at(clip, "x") != number_at(view, "x") ||
        number_at(clip, "y") != number_at(view, "y"))
        return false;
    return is_near(number_at(clip, "width"), number_at(view, "width")) &&
           is_near(number_at(clip, "height"), number_at(view, "height"));
}

/* Only then do the places that a page gives hold for the frame. */
static bool shows_the_viewport(const struct search *search) {
    const struct covers *covers = search->covers;
    const struct frame_source *frame = &search->frame;
    const struct document *top = documents_find(covers->documents, frame->tab);
    const json_t *view = json_at(json_object_get(search->answers, frame->tab), "view");
    if (!top || top->is_skewed)
        return false;
    if (frame->drawn_wall_ms <= covers->clipped_until_ms && !is_whole_view(covers->clip, view))
        return false;
    if (!frame->width)
        return true;
    double scale = number_at(view, "scale");
    return is_near(number_at(view, "width") * scale, frame->width) &&
           is_near(number_at(view, "height") * scale, frame->height);
}

static void conclude(struct search *search) {
    struct documents *documents = search->covers->documents;
    bool has_marked = false;
    for (struct document *each = NULL; (each = documents_next(documents, each));) {
        if ((!each->is_watched && !each->vanished_ms) ||
            !documents_is_within(documents, each, search->frame.tab))
            continue;
        search->answer.is_unknown |= may_show_vanished(each, search->frame.drawn_wall_ms);
        add_fields(search, each);
        has_marked |= each->shows_marked;
    }
    search->answer.is_unknown |= has_marked && !shows_the_viewport(search);
    search->on_answer(search->user, &search->answer);
    search->on_answer = NULL;
}

static void finish(struct search *search) {
    if (search->on_answer)
        conclude(search);
    timer_free(search->silence);
    json_decref(search->answers);
    json_decref(search->asked);
    free(search);
}

static bool tab_shows_marked(const struct search *search) {
    const struct documents *documents = search->covers->documents;
    for (struct document *each = NULL; (each = documents_next(documents, each));)
        if (each->shows_marked && documents_is_within(documents, each, search->frame.tab))
            return true;
    return false;
}

/* The browser passes on no question during a dialog or a navigation, but a document still reports
 * by itself what is entered. So one that has reported no masked text need not hold up its frames.
 */
static void on_silence(void *user) {
    struct search *search = user;
    const char *id;
    json_t *follows;
    json_object_foreach (search->asked, id, follows) {
        struct document *document = documents_find(search->covers->documents, id);
        if (document && document->context && !json_object_get(search->answers, id))
            document->is_silent = true;
    }
    if (!tab_shows_marked(search))
        conclude(search);
}

static void on_answered(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct question *question = user;
    struct search *search = question->search;
    struct document *document = documents_find(search->covers->documents, question->frame);
    struct error err;
    json_auto_t *places = cdp_parse(cdp_find(reply->result, "result.value"), &err);
    bool is_there = document && document->context == question->context;
    if (document)
        document->is_silent = false;
    if (is_there && json_at(places, "view"))
        json_object_set(search->answers, question->frame, places);
    else if (is_there)
        search->answer.is_unknown |= !reply->error.data || document->shows_marked;
    if (!--search->awaited)
        finish(search);
}

static void ask(struct search *search, const struct document *document, bool follows) {
    struct session *session = search->covers->session;
    struct question *question = memory_new(sizeof *question);
    *question = (struct question){.search = search, .context = document->context};
    TEXT_SET(question->frame, document->frame);
    json_t *expression =
        json_sprintf(DOCUMENTS_GLOBAL "%s.look(%lld, %d)", session->world,
                     (long long)(search->frame.drawn_wall_ms - DOCUMENTS_LAG_MS), follows);
    if (cdp_call(session->pipe, document->session, "Runtime.evaluate",
                 json_pack("{so sI sb sb sb}", "expression", expression, "contextId",
                           (json_int_t)document->context, "returnByValue", true, "awaitPromise",
                           true, "silent", true),
                 on_answered, question)) {
        search->awaited++;
        return;
    }
    search->answer.is_unknown = true;
    free(question);
}

/* Chooses each watched document of the tab, and the documents around it. */
static void choose_documents(struct search *search) {
    const struct documents *documents = search->covers->documents;
    for (struct document *each = NULL; (each = documents_next(documents, each));) {
        if (!each->is_watched || !documents_is_within(documents, each, search->frame.tab))
            continue;
        const struct document *around = each;
        for (int depth = 0; around && depth < MAX_DEPTH; depth++) {
            if (!json_is_true(json_object_get(search->asked, around->frame)))
                json_object_set_new(search->asked, around->frame, json_boolean(each->shows_marked));
            around = documents_find(documents, around->parent);
        }
    }
}

void covers_find(struct covers *covers, const struct frame_source *frame,
                 void (*on_answer)(void *user, const struct covers_answer *answer), void *user) {
    struct search *search = memory_new(sizeof *search);
    *search = (struct search){
        covers, *frame, json_object(), json_object(), .on_answer = on_answer, .user = user};
    choose_documents(search);
    const char *id;
    json_t *follows;
    bool insists = tab_shows_marked(search);
    json_object_foreach (search->asked, id, follows) {
        const struct document *document = documents_find(covers->documents, id);
        if (document->context && (insists || !document->is_silent))
            ask(search, document, json_is_true(follows));
    }
    if (!search->awaited) {
        finish(search);
        return;
    }
    search->silence = timer_new(covers->session->loop, on_silence, search);
    timer_start(search->silence, SILENCE_MS);
}

static void note_screenshot(struct covers *covers, struct span params) {
    struct span written = cdp_find_last(params, "clip");
    bool is_beyond = span_equals(cdp_find_last(params, "captureBeyondViewport"), "true");
    int64_t now = clock_wall_ms();
    struct error err;
    bool follows_another = now < covers->clipped_until_ms + DOCUMENTS_LAG_MS;
    if (!follows_another)
        covers->screenshots = 0; /* a client that has left gets no reply */
    covers->screenshots++;
    if (!written.data && !is_beyond)
        return;
    json_auto_t *clip = is_beyond || written.len > KIB ? NULL : cdp_parse(written, &err);
    bool differs = follows_another && !json_equal(clip, covers->clip);
    json_decref(covers->clip);
    covers->clip = differs ? NULL : take_json(&clip);
    covers->clipped_until_ms = now + LONGEST_SCREENSHOT_MS;
}

static void note_metrics(struct covers *covers, const struct cdp_command *command) {
    const struct cdp_message *message = command->message;
    struct document *top = documents_find(covers->documents, command->target);
    double scale = 1;
    cdp_number(cdp_find_last(message->params, "scale"), &scale);
    if (top)
        top->is_skewed = scale != 1 || cdp_find_last(message->params, "viewport").data;
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    if (refusal)
        return true;
    if (command_is(command, "Page.captureScreenshot"))
        note_screenshot(user, command->message->params);
    else if (text_ends(command->message->method, "DeviceMetricsOverride"))
        note_metrics(user, command);
    return true;
}

/* Soon after the last screenshot's reply, the screencast shows the viewport again. */
static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct covers *covers = user;
    (void)message;
    (void)scratch;
    if (!text_equals(method, "Page.captureScreenshot") || !covers->screenshots)
        return true;
    covers->screenshots--;
    int64_t soon_ms = clock_wall_ms() + DOCUMENTS_LAG_MS / 2;
    if (!covers->screenshots && covers->clipped_until_ms > soon_ms)
        covers->clipped_until_ms = soon_ms;
    return true;
}

struct covers *covers_new(struct session *session, struct documents *documents) {
    struct covers *covers = memory_new(sizeof *covers);
    *covers = (struct covers){.session = session, .documents = documents};
    return covers;
}

static void destroy(void *user) {
    struct covers *covers = user;
    json_decref(covers->clip);
    free(covers);
}

const struct part covers_part = {.free = destroy};
const struct command_handler covers_commands = {.on_command = on_command, .filter = filter};
