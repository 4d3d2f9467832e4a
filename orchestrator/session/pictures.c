#include "orchestrator/session/pictures.h"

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
    struct pictures *pictures;
    struct picture picture;
    struct covers_answer answer;
    bool is_answered, is_abandoned;
};

struct pictures {
    struct session *session;
    struct covers *covers;
    const struct pictures_events *events;
    void *user;
    struct picture newest[PICTURE_STAGES];
    TAILQ_HEAD(, waiting) waiting;
    int waiting_count, unanswered;
    int64_t last_number;
    bool is_holding;  /* the newest frame to leave the queue was held back */
    bool has_skipped; /* the newest frame found no room in it */
    struct timer *patience, *refresh;
};

static bool has_jpeg(const struct picture *picture, struct span jpeg) {
    return picture->jpeg.len == jpeg.len && jpeg.len &&
           memcmp(picture->jpeg.data, jpeg.data, jpeg.len) == 0;
}

static void copy(struct picture *to, const struct picture *about, struct span jpeg) {
    struct bytes kept = to->jpeg;
    struct error too_large;
    *to = *about;
    to->jpeg = kept;
    to->jpeg.len = 0;
    to->jpeg.limit = JPEG_LIMIT;
    bytes_add(&to->jpeg, jpeg, &too_large);
}

static void publish(struct pictures *pictures, const struct picture *picture,
                    const struct cover *cover) {
    struct picture *covered = &pictures->newest[PICTURE_WITH_COVER];
    struct picture *painted = &pictures->newest[PICTURE_PAINTED];
    struct span jpeg = bytes_span(&picture->jpeg);
    bool is_same =
        has_jpeg(covered, jpeg) && covered->page_width == picture->page_width &&
        covered->cover.count == cover->count &&
        memcmp(covered->cover.boxes, cover->boxes, cover->count * sizeof *cover->boxes) == 0;
    int64_t number = is_same ? covered->number : ++pictures->last_number;
    copy(covered, picture, jpeg);
    covered->number = number;
    covered->cover = *cover;
    pictures->is_holding = false;
    timer_stop(pictures->patience);
    pictures->events->on_picture(pictures->user, PICTURE_WITH_COVER);
    if (!cover->count)
        copy(painted, covered, jpeg);
    if (painted->number != number)
        return;
    painted->frame = covered->frame;
    pictures->events->on_picture(pictures->user, PICTURE_PAINTED);
}

void pictures_add_painted(struct pictures *pictures, int64_t number, struct span jpeg) {
    struct picture *painted = &pictures->newest[PICTURE_PAINTED];
    struct picture about = pictures->newest[PICTURE_WITH_COVER];
    if (number <= painted->number || number > about.number)
        return;
    if (number != about.number) /* it is at least as new as the one before it */
        about.frame = painted->frame;
    about.number = number;
    about.cover.count = 0;
    copy(painted, &about, jpeg);
    pictures->events->on_picture(pictures->user, PICTURE_PAINTED);
}

static void hold_back(struct pictures *pictures) {
    pictures->is_holding = true;
    timer_ensure(pictures->patience, LONGEST_HOLD_MS);
    timer_start(pictures->refresh, RETRY_MS);
    pictures->events->on_held_back(pictures->user);
}

static void leave_queue(struct pictures *pictures, struct waiting *waiting) {
    TAILQ_REMOVE(&pictures->waiting, waiting, link);
    pictures->waiting_count--;
    bytes_clear(&waiting->picture.jpeg);
    waiting->is_abandoned = true;
    if (waiting->is_answered)
        free(waiting);
}

static void abandon_all(struct pictures *pictures) {
    for (struct waiting *each = TAILQ_FIRST(&pictures->waiting), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        leave_queue(pictures, each);
    }
}

