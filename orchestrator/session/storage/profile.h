/* The session's profile as a whole. It restores the stored data, and saves it at a client's
 * Vitrine.checkpoint and at the end. The server makes a version of what is saved here
 * (orchestrator/wire/handover.h). */
#pragma once
#include "orchestrator/session/cookies/cookie_restore.h"
#include "orchestrator/session/storage/context_storage.h"

struct profile;
extern const struct part profile_part;
extern const struct command_handler profile_save_commands;

struct profile *profile_new(struct session *session, struct server_channel *server,
                            struct jar_file *jar_file, struct jar_reader *jar_reader,
                            struct cookie_restore *cookies, struct storage_tab *tab,
                            struct context_storage *contexts);

/* Fills the sandbox's profile folder, which has to happen before the browser starts. `on_done`
 * fires once, never from inside this call. */
void profile_restore_files(struct profile *profile,
                           void (*on_done)(void *user, const struct error *failure), void *user);
/* Puts the cookies and any imported data into the browser. The session's start waits for that. */
bool profile_restore_state(struct profile *profile, struct error *err);
/* Call it once the browser has gone, however it went. The session's end waits for the save. */
void profile_save(struct profile *profile);
