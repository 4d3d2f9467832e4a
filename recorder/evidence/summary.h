/* What a session's log adds up to, gathered line by line, for session.json and the report. No I/O.
 */
#pragma once
#include "recorder/evidence/findings.h"
#include "recorder/log/habits.h"

#define SUMMARY_MAX_SITES 5000
#define SUMMARY_MAX_ROWS 5000

struct summary {
    json_t *start; /* the session.start entry */
    json_t *sites; /* by host and port: {host, port, connections, refusals, rule, failures} */
    json_t *hosts; /* the names of those with connections */
    json_t *files;
    json_t *flags;  /* each as flag_brief gives it */
    json_t *habits; /* as keys */
    int habit_counts[HABIT_KINDS];
    json_t *notes;  /* of the archive, by seq; the caller may set it, and summary_clear drops it */
    json_t *rows;   /* the entries that a person would want to read */
    json_t *typing; /* the last of those if it is typing, not counting requests */
    struct findings findings;
    int64_t rows_left_out, connections_left_out, files_not_kept, refusals, supplied, gaps,
        divergences, requests, downloads;
};

void summary_init(struct summary *summary);
void summary_add(struct summary *summary, struct span line);
void summary_clear(struct summary *summary);
