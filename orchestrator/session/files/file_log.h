/* Logs each download and upload, and keeps the list of them that the API shows. */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/files/kept_file.h"

struct file_log;
extern const struct part file_log_part;

struct file_log *file_log_new(struct journal *journal, struct refusals *refusals);

/* Logs that the file is on its way, so that the seal can account for it if the host dies. A call of
 * file_log_finish with the same `action` has to follow. `url` is as logged, and may be NULL. */
void file_log_start(struct file_log *log, const struct kept_file *file, const struct action *action,
                    json_t *url);
/* Logs and lists the file. With a `failure`, its copy is removed. Returns its entry in the list, or
 * NULL if it could not be logged or listed. */
json_t *file_log_finish(struct file_log *log, const struct kept_file *file,
                        const struct action *action, json_t *url, const struct error *failure);
json_t *file_log_list(const struct file_log *log); /* borrowed */
