/* The service as sessions and the API use it. The tests play the host, by writing its files. */
#include "orchestrator/server/profiles/checkout.h"
#include "orchestrator/server/profiles/context_service.h"
#include "orchestrator/server/profiles/profile_admin.h"
#include "orchestrator/server/profiles/profile_request.h"
#include "orchestrator/server/profiles/session_profile.h"
#include "orchestrator/wire/handover.h"
#include "tests/orchestrator/store/backend.h"
#include "tests/support/unit.h"

#define SERIES "0123456789abcdef0123456789abcdef:"
#define OLD_TOKEN SERIES "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define NEW_TOKEN SERIES "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"

static struct identities *identities;
static struct profiles *profiles;
static struct principal *admin;
static int releases;

static void await(struct outcome *outcome) {
    cr_assert(backend_await(outcome), "%s", outcome->failure.message);
    json_decref(take_json(&outcome->result));
}

static void apply_shop(void) {
    struct outcome applied = {0};
    identities_apply(identities, admin, "shop", SPAN("{\"name\": \"shop\"}"), outcome_result,
                     &applied);
    await(&applied);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void open_service(void) {
    static const struct profiles_events events = {count_release};
    struct storage *storage = backend_open();
    identities =
        identities_new(backend_loop(), storage->config, storage->audit, backend_data(), NULL);
    profiles = profiles_new(backend_loop(), storage->profiles, identities, storage->audit,
                            backend_data()->live_fd);
    profiles_subscribe(profiles, &events, &releases);
    admin = principal_new("admin", "admin", NULL, "", NULL);
    apply_shop();
}

TestSuite(profile_service_contract, .init = open_service, .fini = backend_remove, .timeout = 120);

struct guest {
    const char *id, *context;
    bool writes;
    struct profile_request *request;
    struct checkout checkout;
    struct session_profile *profile;
    struct error refusal;
    int64_t checkpoint;
    bool is_finished;
    const char *loss;
    json_t *record; /* the description, once it has finished */
};

static void on_saved(void *user, json_t *save) {
    (void)user;
    cr_assert(json_at(save, "version") || json_at(save, "failed"));
}

static void on_checkpointed(void *user, int64_t version, const char *failure) {
    ((struct guest *)user)->checkpoint = failure ? -1 : version;
}

static void on_finished(void *user, const char *loss) {
    struct guest *guest = user;
    guest->is_finished = true;
    guest->loss = loss;
    guest->record = session_profile_describe(guest->profile);
    session_profile_free(guest->profile);
}

static struct session_profile_owner owner_of(struct guest *guest) {
    static const struct session_profile_events events = {on_saved, on_checkpointed, on_finished};
    return (struct session_profile_owner){guest->id, "shop", "robot", &events, guest};
}

static void begin(struct guest *guest) {
    struct error err;
    struct session_profile_owner owner = owner_of(guest);
    cr_assert(checkout_open(profiles, "shop", guest->context, CHECKOUT_LATEST, guest->writes,
                            &guest->checkout, &err),
              "%s", err.message);
    drop_fd(&guest->checkout.jar_fd);
    close(file_make_folder(backend_data()->live_fd, guest->id, &err));
    guest->profile = session_profile_new(profiles, &owner, guest->context, guest->writes,
                                         guest->checkout.version);
}

static void attempt(void *user, const struct error *failure) {
    struct guest *guest = user;
    if (failure) {
        guest->refusal = *failure;
    } else if (profile_request_waits(guest->request, "shop", guest->context, guest->writes)) {
        return;
    } else if (profile_request_check_free(guest->request, &guest->refusal)) {
        if (!profile_request_is_ready(guest->request)) {
            profile_request_acquire(guest->request);
            return;
        }
        begin(guest);
    }
    profile_request_free(guest->request);
    guest->request = NULL;
}

static void ask(struct guest *guest) {
    guest->context = guest->context ?: "default";
    guest->request = profile_request_new(profiles, attempt, guest);
    attempt(guest, NULL);
}

static bool start(struct guest *guest) {
    ask(guest);
    BACKEND_UNTIL(!guest->request);
    return guest->profile != NULL;
}

static void expect_record(struct guest *guest, const char *expected) {
    BACKEND_UNTIL(guest->is_finished);
    json_auto_t *wanted = unit_json(expected), *record = take_json(&guest->record);
    AUTO_FREE char *text = json_compact(record);
    cr_assert(json_equal(record, wanted), "%s", text);
}

static void finish(struct guest *guest) {
    session_profile_finish(guest->profile, true);
    BACKEND_UNTIL(guest->is_finished);
    json_decref(take_json(&guest->record));
}

static json_t *cookie(const char *value) {
    return json_pack("{ss ss ss ss sI sb}", "name", "login", "value", value, "domain", "shop.test",
                     "path", "/", "expires", (json_int_t)4102444800, "httpOnly", true);
}

static int create_file(const struct guest *guest, const char *name) {
    struct error err;
    AUTO_FREE char *path = memory_format("%s/%s", guest->id, name);
    unlinkat(backend_data()->live_fd, path, 0);
    return file_open(backend_data()->live_fd, path, O_RDWR | O_CREAT, &err);
}

static void host_saves(const struct guest *guest, const char *value) {
    struct error err;
    json_auto_t *jar = json_pack("{s[o] s[]}", "cookies", cookie(value), "origins");
    AUTO_FD int fd = create_file(guest, HANDOVER_NEW_JAR);
    cr_assert(vault_write_json(fd, &guest->checkout.write_key, PROFILE_FOLDER_JAR, jar, &err));
}

static void site_replaces(const struct guest *guest, const char *before, const char *after) {
    json_auto_t *message =
        json_pack("{s[{so so}]}", "cookies", "before", cookie(before), "after", cookie(after));
    session_profile_rotated(guest->profile, message);
}

static void begin_import(const char *context, const char *value, struct outcome *outcome) {
    static char file[512];
    json_auto_t *cookies = json_pack("[o]", cookie(value));
    AUTO_FREE char *text = json_compact(cookies);
    TEXT_SET(file, text);
    profile_admin_import(profiles, admin, (struct profile_name){"shop", context}, span_of(file),
                         outcome_result, outcome);
}

static void import(const char *context, const char *value) {
    struct outcome imported = {0};
    begin_import(context, value, &imported);
    await(&imported);
}

/* `value` is "" for a profile without cookies. */
static void expect_stored(const char *context, const char *value) {
    struct outcome exported = {0};
    profile_admin_export(profiles, admin, (struct profile_name){"shop", context},
                         COOKIES_PLAYWRIGHT, outcome_result, &exported);
    cr_assert(backend_await(&exported), "%s", exported.failure.message);
    json_auto_t *state = exported.result;
    cr_assert_str_eq(json_text_or(json_array_get(json_at(state, "cookies"), 0), "value", ""),
                     value);
}

static void expect_refusal(struct outcome *outcome, enum error_kind kind, const char *part) {
    cr_assert_not(backend_await(outcome));
    cr_assert_eq(outcome->failure.kind, kind, "%s", outcome->failure.message);
    assert_contains(outcome->failure.message, part);
}

Test(profile_service_contract, one_session_writes_while_others_may_only_read) {
    struct guest first = {.id = "one-1", .writes = true}, second = {.id = "one-2", .writes = true};
    struct guest reader = {.id = "one-3"};
    struct guest elsewhere = {.id = "one-4", .context = "other", .writes = true};
    struct outcome imported = {0};
    cr_assert(start(&first) && start(&reader) && start(&elsewhere));
    cr_assert_not(start(&second));
    cr_assert_eq(second.refusal.kind, ERR_CONFLICT);
    assert_contains(second.refusal.message, "the session one-1 (key robot)");
    begin_import("default", "x", &imported);
    expect_refusal(&imported, ERR_CONFLICT, "the session one-1 (key robot)");
    finish(&first);
    cr_assert(start(&second));
    finish(&second);
    finish(&reader);
    finish(&elsewhere);
}

Test(profile_service_contract, the_next_sessions_wait_for_a_closing_writer_and_get_its_save) {
    struct guest first = {.id = "one-1", .writes = true}, next = {.id = "one-2", .writes = true};
    struct guest reader = {.id = "one-3"};
    struct outcome imported = {0};
    cr_assert(start(&first));
    session_profile_mark_closing(first.profile);
    ask(&next);
    ask(&reader);
    cr_assert(profile_admin_is_being_saved(profiles, (struct profile_name){"shop", "default"}));
    begin_import("default", "x", &imported);
    expect_refusal(&imported, ERR_CONFLICT, "try again in a moment");
    cr_assert(next.request && reader.request && !releases);

    host_saves(&first, "alice");
    session_profile_finish(first.profile, true);
    expect_record(&first, "{'id': 'default', 'persist': true, 'savedVersion': 1}");
    BACKEND_UNTIL(!next.request && !reader.request);
    cr_assert(next.checkout.version == 1 && reader.checkout.version == 1);
    cr_assert_eq(releases, 1);
    finish(&next);
    finish(&reader);
}

Test(profile_service_contract, the_last_save_follows_a_checkpoint_that_is_under_way) {
    struct guest writer = {.id = "one-1", .writes = true};
    cr_assert(start(&writer));
    host_saves(&writer, "alice");
    session_profile_checkpoint(writer.profile);
    session_profile_finish(writer.profile, true);
    expect_record(&writer, "{'id': 'default', 'persist': true, 'savedVersion': 2}");
    cr_assert_eq(writer.checkpoint, 1);
}

Test(profile_service_contract, a_reader_saves_nothing_whatever_its_host_sends) {
    struct guest reader = {.id = "one-1"};
    cr_assert(start(&reader));
    host_saves(&reader, "mallory");
    session_profile_checkpoint(reader.profile);
    session_profile_finish(reader.profile, true);
    expect_record(&reader, "{'id': 'default', 'persist': false}");
    cr_assert_eq(reader.checkpoint, 0);
    expect_stored("default", "");
}

Test(profile_service_contract, a_host_that_went_before_its_last_save_is_reported) {
    struct guest writer = {.id = "one-1", .writes = true};
    cr_assert(start(&writer));
    close(create_file(&writer, HANDOVER_UNSAVED));
    finish(&writer);
    assert_contains(writer.loss, "not saved whole");
}

Test(profile_service_contract, a_session_that_is_taken_up_finds_its_save_and_makes_no_second) {
    struct guest writer = {.id = "one-1", .writes = true}, again = {.id = "one-1"};
    cr_assert(start(&writer));
    json_auto_t *stored = session_profile_describe(writer.profile);
    host_saves(&writer, "alice");
    finish(&writer);
    host_saves(&writer, "alice"); /* as if the server was killed before it removed the file */
    struct session_profile_owner owner = owner_of(&again);
    again.profile = session_profile_take_up(profiles, &owner, stored);
    session_profile_finish(again.profile, true);
    expect_record(&again, "{'id': 'default', 'persist': true, 'savedVersion': 1}");
}

Test(profile_service_contract, the_next_token_of_a_reader_is_kept_and_another_login_is_offered) {
    struct guest renewer = {.id = "one-1"}, other = {.id = "one-2"};
    import("default", OLD_TOKEN);
    cr_assert(start(&renewer));
    site_replaces(&renewer, OLD_TOKEN, NEW_TOKEN);
    session_profile_finish(renewer.profile, true);
    expect_record(&renewer,
                  "{'id': 'default', 'persist': false, 'version': 1, 'renewedVersion': 2}");
    cr_assert(start(&other));
    site_replaces(&other, NEW_TOKEN, "bob");
    session_profile_finish(other.profile, true);
    expect_record(&other, "{'id': 'default', 'persist': false, 'version': 2,"
                          " 'offeredIn': 'default.offered'}");
    expect_stored("default", NEW_TOKEN);
    expect_stored("default.offered", "bob");
}

Test(profile_service_contract, a_token_waits_for_the_end_of_a_writer_that_would_undo_it) {
    struct guest reader = {.id = "one-1"}, writer = {.id = "one-2", .writes = true};
    import("default", OLD_TOKEN);
    cr_assert(start(&reader) && start(&writer));
    site_replaces(&reader, OLD_TOKEN, NEW_TOKEN);
    finish(&reader);
    expect_stored("default", OLD_TOKEN);
    host_saves(&writer, OLD_TOKEN);
    finish(&writer);
    expect_stored("default", NEW_TOKEN);
}

Test(profile_service_contract, a_deletion_is_refused_by_a_running_writer_and_waits_for_its_close) {
    struct guest writer = {.id = "one-1", .writes = true};
    json_auto_t *only_shop = unit_json("['shop']");
    struct principal *owner = principal_new("admin", "admin", only_shop, "", NULL);
    struct outcome refused = {0}, deleted = {0};
    import("default", "alice");
    cr_assert(start(&writer));
    context_service_delete(profiles, owner, "default", outcome_result, &refused);
    expect_refusal(&refused, ERR_CONFLICT, "the session one-1 is writing this context");

    session_profile_mark_closing(writer.profile);
    context_service_delete(profiles, owner, "default", outcome_result, &deleted);
    expect_stored("default", "alice");
    host_saves(&writer, "bob");
    finish(&writer);
    BACKEND_UNTIL(deleted.calls);
    json_decref(deleted.result);
    cr_assert_not(deleted.failed, "%s", deleted.failure.message);
    expect_stored("default", "");
    principal_unref(owner);
}

Test(profile_service_contract, nothing_under_way_brings_back_the_profile_of_a_deleted_identity) {
    struct guest writer = {.id = "one-1", .writes = true}, next = {.id = "one-2", .writes = true};
    struct outcome deleted = {0};
    import("default", "alice");
    cr_assert(start(&writer));
    identities_delete(identities, admin, "shop", outcome_result, &deleted);
    await(&deleted);
    apply_shop();
    cr_assert(start(&next), "%s", next.refusal.message);
    cr_assert_eq(next.checkout.version, 0);
    host_saves(&writer, "alice");
    finish(&writer);
    finish(&next);
    expect_stored("default", "");
}

Test(profile_service_contract, an_import_needs_an_admin_whose_key_is_valid_when_its_turn_comes) {
    struct outcome by_operator = {0}, revoked = {0}, outside = {0};
    admin->role = ROLE_OPERATOR;
    begin_import("default", "alice", &by_operator);
    expect_refusal(&by_operator, ERR_DENIED, "may not do this");
    admin->role = ROLE_ADMIN;
    begin_import("default", "alice", &revoked);
    admin->role = 0;
    cr_assert_not(backend_await(&revoked));
    admin->role = ROLE_ADMIN;
    expect_stored("default", "");
    begin_import("../default", "alice", &outside);
    expect_refusal(&outside, ERR_INVALID, "context");
}
