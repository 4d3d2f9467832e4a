#include "orchestrator/session/video/frame_queue.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define JPEG_LIMIT (32 * MIB)
#define MAX_WAITING 8 /* past it, frames are held back */
#define MAX_UNANSWERED 64
#define LONGEST_HOLD_MS 2000
#define RETRY_MS 150

struct waiting {
    TAILQ_ENTRY(waiting) link;
    struct frame_queue *queue;
    struct screen_frame frame;
    struct covers_answer answer;
    bool is_answered, is_abandoned;
};

struct frame_queue {
    struct covers *covers;
    struct screen_frame newest[FRAME_STAGES];
    TAILQ_HEAD(, waiting) waiting;
    int waiting_count, unanswered;
    int64_t last_number;
    bool is_holding;  /* the newest frame to leave the queue was held back */
    bool has_skipped; /* the newest frame found no room in it */
    bool is_closed;
    struct timer *hold_limit, *refresh;
    struct subscribers subscribers;
};

void frame_queue_subscribe(struct frame_queue *queue, const struct frame_queue_events *events,
                           void *user) {
    subscribers_add(&queue->subscribers, events, user);
}

static void announce(struct frame_queue *queue, enum frame_stage stage) {
    if (!queue->is_closed)
        SUBSCRIBERS_EMIT(&queue->subscribers, frame_queue_events, on_frame, stage);
}

static bool has_cover(const struct screen_frame *frame, const struct cover *cover) {
    return frame->cover.count == cover->count &&
           memcmp(frame->cover.boxes, cover->boxes, cover->count * sizeof *cover->boxes) == 0;
}

static bool has_jpeg(const struct screen_frame *frame, struct span jpeg) {
    return frame->jpeg.len == jpeg.len && jpeg.len &&
           memcmp(frame->jpeg.data, jpeg.data, jpeg.len) == 0;
}

static void copy(struct screen_frame *to, const struct screen_frame *about, struct span jpeg) {
    struct bytes kept = to->jpeg;
    struct error too_large;
    *to = *about;
    to->jpeg = kept;
    to->jpeg.len = 0;
    to->jpeg.limit = JPEG_LIMIT;
    bytes_add(&to->jpeg, jpeg, &too_large);
}

static void publish(struct frame_queue *queue, const struct screen_frame *frame,
                    const struct cover *cover) {
    struct screen_frame *covered = &queue->newest[FRAME_WITH_COVER];
    struct screen_frame *painted = &queue->newest[FRAME_PAINTED];
    struct span jpeg = bytes_span(&frame->jpeg);
    bool is_same = has_jpeg(covered, jpeg) && covered->page_width == frame->page_width &&
                   has_cover(covered, cover);
    int64_t number = is_same ? covered->number : ++queue->last_number;
    copy(covered, frame, jpeg);
    covered->number = number;
    covered->cover = *cover;
    queue->is_holding = false;
    timer_stop(queue->hold_limit);
    announce(queue, FRAME_WITH_COVER);
    if (!cover->count)
        copy(painted, covered, jpeg);
    if (painted->number != number)
        return;
    painted->source = covered->source;
    announce(queue, FRAME_PAINTED);
}

void frame_queue_add_painted(struct frame_queue *queue, int64_t number, struct span jpeg) {
    struct screen_frame *painted = &queue->newest[FRAME_PAINTED];
    struct screen_frame about = queue->newest[FRAME_WITH_COVER];
    if (number <= painted->number || number > about.number)
        return;
    if (number != about.number) /* it is at least as new as the one before it */
        about.source = painted->source;
    about.number = number;
    about.cover.count = 0;
    copy(painted, &about, jpeg);
    announce(queue, FRAME_PAINTED);
}

static void hold_back(struct frame_queue *queue) {
    queue->is_holding = true;
    timer_ensure(queue->hold_limit, LONGEST_HOLD_MS);
    timer_start(queue->refresh, RETRY_MS);
    SUBSCRIBERS_EMIT(&queue->subscribers, frame_queue_events, on_held_back);
}

static void leave_queue(struct frame_queue *queue, struct waiting *waiting) {
    TAILQ_REMOVE(&queue->waiting, waiting, link);
    queue->waiting_count--;
    bytes_clear(&waiting->frame.jpeg);
    waiting->is_abandoned = true;
    if (waiting->is_answered)
        free(waiting);
}

static void abandon_all(struct frame_queue *queue) {
    for (struct waiting *each = TAILQ_FIRST(&queue->waiting), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        leave_queue(queue, each);
    }
}

