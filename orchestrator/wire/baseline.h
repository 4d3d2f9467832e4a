/* What is usual for an identity. The server works it out from the identity's history, and a host
 * holds its session against it. It travels as JSON:
 *
 *   sessions     how many it is drawn from
 *   habits       as keys, every habit that they had (recorder/log/habits.h)
 *   settled      the names of the kinds of habit in which a new one is rare enough to flag
 *   usual, most  the median and the greatest of each measure
 *
 * No I/O. */
#pragma once
#include "recorder/log/habits.h"

#define BASELINE_FEWEST_SESSIONS 20
#define BASELINE_FEWEST_FOR_PATHS 50
#define BASELINE_MOST_SESSIONS 500 /* the newest */

enum measure { MEASURE_REQUESTS, MEASURE_SENT, MEASURE_RECEIVED, MEASURE_DOWNLOADS, MEASURES };

/* `usages` has each session's `usage`. `habits` has {habit, sessions, example} for each habit: how
 * many sessions had it, and the number of one of them. With too few sessions it is {sessions}. */
json_t *baseline_make(const json_t *usages, const json_t *habits);

/* Each of these two accepts a NULL baseline, and returns a sentence for the caller to free, or NULL
 * if there is nothing to say. */
char *baseline_judge_habit(const json_t *baseline, const char *habit);
char *baseline_judge_measure(const json_t *baseline, enum measure measure, int64_t value);
