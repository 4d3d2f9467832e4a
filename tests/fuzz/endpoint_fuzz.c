/* The head of a ws:// connection at the gate. It is taken for the session's own endpoint only if
 * its first line has the token. The origin that is judged is all of one Origin header. A caller who
 * is not a driven extension is logged and refused; the session is stood in for by one without any.
 */
#include "orchestrator/session/clients.h"
#include "orchestrator/session/endpoint.h"
#include "orchestrator/session/extensions.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

#define TOKEN "t0ken"

struct trial {
    struct session session;
    struct span head;
    int logged;
};

const char *extensions_driven_at(const struct session *session, struct span url) {
    struct span before = ((const struct trial *)session)->head;
    if (!url.len)
        return NULL;
    assert(url.data > before.data && url.data + url.len <= before.data + before.len);
    const char *newline = memrchr(before.data, '\n', (size_t)(url.data - before.data));
    assert(newline && !fuzz_holds(url, "\n"));
    struct span name = {newline + 1, (size_t)(url.data - newline - 1)};
    assert(span_equals_nocase(span_trim(name), "origin:"));
    return NULL;
}

bool session_log(struct session *session, const struct action *action, json_t *fields) {
    ((struct trial *)session)->logged += json_text_at(fields, "refused") != NULL;
    json_decref(fields);
    return true;
}

json_t *session_text(const struct session *session, struct span text, size_t limit) {
    return json_clean_span(text, limit);
}

const char *session_key(const struct session *session) {
    abort();
}

void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting) {
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span head = fuzz_input(data, size);
    json_auto_t *plan = json_pack("{ss}", "connectToken", TOKEN);
    struct trial trial = {.session.plan = plan, .head = head};
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    AUTO_FD int gate = pair[0], browser = pair[1];
    bool taken = endpoint_take(&trial.session, head, gate);
    char answer[64] = "";
    recv(browser, answer, sizeof answer - 1, MSG_DONTWAIT);
    assert(trial.logged == taken && text_starts(answer, "HTTP/1.1 403 ") == taken);
    assert(!taken || fuzz_holds(span_cut(&head, '\n'), "/" TOKEN));
    assert(taken || !span_starts(fuzz_input(data, size), "GET /v1/connect/" TOKEN "?"));
    return 0;
}
