#include "recorder/rerun/conversation.h"

#include "base/memory.h"

#include <sys/param.h>

#define MAX_CANDIDATES 64
#define LONGEST_PAUSE_MS 5000
#define OVERTAKEN_MS                                                            \
    500 /* how long a message may take to follow one that was recorded after it \
         */
#define MILESTONE_WAIT_MS 10000
#define MILESTONE_CHECK_MS 20

void conversation_init(struct conversation *conversation, struct answers *answers,
                       const struct archive_exchange *socket, int64_t now_ms) {
    *conversation = (struct conversation){answers, socket, memory_new(socket->message_count + 1),
                                          .since_ms = now_ms};
}

void conversation_clear(struct conversation *conversation) {
    free(conversation->is_done);
}

enum likeness conversation_hear(struct conversation *conversation, struct span message,
                                int64_t now_ms) {
    const struct archive_exchange *socket = conversation->socket;
    enum likeness best = LIKE_NOT;
    size_t chosen = 0;
    for (size_t i = conversation->next, candidates = 0;
         i < socket->message_count && candidates < MAX_CANDIDATES && best > LIKE_BUT_FOR_IDS; i++) {
        if (!socket->messages[i].is_sent || conversation->is_done[i])
            continue;
        enum likeness likeness =
            answers_compare(conversation->answers, &socket->messages[i].body, message, false);
        candidates++;
        if (likeness < best) {
            best = likeness;
            chosen = i;
        }
    }
    if (best == LIKE_NOT)
        return best;
    answers_compare(conversation->answers, &socket->messages[chosen].body, message, true);
    conversation->is_done[chosen] = true;
    conversation->last_heard = MAX(conversation->last_heard, chosen + 1);
    conversation->heard_ms = now_ms;
    return best;
}

/* How long the next message, which is a received one, still has to wait. */
static int64_t wait_for_received(const struct conversation *conversation, int64_t now_ms) {
    const struct archive_exchange *socket = conversation->socket;
    const struct archive_message *message = &socket->messages[conversation->next];
    int64_t before_ms =
        conversation->next ? message[-1].time_ms : socket->time_ms + socket->wait_ms;
    int64_t waited_ms = now_ms - conversation->since_ms;
    /* It may be the news of a write that the page has yet to make. */
    const struct archive_exchange *write = answers_next_milestone(
        conversation->answers, conversation->next ? message[-1].position : socket->position);
    if (conversation->next < conversation->last_heard)
        return 0;
    if (write && write->position < message->position)
        return waited_ms < MILESTONE_WAIT_MS ? MILESTONE_CHECK_MS : 0;
    return MIN(message->time_ms - before_ms, LONGEST_PAUSE_MS) - waited_ms;
}

const struct archive_message *conversation_take(struct conversation *conversation, int64_t now_ms,
                                                int64_t *wait_ms) {
    const struct archive_exchange *socket = conversation->socket;
    for (*wait_ms = -1; conversation->next < socket->message_count; *wait_ms = -1) {
        const struct archive_message *message = &socket->messages[conversation->next];
        if (!message->is_sent)
            *wait_ms = wait_for_received(conversation, now_ms);
        else if (conversation->is_done[conversation->next])
            *wait_ms = 0;
        else if (conversation->next < conversation->last_heard)
            *wait_ms = conversation->heard_ms + OVERTAKEN_MS - now_ms;
        else
            return NULL;
        if (*wait_ms > 0)
            return NULL;
        conversation->next++;
        conversation->since_ms = now_ms;
        if (!message->is_sent)
            return message;
    }
    return NULL;
}
