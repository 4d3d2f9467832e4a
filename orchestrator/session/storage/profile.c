#include "orchestrator/session/storage/profile.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/storage/storage_import.h"
#include "orchestrator/wire/handover.h"
#include "orchestrator/wire/messages.h"
#include "profiles/profile_folder.h"
#include "profiles/site_data.h"

#define STORAGE_FLUSH_MS 1300 /* Chromium writes localStorage a second after a change */

struct profile {
    struct session *session;
    struct server_channel *server;
    struct jar_file *jar_file;
    struct jar_reader *jar_reader;
    struct cookie_restore *cookies;
    struct storage_tab *tab;
    struct context_storage *contexts;
    struct serial *packing;
    struct timer *storage_flushed;
    struct cdp_ticket *checkpoint; /* the one under way, or NULL */
    bool is_checkpoint_with_server;
    void (*on_restored)(void *user, const struct error *failure);
    void *user;
};

static const struct error ended = {ERR_CONFLICT,
                                   "the session has ended, which saves the profile too"};

static int browser_folder(const struct profile *profile) {
    return sandbox_handle(profile->session->sandbox, HANDLE_PROFILE);
}

static bool unpack_sites(void *user, struct error *err) {
    struct profile *profile = user;
    const struct vault_key *key = &profile->session->plan.settings.profile.site_key;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_STORED_SITE, O_RDONLY, err);
    return fd >= 0 && site_data_unpack(fd, key, browser_folder(profile), err);
}

static void on_unpacked(void *user, const struct error *failure) {
    struct profile *profile = user;
    profile->on_restored(profile->user, failure);
}

void profile_restore_files(struct profile *profile,
                           void (*on_done)(void *user, const struct error *failure), void *user) {
    profile->on_restored = on_done;
    profile->user = user;
    serial_run(profile->packing, unpack_sites, on_unpacked, profile);
}

static bool mark_unsaved(struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_UNSAVED, O_WRONLY | O_CREAT, err);
    return fd >= 0;
}

bool profile_restore_state(struct profile *profile, struct error *err) {
    struct session *session = profile->session;
    if (!cookie_restore_begin(profile->cookies, err))
        return false;
    if (session->config.profile.has_write_key && !mark_unsaved(err))
        return false;
    storage_import_begin(session, profile->tab, profile->contexts,
                         jar_file_origins(profile->jar_file));
    return true;
}

static bool encrypt_sites(void *user, int fd, struct error *err) {
    struct profile *profile = user;
    const struct vault_key *key = &profile->session->config.profile.write_key;
    if (!site_data_pack(browser_folder(profile), fd, key, err))
        return false;
    return lseek(fd, 0, SEEK_END) > 0 || vault_write_empty(fd, key, PROFILE_FOLDER_SITE, err);
}

static bool pack_sites(void *profile, struct error *err) {
    return file_replace_unsynced(SESSION_FOLDER_FD, HANDOVER_NEW_SITE, encrypt_sites, profile, err);
}

/* Takes `save`, which has the entry's fields. */
static void log_save(struct profile *profile, json_t *save) {
    struct action action = {"system", NULL, "relay", "profile.save"};
    if (text_equals(json_text_at(save, "reason"), "checkpoint")) {
        action.actor = "agent";
        action.key = session_key(profile->session);
    }
    journal_write(profile->session->journal, &action, save);
}

static void on_saved_message(void *user, json_t *message) {
    log_save(user, json_incref(json_object_get(message, "save")));
}

/* Takes `result`. */
static void end_checkpoint(struct profile *profile, json_t *result, const struct error *failure) {
    struct cdp_ticket *ticket = profile->checkpoint;
    profile->checkpoint = NULL;
    profile->is_checkpoint_with_server = false;
    if (ticket)
        cdp_ticket_reply(ticket, result, failure);
    else
        json_decref(result);
}

static void fail_checkpoint(struct profile *profile, const struct error *why) {
    log_save(profile, json_pack("{ss ss so}", "context", profile->session->config.profile.context,
                                "reason", "checkpoint", "failed", json_clean(why->message)));
    end_checkpoint(profile, NULL, why);
}

static void on_checkpointed_message(void *user, json_t *message) {
    struct profile *profile = user;
    json_t *version = json_object_get(message, "version");
    if (!profile->is_checkpoint_with_server)
        return;
    struct error err;
    error_set(&err, ERR_SYSTEM, "%s", json_text_or(message, "message", ""));
    end_checkpoint(profile, json_pack("{sO*}", "version", version), version ? NULL : &err);
}

