#include "orchestrator/server/api/rest/api_profiles.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_file.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/http/http_reply.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/sessions/profiles.h"

struct task {
    struct request *request;
    struct profile_folder store;
    json_t *policy, *note, *result;
    int64_t version;
    bool edits;
    struct claim *claim;        /* in a fleet */
    struct profile_place place; /* in a fleet, for one that needs no claim */
    json_t *(*run)(struct task *task, struct error *err); /* on a pool thread */
};

static bool work(void *user, struct error *err) {
    struct task *task = user;
    return (task->result = task->run(task, err)) != NULL;
}

static void finish(void *user, const struct error *failure) {
    struct task *task = user;
    struct request *request = task->request;
    leases_drop(task->claim);
    if (failure) {
        http_reply_error(request, failure);
    } else if (json_is_string(task->result)) {
        http_reply(request, 200, "Content-Type: text/plain; charset=utf-8\r\n",
                   json_span(task->result));
    } else {
        http_reply_json(request, 200, json_incref(task->result));
    }
    json_decref(task->policy);
    json_decref(task->note);
    json_decref(task->result);
    free(task);
}

static void done(void *user, const struct error *failure) {
    struct task *task = user;
    if (task->edits)
        profiles_edited(task->request->owner);
    if (failure || !task->edits || !task->claim) {
        finish(task, failure);
        return;
    }
    leases_send(task->claim, NULL, finish, task);
    task->claim = NULL;
}

static void begin(struct task *task) {
    struct server *server = task->request->owner;
    server->profile_edits += task->edits;
    serial_run(server->profile_work, work, done, task);
}

/* A session of this node may have begun meanwhile. */
static void claimed(void *user, const struct error *failure) {
    struct task *task = user;
    const struct live *holder =
        profiles_holder(task->request->owner, task->store.identity, task->store.context);
    struct error err;
    if (failure || (task->edits && holder && !profiles_held(holder, &err)))
        finish(task, failure ?: &err);
    else
        begin(task);
}

static json_t *read_cookies(struct task *task, struct error *err);
static json_t *list_versions(struct task *task, struct error *err);

static void dispatch(struct server *server, struct task *task) {
    if (!server->fleet) {
        begin(task);
    } else if (task->run == list_versions) {
        task->place = leases_place(server->fleet->leases, &task->store);
        leases_run(server->fleet->leases, work, done, task);
    } else {
        task->claim =
            leases_claim(server->fleet->leases, &task->store,
                         (struct profile_wish){task->edits, true, task->version}, claimed, task);
    }
}

/* `reason` is for a task that makes a version, which needs the lease to be free. */
static bool submit(struct server *server, struct task wanted, const char *reason,
                   struct error *err) {
    static const char *const formats[] = {"playwright", "netscape", "list", NULL};
    static const struct schema fields[] = {
        {.key = "context", .type = SCHEMA_TEXT, .check = schema_check_name},
        {.key = "format", .type = SCHEMA_TEXT, .choices = formats},
        {0},
    };
    struct request *request = wanted.request;
    const char *identity = request->params[0];
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, request->query,
                      err))
        return false;
    wanted.store =
        profiles_store(server, identity, json_text_or(request->query, "context", "default"));
    const struct live *holder =
        reason ? profiles_holder(server, identity, wanted.store.context) : NULL;
    if (holder && !holder->closing)
        return profiles_held(holder, err);
    if (holder) {
        error_set(err, ERR_CONFLICT, "the session %s is saving this profile; try again in a moment",
                  holder->host->id);
        http_reply_error_advising(request, err, true);
        return true;
    }
    wanted.policy = identities_policy(server, identity);
    if (!wanted.policy)
        return identities_not_found(identity, err);
    bool exports = wanted.run == read_cookies &&
                   !text_equals(json_text_or(request->query, "format", "list"), "list");
    if ((reason || exports) &&
        !audit_write(server, key_name(request->key), reason ? "profile.change" : "cookies.export",
                     json_pack("{ss ss ss*}", "identity", identity, "context", wanted.store.context,
                               "reason", reason),
                     err)) {
        json_decref(wanted.policy);
        return false;
    }
    wanted.edits = reason != NULL;
    wanted.note = json_pack("{ss* ss}", "reason", reason, "key", key_name(request->key));
    dispatch(server, memcpy(memory_new(sizeof wanted), &wanted, sizeof wanted));
    return true;
}

/* Origins are written in order, so the newer wins anyway. But a database that the browser will not
 * take has to go, or no import could mend the profile. */
