/* `vitrine cookies`, `profile` and `secret`. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/cookies/cookie_file.h"
#include "identity/secrets/client_certificate.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"
#include "profiles/profile_folder.h"

static char *route(const struct invocation *call, const char *rest, const char *format) {
    json_auto_t *query =
        json_pack("{sO* ss*}", "context", json_at(call->flags, "context"), "format", format);
    AUTO_FREE char *identity = client_path("/v1/identities/%s", call->args[0]);
    return client_add_query(memory_format("%s/%s", identity, rest), query);
}

static json_t *get_offered(const struct invocation *call, const char *rest, const char *format,
                           struct error *err) {
    struct invocation offered = *call;
    json_auto_t *flags =
        json_pack("{ss}", "context",
                  profile_folder_offer_context(flag_text(call, "context") ?: "default").text);
    offered.flags = flags;
    AUTO_FREE char *path = route(&offered, rest, format);
    return client_send("GET", path, (struct span){0}, err);
}

static void print_skipped(const char *file, const json_t *skipped) {
    size_t index;
    json_t *item;
    json_array_foreach (skipped, index, item) {
        char line[32] = "";
        if (json_at(item, "line"))
            snprintf(line, sizeof line, ", line %lld", (long long)json_int_or(item, "line", 0));
        output_line(stderr, "%s%s: skipped %s: %s", file, line,
                    json_text_or(item, "name", "a cookie"), json_text_or(item, "reason", ""));
    }
}

static bool import(struct invocation *call, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = COOKIE_FILE_LIMIT};
    AUTO_FREE char *path = route(call, "cookies", NULL);
    if (!file_read_path(call->args[1], &text, err))
        return false;
    json_auto_t *result = client_send("POST", path, bytes_span(&text), err);
    if (!result)
        return error_prefix(err, "%s", call->args[1]);
    if (output_json(call, result))
        return true;
    print_skipped(call->args[1], json_object_get(result, "skipped"));
    printf("Imported %lld cookies", (long long)json_int_or(result, "imported", 0));
    if (json_int_or(result, "origins", 0))
        printf(" and the site data of %lld origins", (long long)json_int_or(result, "origins", 0));
    printf(", as version %lld of the profile.\n", (long long)json_int_or(result, "version", 0));
    return true;
}

static bool print_piece(void *user, struct span piece, struct error *err) {
    (void)user;
    return file_write_all(STDOUT_FILENO, piece, err);
}

static bool export(struct invocation *call, struct error *err) {
    struct span format = span_of(flag_text(call, "format"));
    bool netscape = span_equals_nocase(format, "netscape");
    if (format.data && !netscape && !span_equals_nocase(format, "playwright"))
        return error_set(err, ERR_INVALID, "--format takes playwright or netscape") ||
               command_misused(call);
    AUTO_FREE char *path = route(call, "cookies", netscape ? "netscape" : "playwright");
    if (netscape)
        return client_stream(&(struct client_request){"GET", path, .sink = print_piece}, err);
    json_auto_t *state = client_send("GET", path, (struct span){0}, err);
    json_put(call->flags, "json", json_true());
    return state && output_json(call, state);
}

static bool list_cookies(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"DOMAIN", "domain"},
                                            {"PATH", "path"},
                                            {"NAME", "name"},
                                            {"EXPIRES", "expires"},
                                            {"HTTPONLY", "httpOnly"},
                                            {"SECURE", "secure"},
                                            {"PARTITION", "partitionKey.topLevelSite"},
                                            {0}};
    AUTO_FREE char *path = route(call, "cookies", NULL);
    json_auto_t *cookies = client_send("GET", path, (struct span){0}, err);
    if (!cookies || output_json(call, cookies))
        return cookies != NULL;
    for (size_t i = 0; i < json_array_size(cookies); i++) {
        int64_t expires = json_int_or(json_array_get(cookies, i), "expires", -1);
        json_put(
            json_array_get(cookies, i), "expires",
            json_sprintf("%.10s", expires < 0 ? "session" : clock_format(expires * 1000).text));
    }
    output_table(cookies, columns, "No cookies. Add some: vitrine cookies import IDENTITY FILE");
    return true;
}

static bool list_versions(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"VERSION", "version"}, {"CREATED", "createdAt"},
                                            {"REASON", "reason"},   {"SESSION", "session"},
                                            {"COOKIES", "cookies"}, {"SITE DATA", "siteData"},
                                            {"BYTES", "bytes"},     {0}};
    AUTO_FREE char *path = route(call, "profile", NULL);
    json_auto_t *versions = client_send("GET", path, (struct span){0}, err);
    if (!versions || output_json(call, versions))
        return versions != NULL;
    output_table(versions, columns,
                 "Nothing is stored. Import cookies, or set profile.persist in the policy.");
    json_auto_t *offers = get_offered(call, "profile", NULL, err);
    const json_t *offer = json_array_get(offers, 0);
    if (offer && strcmp(json_text_or(offer, "createdAt", ""),
                        json_text_or(json_array_get(versions, 0), "createdAt", "")) > 0)
        output_line(stderr,
                    "A site has since replaced a stored login in the read-only session %s. If "
                    "sessions are logged out, check that one, and use `vitrine profile adopt`.",
                    json_text_or(offer, "session", ""));
    return offers != NULL;
}

static bool adopt(struct invocation *call, struct error *err) {
    json_auto_t *state = get_offered(call, "cookies", "playwright", err);
    if (!json_array_size(json_at(state, "cookies")))
        return state && error_set(err, ERR_NOT_FOUND,
                                  "no read-only session has left cookies for this profile; log in "
                                  "again, or use `vitrine profile rollback`");
    AUTO_FREE char *path = route(call, "cookies", NULL), *body = json_compact(state);
    json_auto_t *result = client_send("POST", path, span_of(body), err);
    if (result && !output_json(call, result))
        printf("Adopted %lld cookies, as version %lld of the profile.\n",
               (long long)json_int_or(result, "imported", 0),
               (long long)json_int_or(result, "version", 0));
    return result != NULL;
}

static bool roll_back(struct invocation *call, struct error *err) {
    int64_t version = 0;
    if (!text_to_number(span_of(call->args[1]), 1, INT32_MAX, &version))
        return error_set(err, ERR_INVALID, "VERSION is a number from `vitrine profile list`") ||
               command_misused(call);
    AUTO_FREE char *path = route(call, "profile/rollback", NULL);
    AUTO_FREE char *body = memory_format("{\"version\": %lld}", (long long)version);
    json_auto_t *made = client_send("POST", path, span_of(body), err);
    if (made && !output_json(call, made))
        printf("Version %lld is current again, as version %lld.\n", (long long)version,
               (long long)json_int_or(made, "version", 0));
    return made != NULL;
}

/* One line end is dropped, since `echo` and editors add it. */
static bool set_secret(struct invocation *call, struct error *err) {
    AUTO_BYTES struct bytes raw = {.limit = 2 * CLIENT_CERTIFICATE_LIMIT + 8},
                            text = {.limit = 2 * raw.limit};
    bool ok = isatty(STDIN_FILENO) ? bytes_add(&raw, span_of(getpass("Value (not shown): ")), err)
                                   : file_read_path("-", &raw, err);
    if (ok && span_starts(bytes_span(&raw), "\x30\x82"))
        return error_set(err, ERR_INVALID,
                         "this is a binary certificate file; convert a .p12 or .pfx with: openssl "
                         "pkcs12 -in FILE -nodes");
    if (!ok || !text_decode_file(bytes_span(&raw), &text, err))
        return false;
    struct span value = bytes_span(&text);
    value.len -= text_ends(value.data, "\r\n") ? 2 : text_ends(value.data, "\n");
    json_auto_t *body = json_pack("{ss%}", "value", value.data, value.len);
    if (!body || memchr(value.data, '\0', value.len))
        return error_set(err, ERR_INVALID, "the value must be text in UTF-8");
    json_auto_t *answer =
        client_call("PUT", body, err, "/v1/identities/%s/secrets/%s", call->args[0], call->args[1]);
    if (!answer || output_json(call, answer))
        return answer != NULL;
    output_line(stdout, "Stored the secret %s.%s", call->args[1],
                json_bool_or(answer, "used", true)
                    ? ""
                    : " The policy does not mention it yet: add it under \"secrets\".");
    return true;
}

