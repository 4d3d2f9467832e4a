/* Ends an action log that its host left open, by appending only, since people may be following it.
 * The entries go in this order: files that began and have no verdict, saves of the profile that the
 * host did not hear of, and session.end. If that is cut short, running it again adds the rest. */
#pragma once
#include "recorder/log/action_log.h"

/* Beside the bag until the seal: {actor, key, time, ms, fields} of session.end. A host leaves it in
 * place of the entry when others may have to come first. */
#define LOG_ENDING_FILE "ending.json"

struct log_ending {
    json_t *unfinished; /* by id: the entries download.start and upload.start */
    json_t *saves;      /* as keys: those that the log has */
};

bool log_ending_leave(int dir_fd, const struct action *action, int64_t ms, json_t *fields,
                      struct error *err);

void log_ending_init(struct log_ending *ending);
void log_ending_clear(struct log_ending *ending);
void log_ending_note(struct log_ending *ending, struct span line); /* each line of the log */

/* Cuts `fd` after `chain`, whose last line is `last`, and appends. `request` is seal_prepare's. */
bool log_ending_write(const struct log_ending *ending, int dir_fd, int fd,
                      const struct action_chain *chain, struct span last, const json_t *request,
                      int64_t video_ms, struct error *err);
