/* Describes a request in terms that repeat from one session to the next. The seal lists a session's
 * habits, and the monitor compares a running session's with those of earlier ones. No I/O. */
#pragma once
#include "base/json.h"

enum habit_kind {
    HABIT_SITE,   /* "site example.com": it asked that site for something */
    HABIT_METHOD, /* "method POST example.com": it wrote to that site by that method */
    HABIT_PATH,   /* "path POST example.com/orders/{id}": and at such a path */
    HABIT_KINDS
};

#define HABIT_SIZE 512
#define HABITS_MAX 300 /* of each kind, in one session */
#define HABIT_ID "{id}"

extern const char *const habit_kind_names[HABIT_KINDS];

struct habits {
    char of[HABIT_KINDS][HABIT_SIZE]; /* "" for the kinds that the request lacks */
};

struct habits habits_of_site(const char *site); /* those of any read from it */
/* `url` is as the log has it. */
struct habits habits_of_request(const char *method, const char *url);
enum habit_kind habit_kind_of(const char *habit); /* HABIT_KINDS if it is none */

/* Appends `path` with HABIT_ID for each segment that looks like the id of one object, or that a
 * rule could not name as it is. */
bool habits_add_general_path(struct bytes *out, struct span path, struct error *err);