static void on_answer(void *user, const struct covers_answer *answer) {
    struct waiting *waiting = user, *next;
    struct frame_queue *queue = waiting->queue;
    queue->unanswered--;
    if (waiting->is_abandoned) {
        if (!queue->unanswered) /* a page that hung has woken */
            timer_start(queue->refresh, RETRY_MS);
        free(waiting);
        return;
    }
    waiting->answer = *answer;
    waiting->is_answered = true;
    for (waiting = TAILQ_FIRST(&queue->waiting); waiting && waiting->is_answered; waiting = next) {
        next = TAILQ_NEXT(waiting, link);
        timer_stop(queue->refresh);
        if (waiting->answer.is_unknown)
            hold_back(queue);
        else if (waiting->answer.may_shrink)
            timer_start(queue->refresh, DOCUMENTS_LAG_MS + RETRY_MS);
        struct screen_frame frame = waiting->frame;
        struct covers_answer known = waiting->answer;
        waiting->frame.jpeg = (struct bytes){0};
        leave_queue(queue, waiting);
        if (!known.is_unknown)
            publish(queue, &frame, &known.cover);
        bytes_clear(&frame.jpeg);
    }
    if (queue->has_skipped)
        timer_start(queue->refresh, RETRY_MS);
}

/* If the old picture stood for longer, the video would claim that nothing had happened. */
static void on_held_too_long(void *user) {
    struct frame_queue *queue = user;
    abandon_all(queue);
    if (queue->newest[FRAME_AS_DRAWN].jpeg.len)
        publish(queue, &queue->newest[FRAME_AS_DRAWN], &(struct cover){1, {COVER_WHOLE}});
}

static void on_refresh_due(void *user) {
    struct frame_queue *queue = user;
    SUBSCRIBERS_EMIT(&queue->subscribers, frame_queue_events, on_stale);
}

bool frame_queue_add(struct frame_queue *queue, struct span jpeg,
                     const struct screen_frame *about) {
    struct screen_frame *drawn = &queue->newest[FRAME_AS_DRAWN];
    bool is_same = has_jpeg(drawn, jpeg) && drawn->page_width == about->page_width;
    int64_t number = is_same ? drawn->number : ++queue->last_number;
    if (!text_equals(drawn->source.tab, about->source.tab))
        abandon_all(queue); /* the tab before may hang, and never answer */
    copy(drawn, about, jpeg);
    drawn->number = number;
    announce(queue, FRAME_AS_DRAWN);
    const struct screen_frame *covered = &queue->newest[FRAME_WITH_COVER];
    if (!queue->waiting_count && !covered->cover.count && has_jpeg(covered, jpeg)) {
        queue->has_skipped = false;
        publish(queue, drawn, &(struct cover){0}); /* this very picture has been seen uncovered */
        return !is_same;
    }
    queue->has_skipped = queue->waiting_count == MAX_WAITING || queue->unanswered == MAX_UNANSWERED;
    if (queue->has_skipped) {
        SUBSCRIBERS_EMIT(&queue->subscribers, frame_queue_events, on_held_back);
        return !is_same;
    }
    struct waiting *waiting = memory_new(sizeof *waiting);
    waiting->queue = queue;
    copy(&waiting->frame, drawn, jpeg);
    TAILQ_INSERT_TAIL(&queue->waiting, waiting, link);
    queue->waiting_count++;
    queue->unanswered++;
    covers_find(queue->covers, &about->source, on_answer, waiting);
    return !is_same;
}

const struct screen_frame *frame_queue_newest(const struct frame_queue *queue,
                                              enum frame_stage stage) {
    return &queue->newest[stage];
}

bool frame_queue_is_settled(const struct frame_queue *queue) {
    if (queue->waiting_count || queue->is_holding || queue->has_skipped)
        return false;
    return queue->newest[FRAME_PAINTED].number == queue->newest[FRAME_WITH_COVER].number;
}

void frame_queue_close(struct frame_queue *queue) {
    queue->is_closed = true;
}

bool frame_queue_is_closed(const struct frame_queue *queue) {
    return queue->is_closed;
}

void frame_queue_forget(struct frame_queue *queue) {
    abandon_all(queue);
    queue->is_holding = queue->has_skipped = false;
    for (size_t stage = 0; stage < FRAME_STAGES; stage++) {
        bytes_clear(&queue->newest[stage].jpeg);
        queue->newest[stage].number = 0;
    }
}

struct frame_queue *frame_queue_new(uv_loop_t *loop, struct covers *covers) {
    struct frame_queue *queue = memory_new(sizeof *queue);
    queue->covers = covers;
    TAILQ_INIT(&queue->waiting);
    queue->hold_limit = timer_new(loop, on_held_too_long, queue);
    queue->refresh = timer_new(loop, on_refresh_due, queue);
    timer_unref(queue->hold_limit);
    timer_unref(queue->refresh);
    return queue;
}

static void destroy(void *user) {
    struct frame_queue *queue = user;
    frame_queue_forget(queue);
    timer_free(queue->hold_limit);
    timer_free(queue->refresh);
    free(queue);
}

const struct part frame_queue_part = {.free = destroy};
