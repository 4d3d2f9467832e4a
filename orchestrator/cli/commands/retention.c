/* `vitrine hold`, `unhold`, `erase`, `audit` and `signing`. */
#include "base/memory.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/commands/evidence.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/settings.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/log/narrate.h"

static json_t *act(struct invocation *call, const char *verb, const char *hold, struct error *err) {
    json_auto_t *body = json_pack("{so so*}", "reason", json_clean(flag_text(call, "reason")),
                                  "hold", json_clean(hold));
    return client_call("POST", body, err, "/v1/sessions/%s/%s", call->args[0], verb);
}

static void print_holds(const json_t *holds) {
    static const struct column columns[] = {
        {"HOLD", "id"}, {"HOLDER", "key"}, {"SINCE", "time"}, {"REASON", "reason"}, {0}};
    output_table(holds, columns, "No holds.");
}

static bool list_holds(struct invocation *call, struct error *err) {
    json_auto_t *session = client_call("GET", NULL, err, "/v1/sessions/%s", call->args[0]);
    if (session && !output_json(call, json_at(session, "holds")))
        print_holds(json_at(session, "holds"));
    return session != NULL;
}

static bool report_holds(struct invocation *call, const json_t *answer, const char *while_held) {
    if (!answer || output_json(call, answer))
        return answer != NULL;
    bool held = json_array_size(json_at(answer, "holds"));
    output_line(stdout, "The session %s is %s.", call->args[0],
                held ? while_held : "no longer held");
    if (held)
        print_holds(json_at(answer, "holds"));
    return true;
}

static bool hold(struct invocation *call, struct error *err) {
    json_auto_t *answer = act(call, "hold", NULL, err);
    return report_holds(call, answer, "under a legal hold");
}

static bool unhold(struct invocation *call, struct error *err) {
    json_auto_t *answer = act(call, "unhold", flag_text(call, "hold"), err);
    return report_holds(call, answer, "free of that hold, and still held by the others");
}

static bool erase(struct invocation *call, struct error *err) {
    json_t *answer = act(call, "erase", NULL, err);
    return output_done(call, answer,
                       "The session %s is erased; the audit log has a signed record of that.",
                       call->args[0]);
}

static void print_entry(void *user, struct span line, const json_t *entry) {
    AUTO_FREE char *sentence = narrate_entry(entry);
    if (flag_is_set(user, "json"))
        printf("%.*s\n", (int)line.len, line.data);
    else
        output_line(stdout, "%5lld  %s  %-10s %s", (long long)json_int_or(entry, "seq", 0),
                    json_text_or(entry, "time", ""), json_text_or(entry, "key", "(server)"),
                    sentence);
}

static char *with_query(const struct invocation *call, const char *path) {
    json_auto_t *query = json_pack("{so* so* so*}", "node", json_clean(flag_text(call, "node")),
                                   "instance", json_clean(flag_text(call, "instance")), "head",
                                   json_clean(flag_text(call, "head")));
    return client_add_query(memory_text(path), query);
}

/* Checks the files itself where it can read them, so that it need not trust the server. */
static json_t *check_folder(const struct invocation *call, struct error *err) {
    AUTO_FREE char *folder = settings_data_folder();
    struct trust trust = {0};
    bool is_own = !flag_is_set(call, "node") && !flag_is_set(call, "instance");
    bool is_here = folder && (getenv("VITRINE_DATA") || !getenv("VITRINE_URL"));
    if (is_own && is_here && access(folder, R_OK) == 0) {
        if (!evidence_cli_trust(call, &trust, err))
            return NULL;
        return audit_check(folder, &trust, flag_text(call, "head"), err);
    }
    if (flag_is_set(call, "key")) {
        error_set(err, ERR_INVALID,
                  "--key needs the data folder; run this on the server's machine, with "
                  "VITRINE_DATA and without --node");
        return NULL;
    }
    AUTO_FREE char *path = with_query(call, "/v1/audit/verify");
    return client_send("GET", path, (struct span){0}, err);
}