static void add_origins(json_t *origins, const json_t *added) {
    json_auto_t *renewed = json_object();
    size_t index, inner;
    json_t *origin, *database;
    json_array_foreach (added, index, origin) {
        json_array_foreach (json_at(origin, "indexedDB"), inner, database) {
            AUTO_FREE char *key = memory_format("%s %s", json_text_at(origin, "origin"),
                                                json_text_at(database, "name"));
            json_object_set_new(renewed, key, json_true());
        }
    }
    json_array_foreach (origins, index, origin) {
        json_t *databases = json_at(origin, "indexedDB");
        for (inner = json_array_size(databases); inner-- > 0;) {
            AUTO_FREE char *key =
                memory_format("%s %s", json_text_at(origin, "origin"),
                              json_text_at(json_array_get(databases, inner), "name"));
            if (json_object_get(renewed, key))
                json_array_remove(databases, inner);
        }
    }
    json_array_extend(origins, (json_t *)added);
}

static json_t *import(struct task *task, struct error *err) {
    int64_t now = clock_wall_ms() / 1000;
    json_auto_t *file = cookie_file_read(bytes_span(&task->request->body), task->policy, now, err);
    json_auto_t *jar = file ? profile_folder_read_jar(&task->store, err) : NULL;
    if (!jar)
        return NULL;
    json_put(jar, "cookies", cookie_list_storable(json_at(jar, "cookies"), task->policy, now));
    cookie_list_merge(json_at(jar, "cookies"), json_at(file, "cookies"));
    add_origins(json_at(jar, "origins"), json_at(file, "origins"));
    if (json_array_size(json_at(jar, "cookies")) > COOKIE_JAR_LIMIT) {
        error_set(err, ERR_TOO_LARGE,
                  "the jar would hold more than %d cookies; narrow cookies.keep", COOKIE_JAR_LIMIT);
        return NULL;
    }
    json_auto_t *made = profile_folder_commit_jar(&task->store, jar, task->note, err);
    return made ? json_pack("{sI sI sO sO}", "imported",
                            (json_int_t)json_array_size(json_at(file, "cookies")), "origins",
                            (json_int_t)json_array_size(json_at(file, "origins")), "skipped",
                            json_at(file, "skipped"), "version", json_at(made, "version"))
                : NULL;
}

bool api_cookies_prepare(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    request->body.limit = COOKIE_FILE_LIMIT;
    return true;
}

bool api_cookies_import(struct server *server, struct request *request, struct error *err) {
    return submit(server, (struct task){.request = request, .run = import}, "import", err);
}

static json_t *read_cookies(struct task *task, struct error *err) {
    const char *format = json_text_or(task->request->query, "format", "list");
    json_auto_t *jar = profile_folder_read_jar(&task->store, err);
    json_auto_t *cookies =
        cookie_list_storable(json_at(jar, "cookies"), task->policy, clock_wall_ms() / 1000);
    if (!jar)
        return NULL;
    if (text_equals(format, "playwright"))
        return json_pack("{so sO}", "cookies", cookie_list_for_playwright(cookies), "origins",
                         json_at(jar, "origins"));
    if (text_equals(format, "netscape")) {
        AUTO_FREE char *text = cookie_list_for_netscape(cookies);
        return json_string(text);
    }
    for (size_t i = 0; i < json_array_size(cookies); i++)
        json_object_del(json_array_get(cookies, i), "value");
    return json_incref(cookies);
}

bool api_cookies_get(struct server *server, struct request *request, struct error *err) {
    return submit(server, (struct task){.request = request, .run = read_cookies}, NULL, err);
}

static json_t *list_versions(struct task *task, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    if (!task->store.is_cache)
        return profile_folder_list(&task->store, err);
    return head_read(&task->place, &head, err) ? head_notes(head.content) : NULL;
}

bool api_profile_list(struct server *server, struct request *request, struct error *err) {
    return submit(server, (struct task){.request = request, .run = list_versions}, NULL, err);
}

static json_t *roll_back(struct task *task, struct error *err) {
    json_put(task->note, "from", json_integer(task->version));
    return profile_folder_roll_back(&task->store, task->version, task->note, err);
}

bool api_profile_roll_back(struct server *server, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "version", .type = SCHEMA_INTEGER, .required = true, .min = 1, .max = INT32_MAX},
        {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    return body && submit(server,
                          (struct task){.request = request,
                                        .run = roll_back,
                                        .version = json_int_or(body, "version", 0)},
                          "rollback", err);
}
