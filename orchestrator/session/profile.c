#include "orchestrator/session/profile.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/wire/handover.h"
#include "profiles/profile_folder.h"
#include "profiles/site_data.h"

#define STORAGE_FLUSH_MS 1300 /* Chromium writes localStorage a second after a change */

struct profile {
    struct session *session;
    struct vault_key key;
    struct serial *packing;
    struct timer *flushed;
    struct cdp_ticket *ticket; /* of the checkpoint under way */
    bool with_server;
    void (*on_restored)(void *session, const struct error *failure);
};

static bool unpack(void *user, struct error *err) {
    struct profile *profile = user;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_STORED_SITE, O_RDONLY, err);
    return fd >= 0 &&
           site_data_unpack(fd, &profile->key,
                            sandbox_handle(profile->session->sandbox, HANDLE_PROFILE), err);
}

static void unpacked(void *user, const struct error *failure) {
    struct profile *profile = user;
    profile->on_restored(profile->session, failure);
}

void profile_restore(struct profile *profile,
                     void (*on_done)(void *session, const struct error *failure)) {
    vault_key_from_json(json_at(profile->session->plan, "profile.siteKey"), &profile->key);
    profile->on_restored = on_done;
    serial_run(profile->packing, unpack, unpacked, profile);
}

bool profile_is_written(const struct profile *profile) {
    return profile->session->start_steady_ms &&
           json_at(profile->session->terms, "profile.writeKey");
}

bool profile_may_be_saved(const struct profile *profile) {
    return profile_is_written(profile) || json_at(profile->session->terms, "profile.jarKey");
}

void profile_log_save(struct profile *profile, const json_t *save) {
    bool asked = text_equals(json_text_at(save, "reason"), "checkpoint");
    session_log(profile->session,
                &(struct action){asked ? "agent" : "system",
                                 asked ? session_key(profile->session) : NULL, "relay",
                                 "profile.save"},
                json_deep_copy(save));
}

static bool encrypt_sites(void *user, int fd, struct error *err) {
    struct profile *profile = user;
    struct vault_key key;
    vault_key_from_json(json_at(profile->session->terms, "profile.writeKey"), &key);
    return site_data_pack(sandbox_handle(profile->session->sandbox, HANDLE_PROFILE), fd, &key,
                          err) &&
           (lseek(fd, 0, SEEK_END) > 0 || vault_write_empty(fd, &key, PROFILE_FOLDER_SITE, err));
}

static bool pack(void *profile, struct error *err) {
    return file_replace_unsynced(SESSION_FOLDER_FD, HANDOVER_NEW_SITE, encrypt_sites, profile, err);
}

static void answer(struct profile *profile, json_t *result, const struct error *failure) {
    struct cdp_ticket *ticket = profile->ticket;
    profile->ticket = NULL;
    profile->with_server = false;
    if (ticket)
        cdp_ticket_reply(ticket, result, failure);
    else
        json_decref(result);
}

static void fail_checkpoint(struct profile *profile, const struct error *why) {
    json_auto_t *save =
        json_pack("{sO* ss so}", "context", json_at(profile->session->terms, "profile.context"),
                  "reason", "checkpoint", "failed", json_clean(why->message));
    profile_log_save(profile, save);
    answer(profile, NULL, why);
}

static void checkpoint_packed(void *user, const struct error *failure) {
    struct profile *profile = user;
    struct error err;
    if (failure || !jar_forget_origins(profile->session->jar, &err)) {
        fail_checkpoint(profile, failure ? failure : &err);
        return;
    }
    profile->with_server = true;
    control_send(profile->session->control, json_pack("{ss}", "type", "checkpoint"));
}

static void checkpoint_cookies_read(void *user, const struct error *failure) {
    struct profile *profile = user;
    if (!failure && profile->session->state == SESSION_RUNNING)
        serial_run(profile->packing, pack, checkpoint_packed, profile);
    else
        fail_checkpoint(profile,
                        failure ? failure : &(struct error){ERR_CONFLICT, "the session is ending"});
}

static void storage_flushed(void *user) {
    struct profile *profile = user;
    jar_read(profile->session->jar, checkpoint_cookies_read, profile);
}

void profile_checkpoint(struct profile *profile, struct cdp_ticket *ticket) {
    if (!profile_is_written(profile)) {
        cdp_ticket_reply(
            ticket, NULL,
            &(struct error){
                ERR_DENIED,
                "this session does not save its profile; that needs profile.persist in the "
                "policy, and a session that does not ask for persist: false"});
    } else if (profile->ticket && !profile->with_server) {
        cdp_ticket_reply(ticket, NULL,
                         &(struct error){ERR_CONFLICT, "a checkpoint is under way; wait for it"});
    } else {
        /* One that is still with the server may be waiting for a server that has been restarted. */
        answer(profile, NULL, &(struct error){ERR_CONFLICT, "a later checkpoint took its place"});
        profile->ticket = ticket;
        timer_start(profile->flushed, STORAGE_FLUSH_MS);
    }
}

void profile_checkpointed(struct profile *profile, const json_t *note) {
    json_t *version = json_object_get(note, "version");
    struct error err;
    error_set(&err, ERR_SYSTEM, "%s", json_text_or(note, "message", ""));
    if (profile->with_server)
        answer(profile, json_pack("{sO*}", "version", version), version ? NULL : &err);
}

static void saved(void *user, const struct error *failure) {
    struct session *session = ((struct profile *)user)->session;
    struct error err;
    const char *cause = json_text_at(session->ending, "message");
    if (failure || !jar_forget_origins(session->jar, &err))
        json_put(session->ending, "message",
                 json_sprintf("%s%sthe profile was not saved whole: %s", cause ? cause : "",
                              cause ? "; " : "", (failure ? failure : &err)->message));
    else
        unlinkat(SESSION_FOLDER_FD, HANDOVER_UNSAVED, 0);
    session_step(session, SESSION_ENDING);
}

void profile_save(struct profile *profile) {
    timer_stop(profile->flushed);
    answer(profile, NULL,
           &(struct error){ERR_CONFLICT, "the session has ended, which saves the profile too"});
    if (!profile_is_written(profile))
        return;
    session_await(profile->session, SESSION_ENDING);
    serial_run(profile->packing, pack, saved, profile);
}

struct profile *profile_new(struct session *session) {
    struct profile *profile = memory_new(sizeof *profile);
    profile->session = session;
    profile->packing = serial_new(session->loop);
    profile->flushed = timer_new(session->loop, storage_flushed, profile);
    return profile;
}

void profile_free(struct profile *profile) {
    serial_free(profile->packing);
    timer_free(profile->flushed);
    free(profile);
}