static void print_findings(const json_t *report) {
    const json_t *instances = json_at(report, "instances");
    printf("OK  %lld signed entries; ", (long long)json_int_or(report, "entries", 0));
    if (instances)
        printf("%lld sessions were sealed and not uploaded",
               (long long)json_int_or(report, "notUploaded", 0));
    else
        printf("%lld sessions are as sealed", (long long)json_int_or(report, "sessions", 0));
    printf(", and %lld were erased on record.\n", (long long)json_int_or(report, "erased", 0));
    if (json_int_or(report, "inBucket", 0))
        printf("    %lld more were uploaded to the bucket, and are not checked here.\n",
               (long long)json_int_or(report, "inBucket", 0));
    for (size_t i = 0; i < json_array_size(instances); i++)
        if (!json_equal(json_array_get(instances, i), json_at(report, "instance")))
            output_line(
                stdout,
                "    The node has had another data folder, with a log of its own: --instance %s",
                json_string_value(json_array_get(instances, i)));
    if (json_at(report, "headLost"))
        output_line(stdout,
                    "    WARNING: at %s the server found its head of the log gone. Entries before "
                    "entry %lld may have been cut off; only an earlier --head can tell.",
                    json_text_or(report, "headLost.time", "?"),
                    (long long)json_int_or(report, "headLost.entry", 0));
    printf("    Keep this head elsewhere, and pass it next time with --head: %s\n",
           json_text_or(report, "head", ""));
}

static bool audit(struct invocation *call, struct error *err) {
    if (!flag_is_set(call, "verify")) {
        AUTO_FREE char *path = with_query(call, "/v1/audit");
        return client_read_entries(path, false, print_entry, call, err);
    }
    json_auto_t *report = check_folder(call, err);
    if (report && !output_json(call, report) && json_bool_or(report, "ok", false))
        print_findings(report);
    return report &&
           evidence_cli_judge(call, json_at(report, "node") ? "the node's log" : "the data folder",
                              report, err);
}

static bool print_keys(const struct invocation *call, const char *method, struct error *err) {
    static const struct column columns[] = {{"ID", "id"}, {"CURRENT", "current"}, {0}};
    json_t *keys = client_call(method, NULL, err, "/v1/signing-keys");
    return output_rows(call, keys, columns, "No keys.");
}

static bool list_keys(struct invocation *call, struct error *err) {
    return print_keys(call, "GET", err);
}

static bool rotate(struct invocation *call, struct error *err) {
    return print_keys(call, "POST", err);
}

static const struct flag reason_flags[] = {
    {"reason", "TEXT", "why, for the audit log", .required = true}, FLAG_JSON, {0}};

static const struct flag unhold_flags[] = {
    {"reason", "TEXT", "why, for the audit log", .required = true},
    {"hold", "HOLD", .help = "which one; needed unless this key has just one on the session"},
    FLAG_JSON,
    {0},
};

static const struct flag audit_flags[] = {
    {"verify", .help = "check its chain and signatures, and every session on disk against it"},
    {"head", "HASH",
     .help = "with --verify: a head from an earlier check, which it must still hold"},
    {"key", "FILE", "with --verify: a public key to trust, in place of this machine's",
     .repeats = true},
    {"node", "NAME", .help = "in a fleet: that node's log, from the bucket"},
    {"instance", "ID", .help = "with --node: the log of an earlier data folder of that node"},
    FLAG_JSON,
    {0},
};

const struct command retention_commands[] = {
    {"hold", "ID", "Put a session under a legal hold, which stops any deletion", 1, 1, reason_flags,
     .run = hold},
    {"holds", "ID", "List a session's legal holds", 1, 1, json_flags, .run = list_holds},
    {"unhold", "ID", "Lift one legal hold", 1, 1, unhold_flags, .run = unhold},
    {"erase", "ID", "Delete a sealed session, leaving a signed record", 1, 1, reason_flags,
     .run = erase},
    {"audit", "", "Print or check the server's audit log", .flags = audit_flags, .run = audit},
    {"signing list", "", "List the current and the retired signing keys", .flags = json_flags,
     .run = list_keys},
    {"signing rotate", "", "Sign with a new key from now on", .flags = json_flags, .run = rotate},
    {0},
};