static bool list_secrets(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"NAME", "name"}, {"IN THE POLICY", "used"}, {0}};
    json_t *secrets = client_call("GET", NULL, err, "/v1/identities/%s/secrets", call->args[0]);
    return output_rows(call, secrets, columns,
                       "No secrets. Add one: vitrine secret set IDENTITY NAME");
}

static bool delete_secret(struct invocation *call, struct error *err) {
    json_t *answer = client_call("DELETE", NULL, err, "/v1/identities/%s/secrets/%s", call->args[0],
                                 call->args[1]);
    return output_done(call, answer, "Deleted the secret %s.", call->args[1]);
}

#define FLAG_CONTEXT \
    { "context", "ID", .help = "which of the identity's profiles; default by default" }

static const struct flag context_flags[] = {FLAG_CONTEXT, FLAG_JSON, {0}};
static const struct flag export_flags[] = {
    {"format", "FORMAT", .help = "playwright (the default) or netscape"},
    FLAG_CONTEXT,
    FLAG_JSON,
    {0}};

const struct command profile_commands[] = {
    {"cookies import", "IDENTITY FILE", "Add cookies from cookies.txt, JSON or a Playwright state",
     2, 2, context_flags, .run = import},
    {"cookies export", "IDENTITY", "Print the stored cookies, with their values", 1, 1,
     export_flags, .run = export},
    {"cookies list", "IDENTITY", "List the stored cookies, without their values", 1, 1,
     context_flags, .run = list_cookies},
    {"profile list", "IDENTITY", "List the kept versions of a profile", 1, 1, context_flags,
     .run = list_versions},
    {"profile rollback", "IDENTITY VERSION", "Make an earlier version the current one", 2, 2,
     context_flags, .run = roll_back},
    {"profile adopt", "IDENTITY", "Store the login that a site gave a read-only session", 1, 1,
     context_flags, .run = adopt},
    {"secret set", "IDENTITY NAME", "Store a secret, read from standard input", 2, 2, json_flags,
     .run = set_secret},
    {"secret list", "IDENTITY", "List the names of an identity's secrets", 1, 1, json_flags,
     .run = list_secrets},
    {"secret delete", "IDENTITY NAME", "Delete a secret", 2, 2, json_flags, .run = delete_secret},
    {0},
};
