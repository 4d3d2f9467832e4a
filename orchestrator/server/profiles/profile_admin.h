/* What staff may do with an identity's stored profiles: read and import cookies, list versions, and
 * roll back. Each call copies its texts. Thread: the event loop. */
#pragma once
#include "orchestrator/server/profiles/profiles.h"

enum cookie_format {
    COOKIES_LIST,       /* an array of cookies without their values */
    COOKIES_PLAYWRIGHT, /* a storage state */
    COOKIES_NETSCAPE,   /* a string with the text of a cookies.txt */
};

struct profile_name {
    const char *identity, *context;
};

void profile_admin_export(struct profiles *profiles, struct principal *asker,
                          struct profile_name name, enum cookie_format format, result_fn *on_result,
                          void *user);
/* Gives each version's version.json, newest first. */
void profile_admin_list(struct profiles *profiles, struct principal *asker,
                        struct profile_name name, result_fn *on_result, void *user);

/* Both make a version, and fail with ERR_CONFLICT while a session writes the profile. */
/* `file` must last until `on_result`, which gets {imported, origins, skipped, version}. */
void profile_admin_import(struct profiles *profiles, struct principal *asker,
                          struct profile_name name, struct span file, result_fn *on_result,
                          void *user);
void profile_admin_roll_back(struct profiles *profiles, struct principal *asker,
                             struct profile_name name, int64_t version, result_fn *on_result,
                             void *user);
/* Whether that session is closing, so that such a refusal is worth a retry. */
bool profile_admin_is_being_saved(const struct profiles *profiles, struct profile_name name);