static void on_checkpoint_packed(void *user, const struct error *failure) {
    struct profile *profile = user;
    struct error err;
    if (failure || !jar_file_forget_origins(profile->jar_file, &err)) {
        fail_checkpoint(profile, failure ? failure : &err);
        return;
    }
    profile->is_checkpoint_with_server = true;
    server_channel_send(profile->server, MESSAGE_CHECKPOINT, NULL);
}

static void on_checkpoint_cookies_read(void *user, const struct error *failure) {
    struct profile *profile = user;
    if (failure)
        fail_checkpoint(profile, failure);
    else if (profile->session->state != SESSION_RUNNING)
        fail_checkpoint(profile, &(struct error){ERR_CONFLICT, "the session is ending"});
    else
        serial_run(profile->packing, pack_sites, on_checkpoint_packed, profile);
}

static void on_storage_flushed(void *user) {
    struct profile *profile = user;
    jar_reader_read(profile->jar_reader, NULL, on_checkpoint_cookies_read, profile);
}

static bool may_checkpoint(const struct profile *profile, struct error *err) {
    if (profile->session->state != SESSION_RUNNING)
        return error_set(err, ended.kind, "%s", ended.message);
    if (!session_writes_profile(profile->session))
        return error_set(err, ERR_DENIED,
                         "this session does not save its profile; that needs profile.persist in "
                         "the policy, and a session that does not ask for persist: false");
    /* One that is with the server may be waiting for a server that has been restarted. */
    if (profile->checkpoint && !profile->is_checkpoint_with_server)
        return error_set(err, ERR_CONFLICT, "a checkpoint is under way; wait for it");
    return true;
}

struct checkpoint_request {
    struct profile *profile;
    struct cdp_ticket *ticket;
};

static void on_contexts_saved(void *user) {
    AUTO_FREE struct checkpoint_request *request = user;
    struct profile *profile = request->profile;
    struct error err;
    if (!may_checkpoint(profile, &err)) {
        cdp_ticket_reply(request->ticket, NULL, &err);
        return;
    }
    end_checkpoint(profile, NULL,
                   &(struct error){ERR_CONFLICT, "a later checkpoint took its place"});
    profile->checkpoint = request->ticket;
    timer_start(profile->storage_flushed, STORAGE_FLUSH_MS);
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct profile *profile = user;
    if (!command_is(command, "Vitrine.checkpoint"))
        return false;
    struct checkpoint_request *request = memory_new(sizeof *request);
    *request = (struct checkpoint_request){profile, ticket};
    context_storage_save(profile->contexts, on_contexts_saved, request);
    return true;
}

static void on_last_packed(void *user, const struct error *failure) {
    struct profile *profile = user;
    struct error err;
    if (failure || !jar_file_forget_origins(profile->jar_file, &err)) {
        AUTO_FREE char *loss = memory_format("the profile was not saved whole: %s",
                                             failure ? failure->message : err.message);
        session_add_end_message(profile->session, loss);
    } else {
        unlinkat(SESSION_FOLDER_FD, HANDOVER_UNSAVED, 0);
    }
    session_step(profile->session, SESSION_ENDING);
}

void profile_save(struct profile *profile) {
    timer_stop(profile->storage_flushed);
    end_checkpoint(profile, NULL, &ended);
    if (!session_writes_profile(profile->session))
        return;
    session_await(profile->session, SESSION_ENDING);
    serial_run(profile->packing, pack_sites, on_last_packed, profile);
}

struct profile *profile_new(struct session *session, struct server_channel *server,
                            struct jar_file *jar_file, struct jar_reader *jar_reader,
                            struct cookie_restore *cookies, struct storage_tab *tab,
                            struct context_storage *contexts) {
    struct profile *profile = memory_new(sizeof *profile);
    *profile =
        (struct profile){session, server, jar_file, jar_reader, cookies, tab, .contexts = contexts};
    profile->packing = serial_new(session->loop);
    profile->storage_flushed = timer_new(session->loop, on_storage_flushed, profile);
    server_channel_on_message(server, MESSAGE_SAVED, on_saved_message, profile);
    server_channel_on_message(server, MESSAGE_CHECKPOINTED, on_checkpointed_message, profile);
    return profile;
}

static void destroy(void *user) {
    struct profile *profile = user;
    serial_free(profile->packing);
    timer_free(profile->storage_flushed);
    free(profile);
}

const struct part profile_part = {.free = destroy};
const struct command_handler profile_save_commands = {.answer = answer};
