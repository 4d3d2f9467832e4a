#include "recorder/evidence/bag.h"
#include "recorder/evidence/bundle.h"
#include "recorder/evidence/seal.h"
#include "recorder/evidence/signature.h"
#include "recorder/evidence/summary.h"
#include "recorder/evidence/verify.h"
#include "recorder/log/action_log.h"
#include "recorder/log/log_ending.h"
#include "tests/support/unit.h"

/* The folder of a session whose host died in the middle of a line. */
static int crashed_session(const struct scratch *scratch) {
    struct error err;
    AUTO_FD int files = file_make_folder(scratch->fd, "s1/" BAG_FILES, &err);
    int folder = file_make_folder(scratch->fd, "s1", &err);
    AUTO_FD int fd = file_open(folder, BAG_ACTIONS, O_RDWR | O_CREAT, &err);
    struct action_chain empty;
    struct action_log log;
    action_chain_init(&empty);
    action_log_init(&log, fd, &empty);
    cr_assert(action_log_append(&log, &(struct action){"system", "ci", "relay", "session.start"},
                                1000, 0, NULL, &err));
    cr_assert(action_log_append(
        &log, &(struct action){"page", NULL, "browser", "download"}, 1700, 700,
        unit_json("{'id': 'd1', 'verdict': 'allow', 'path': 'data/files/d1.txt'}"), &err));
    cr_assert_eq(pwrite(fd, "{\"seq\":3,", 9, log.size), 9);
    cr_assert(file_write(files, "d1.txt", SPAN("kept"), &err) &&
              file_write(files, "d2.txt", SPAN("ha"), &err));
    cr_assert_eq(symlinkat("/etc/passwd", folder, BAG_DATA "/link"), 0);
    return folder;
}

static json_t *seal(int folder, struct error *err) {
    json_auto_t *request = unit_json("{'session': {'id': 's1'}, 'policy': {'name': 'a'},"
                                     " 'ending': {'status': 'ERROR', 'reason': 'hostCrashed'}}");
    return seal_prepare(folder, request, err);
}

Test(seal, a_crashed_session_becomes_a_bundle_that_verifies_and_sealing_twice_changes_nothing) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    AUTO_FD int folder = crashed_session(&scratch);
    struct error err;
    json_auto_t *first = seal(folder, &err), *second = seal(folder, &err);
    cr_assert(first && json_equal(first, second), "%s", err.message);
    cr_assert_str_eq(json_text_at(first, "endedAt"), "1970-01-01T00:00:01.700Z");
    cr_assert_eq(json_int_or(first, "log.entries", 0), 3);
    struct minisign_secret key;
    minisign_from_seed((unsigned char[crypto_sign_SEEDBYTES]){1}, &key);
    json_auto_t *order = unit_json("{'ids': ['s1']}");
    AUTO_FD int zip = file_open(scratch.fd, "s1.zip", O_WRONLY | O_CREAT, &err);
    cr_assert(signature_write(folder, "s1", &key, &(struct digest){""}, &err) &&
              bundle_write(scratch.fd, order, zip, &err));
    AUTO_FREE char *path = memory_format("%s/s1.zip", scratch.path);
    json_auto_t *report = verify_bundle(path, &key.public, 1, &err);
    cr_assert(json_bool_or(report, "ok", false), "%s", json_compact(report));
    cr_assert_eq(faccessat(folder, BAG_FILES "/d1.txt", F_OK, 0), 0);
    cr_assert_lt(faccessat(folder, BAG_FILES "/d2.txt", F_OK, 0), 0, "it is not in the log");
    cr_assert_lt(faccessat(folder, BAG_DATA "/link", F_OK, 0), 0);
}

Test(seal, the_end_follows_unjudged_files_and_the_saves_that_the_log_lacks) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    AUTO_FD int folder = crashed_session(&scratch);
    struct error err;
    AUTO_FD int fd = file_open(folder, BAG_ACTIONS, O_RDWR, &err);
    __attribute__((cleanup(action_chain_clear))) struct action_chain chain;
    struct action_log log;
    action_chain_init(&chain);
    cr_assert(action_chain_read(&chain, fd, &err));
    action_log_init(&log, fd, &chain);
    cr_assert(action_log_append(&log, &(struct action){"agent", "ci", "relay", "upload.start"},
                                1800, 800, unit_json("{'id': 'u1', 'name': 'a.pdf'}"), &err));
    cr_assert(action_log_append(&log, &(struct action){"agent", "ci", "relay", "profile.save"},
                                1900, 900, unit_json("{'reason': 'checkpoint', 'version': 1}"),
                                &err));
    cr_assert(file_write(folder, LOG_ENDING_FILE, SPAN("{\"actor\":\"sys"), &err));
    json_auto_t *request = unit_json(
        "{'session': {'id': 's1'}, 'policy': {}, 'ending': {'reason': 'hostCrashed'}, 'saves':"
        " [{'reason': 'checkpoint', 'version': 1}, {'reason': 'sessionEnd', 'version': 2}]}");
    json_auto_t *session = seal_prepare(folder, request, &err);
    cr_assert(session, "%s", err.message);
    cr_assert_eq(json_int_or(session, "log.entries", 0), 7, "an upload, one save and the end");
    cr_assert_str_eq(json_text_at(session, "endReason"), "hostCrashed");
    const json_t *file = json_array_get(json_at(session, "files"), 1);
    cr_assert_str_eq(json_text_at(file, "kind"), "upload");
    cr_assert_str_eq(json_text_at(file, "name"), "a.pdf");
    cr_assert_str_eq(json_text_at(file, "verdict"), "failed");
}

Test(seal, a_log_that_was_edited_is_not_sealed) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    AUTO_FD int folder = crashed_session(&scratch);
    struct error err;
    AUTO_FD int log = file_open(folder, BAG_ACTIONS, O_WRONLY, &err);
    cr_assert_eq(pwrite(log, "2", 1, 17), 1);
    cr_assert_null(seal(folder, &err));
    assert_contains(err.message, "chain breaks at line 2");
}

Test(seal, a_flood_of_refused_files_does_not_swell_the_list) {
    struct summary summary;
    summary_init(&summary);
    for (int i = 0; i < BAG_MAX_FILES_NOT_KEPT + 5; i++)
        summary_add(&summary, SPAN("{\"seq\":1,\"type\":\"download\",\"verdict\":\"deny\"}"));
    summary_add(&summary, SPAN("{\"seq\":1,\"type\":\"download\",\"path\":\"data/files/d.bin\"}"));
    cr_assert_eq(json_array_size(summary.files), BAG_MAX_FILES_NOT_KEPT + 1);
    cr_assert_eq(summary.refusals, BAG_MAX_FILES_NOT_KEPT + 5);
    summary_clear(&summary);
}
