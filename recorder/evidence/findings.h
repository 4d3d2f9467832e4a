/* What an auditor asks of a session first, picked out of its log, with repeats grouped. No I/O. */
#pragma once
#include "base/json.h"

#define FINDINGS_MAX_GROUPS 5000 /* in each list; what fits no group then is only counted */

enum finding {
    FINDING_WRITE,        /* a request that is not a read, which its site answered with success */
    FINDING_FAILED_WRITE, /* one that failed, was not sent, or has no answer from its site */
    FINDING_SOCKET,
    FINDING_CODE, /* text that was typed in a terminal or an editor */
    FINDING_SCRIPT,
    FINDING_REFUSAL,
    FINDING_SECRET,
    FINDING_FILE,
    FINDING_HUMAN_ACT,
    FINDING_CUT, /* content of which the archive has only a part */
    FINDING_KINDS
};

/* `total` is `left_out` plus the counts of the groups. */
struct finding_list {
    /* In the order of their first entries: {entry: the first, count, rank, and words to show}. */
    json_t *groups;
    int64_t total, left_out;
};

struct findings {
    struct finding_list lists[FINDING_KINDS];
    json_t *refusals_by_kind; /* how many groups each has */
    json_t *unapproved;       /* by method and URL: how many such requests wait for a person */
    json_t *person;           /* the name of the key that has control */
    json_t *click;            /* the last act, if it was a click */
    json_t *form;             /* {url, button} of a form that was submitted just after one */
};

void findings_init(struct findings *findings);
void findings_add(struct findings *findings, json_t *entry); /* keeps `entry` */
/* The `limit` groups that say most, as a new array. Rare writes come before repeated ones, and one
 * refusal of each kind before a second of any. */
json_t *findings_foremost(const struct finding_list *list, size_t limit);
void findings_clear(struct findings *findings);
