/* Plays the server's side of one recorded WebSocket. A received message is due once the page has
 * sent what came before it, and the recorded pause has passed. Reads from the archive. */
#pragma once
#include "recorder/rerun/answers.h"

struct conversation {
    struct answers *answers;
    const struct archive_exchange *socket;
    bool *is_done;     /* for each message */
    size_t next;       /* the first that is not done */
    size_t last_heard; /* the furthest that the page has sent, plus one */
    int64_t since_ms;  /* when `next` last moved */
    int64_t heard_ms;
};

/* Keeps both pointers. Times are of any steady clock. */
void conversation_init(struct conversation *conversation, struct answers *answers,
                       const struct archive_exchange *socket, int64_t now_ms);
void conversation_clear(struct conversation *conversation);

/* The page has sent a message. Returns how like a recorded one it is. */
enum likeness conversation_hear(struct conversation *conversation, struct span message,
                                int64_t now_ms);
/* The message to give the page now. If there is none, this sets *wait_ms to the time after which to
 * ask again, or to -1 if that depends on the page. */
const struct archive_message *conversation_take(struct conversation *conversation, int64_t now_ms,
                                                int64_t *wait_ms);