static void on_answer(void *user, const struct covers_answer *answer) {
    struct waiting *waiting = user, *next;
    struct pictures *pictures = waiting->pictures;
    pictures->unanswered--;
    if (waiting->is_abandoned) {
        if (!pictures->unanswered) /* a page that hung has woken */
            timer_start(pictures->refresh, RETRY_MS);
        free(waiting);
        return;
    }
    waiting->answer = *answer;
    waiting->is_answered = true;
    for (waiting = TAILQ_FIRST(&pictures->waiting); waiting && waiting->is_answered;
         waiting = next) {
        next = TAILQ_NEXT(waiting, link);
        timer_stop(pictures->refresh);
        if (waiting->answer.is_unknown)
            hold_back(pictures);
        else if (waiting->answer.may_shrink)
            timer_start(pictures->refresh, DOCUMENTS_LAG_MS + RETRY_MS);
        struct picture picture = waiting->picture;
        struct covers_answer known = waiting->answer;
        waiting->picture.jpeg = (struct bytes){0};
        leave_queue(pictures, waiting);
        if (!known.is_unknown)
            publish(pictures, &picture, &known.cover);
        bytes_clear(&picture.jpeg);
    }
    if (pictures->has_skipped)
        timer_start(pictures->refresh, RETRY_MS);
}

/* An old picture that stood for longer would say that nothing had happened. */
static void lose_patience(void *user) {
    struct pictures *pictures = user;
    abandon_all(pictures);
    if (pictures->newest[PICTURE_AS_DRAWN].jpeg.len)
        publish(pictures, &pictures->newest[PICTURE_AS_DRAWN], &(struct cover){1, {COVER_WHOLE}});
}

static void refresh(void *user) {
    struct pictures *pictures = user;
    pictures->events->on_stale(pictures->user);
}

bool pictures_add(struct pictures *pictures, struct span jpeg, const struct picture *about) {
    struct picture *drawn = &pictures->newest[PICTURE_AS_DRAWN];
    bool is_same = has_jpeg(drawn, jpeg) && drawn->page_width == about->page_width;
    int64_t number = is_same ? drawn->number : ++pictures->last_number;
    if (!text_equals(drawn->frame.tab, about->frame.tab))
        abandon_all(pictures); /* that tab may hang */
    copy(drawn, about, jpeg);
    drawn->number = number;
    pictures->events->on_picture(pictures->user, PICTURE_AS_DRAWN);
    const struct picture *covered = &pictures->newest[PICTURE_WITH_COVER];
    if (!pictures->waiting_count && !covered->cover.count && has_jpeg(covered, jpeg)) {
        pictures->has_skipped = false;
        publish(pictures, drawn, &(struct cover){0}); /* it tells nobody anything new */
        return !is_same;
    }
    pictures->has_skipped =
        pictures->waiting_count == MAX_WAITING || pictures->unanswered == MAX_UNANSWERED;
    if (pictures->has_skipped) {
        pictures->events->on_held_back(pictures->user);
        return !is_same;
    }
    struct waiting *waiting = memory_new(sizeof *waiting);
    waiting->pictures = pictures;
    copy(&waiting->picture, drawn, jpeg);
    TAILQ_INSERT_TAIL(&pictures->waiting, waiting, link);
    pictures->waiting_count++;
    pictures->unanswered++;
    covers_find(pictures->covers, &about->frame, on_answer, waiting);
    return !is_same;
}

const struct picture *pictures_newest(const struct pictures *pictures, enum picture_stage stage) {
    return &pictures->newest[stage];
}

bool pictures_are_behind(const struct pictures *pictures) {
    return pictures->waiting_count || pictures->is_holding || pictures->has_skipped;
}

void pictures_forget(struct pictures *pictures) {
    abandon_all(pictures);
    pictures->is_holding = pictures->has_skipped = false;
    for (size_t stage = 0; stage < PICTURE_STAGES; stage++) {
        bytes_clear(&pictures->newest[stage].jpeg);
        pictures->newest[stage].number = 0;
    }
}

struct pictures *pictures_new(struct session *session, struct covers *covers,
                              const struct pictures_events *events, void *user) {
    struct pictures *pictures = memory_new(sizeof *pictures);
    *pictures = (struct pictures){session, covers, events, .user = user};
    TAILQ_INIT(&pictures->waiting);
    pictures->patience = timer_new(session->loop, lose_patience, pictures);
    pictures->refresh = timer_new(session->loop, refresh, pictures);
    timer_unref(pictures->patience);
    timer_unref(pictures->refresh);
    return pictures;
}

void pictures_free(struct pictures *pictures) {
    pictures_forget(pictures);
    timer_free(pictures->patience);
    timer_free(pictures->refresh);
    free(pictures);
}
