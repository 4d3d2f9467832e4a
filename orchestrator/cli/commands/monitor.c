/* `vitrine identity learn`, `test`, `pause` and `resume`, and `vitrine session review`. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/commands/identities.h"
#include "orchestrator/cli/output.h"

static json_t *ask_advice(const struct invocation *call, const char *identity, const char *verb,
                          const json_t *policy, struct error *err) {
    json_auto_t *query = json_pack("{so* so*}", "since", json_clean(flag_text(call, "since")),
                                   "until", json_clean(flag_text(call, "until")));
    AUTO_FREE char *path =
        client_add_query(client_path("/v1/identities/%s/%s", identity, verb), query);
    AUTO_FREE char *body = policy ? json_compact(policy) : NULL;
    return client_send("POST", path, span_of(body), err);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Only the policy goes to standard output, so that it can be saved and applied. */
static bool learn(struct invocation *call, struct error *err) {
    json_auto_t *learned = ask_advice(call, call->args[0], "learn", NULL, err);
    if (!learned)
        return false;
    long long sessions = json_int_or(learned, "sessions", 0);
    long long left_out = json_int_or(learned, "sessionsLeftOut", 0);
    output_line(stderr, "Learned from %lld session%s. Read the policy before you apply it.",
                sessions, plural(sessions));
    if (left_out)
        output_line(stderr, "Left out %lld flagged session%s that nobody has marked as fine.",
                    left_out, plural(left_out));
    json_put(call->flags, "json", json_true());
    return output_json(call, json_at(learned, "policy"));
}

static void print_refusals(const json_t *session) {
    long long unlisted = json_int_or(session, "count", 0);
    size_t index;
    json_t *refusal;
    output_line(stdout, "%s  %s", json_text_or(session, "id", ""),
                json_text_or(session, "createdAt", ""));
    json_array_foreach (json_at(session, "refusals"), index, refusal) {
        long long count = json_int_or(refusal, "count", 1);
        AUTO_FREE char *times = memory_format(", %lld times", count);
        output_line(stdout, "  %s  (%s%s)", json_text_or(refusal, "what", ""),
                    json_text_or(refusal, "rule", ""), count > 1 ? times : "");
        unlisted -= count;
    }
    if (unlisted)
        output_line(stdout, "  and %lld more", unlisted);
}

static void print_trial(const json_t *trial) {
    const json_t *results = json_at(trial, "results");
    long long sessions = json_int_or(trial, "sessions", 0);
    long long refusals = json_int_or(trial, "refusals", 0);
    long long refused = json_int_or(trial, "sessionsRefused", 0);
    long long approvals = json_int_or(trial, "approvals", 0);
    for (size_t i = 0; i < json_array_size(results); i++)
        print_refusals(json_array_get(results, i));
    if (refused > (long long)json_array_size(results))
        printf("Only the newest %zu sessions are listed.\n", json_array_size(results));
    if (refusals)
        printf("The policy would have made %lld refusal%s, in %lld of %lld session%s.\n", refusals,
               plural(refusals), refused, sessions, plural(sessions));
    else
        printf("The policy would have refused nothing in %lld session%s.\n", sessions,
               plural(sessions));
    if (approvals)
        printf("%lld request%s would have waited for approval.\n", approvals, plural(approvals));
}

static bool test(struct invocation *call, struct error *err) {
    json_auto_t *policy = identities_cli_read_policy(call->args[0], err);
    if (!policy)
        return false;
    json_object_set_new(policy, "name", json_clean(flag_text(call, "identity")));
    json_auto_t *trial = ask_advice(call, json_text_at(policy, "name"), "test", policy, err);
    if (trial && !output_json(call, trial))
        print_trial(trial);
    if (json_int_or(trial, "refusals", 0))
        call->status = EXIT_FAILED;
    return trial != NULL;
}

static bool pause_identity(struct invocation *call, struct error *err) {
    json_auto_t *body = json_pack("{so*}", "reason", json_clean(flag_text(call, "reason")));
    json_t *answer = client_call("POST", body, err, "/v1/identities/%s/pause", call->args[0]);
    return output_done(call, answer,
                       "Paused the identity %s. Its sessions are ending, and it gets no new ones.",
                       call->args[0]);
}

static bool resume_identity(struct invocation *call, struct error *err) {
    json_t *answer = client_call("POST", NULL, err, "/v1/identities/%s/resume", call->args[0]);
    return output_done(call, answer, "Resumed the identity %s.", call->args[0]);
}

static bool review(struct invocation *call, struct error *err) {
    json_auto_t *body = json_pack("{so so*}", "verdict", json_clean(call->args[1]), "note",
                                  json_clean(flag_text(call, "note")));
    json_t *answer = client_call("POST", body, err, "/v1/sessions/%s/review", call->args[0]);
    bool is_fine = text_equals(json_text_at(answer, "review.verdict"), "fine");
    return output_done(call, answer, "Marked the session %s as %s.", call->args[0],
                       is_fine ? "fine" : "an incident");
}

// clang-format off
#define PERIOD_FLAGS \
    {"since", "TIME", .help = "only sessions made at or after this date or time (UTC)"}, \
    {"until", "TIME", .help = "only those made up to this time, or the end of this date"}
// clang-format on

static const struct flag learn_flags[] = {PERIOD_FLAGS, FLAG_JSON, {0}};
static const struct flag test_flags[] = {
    PERIOD_FLAGS,
    {"identity", "NAME", .help = "whose sessions; by default the one that the policy names"},
    FLAG_JSON,
    {0},
};
static const struct flag pause_flags[] = {
    {"reason", "TEXT", .help = "why, for the audit log"}, FLAG_JSON, {0}};
static const struct flag review_flags[] = {
    {"note", "TEXT", .help = "what you found, for the audit log"}, FLAG_JSON, {0}};

const struct command monitor_commands[] = {
    {"identity learn", "NAME", "Print the tightest policy that allows what its sessions did", 1, 1,
     learn_flags, .run = learn},
    {"identity test", "FILE", "List the past requests that a policy would have refused", 1, 1,
     test_flags, .run = test},
    {"identity pause", "NAME", "End an identity's sessions, and refuse new ones", 1, 1, pause_flags,
     .run = pause_identity},
    {"identity resume", "NAME", "Let a paused identity have sessions again", 1, 1, json_flags,
     .run = resume_identity},
    {"session review", "ID fine|incident", "Mark a flagged session as fine or as an incident", 2, 2,
     review_flags, .run = review},
    {0},
};
