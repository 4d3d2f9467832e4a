#include "orchestrator/session/authorship.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define AFTERMATH_MS 3000

struct authorship {
    int64_t running, active_steady_ms;
    char key[80];
    int64_t form_steady_ms; /* 0 if the last form was not sent by a client's script */
};

static bool runs_script(const char *method) {
    return text_has_word("Runtime.evaluate Runtime.callFunctionOn Runtime.runScript", method);
}

void authorship_note_command(struct authorship *authorship, const char *method, const char *key) {
    if (!runs_script(method))
        return;
    authorship->running++;
    TEXT_SET(authorship->key, key);
}

void authorship_note_reply(struct authorship *authorship, const char *method) {
    if (!runs_script(method))
        return;
    authorship->running -= authorship->running > 0;
    authorship->active_steady_ms = clock_steady_ms();
}

struct span authorship_first_url(struct span stack) {
    struct span url = {0};
    for (struct cdp_walk frames = cdp_walk_begin(cdp_find(stack, "callFrames"));
         cdp_walk_next(&frames);)
        url = cdp_find(frames.value, "url");
    return url;
}

const char *authorship_client_of(const struct authorship *authorship, struct span stack) {
    struct span url = authorship_first_url(stack);
    bool is_clients = span_equals(url, "\"\"") || span_starts(url, "\"pptr:");
    bool has_just_run = clock_steady_ms() - authorship->active_steady_ms < AFTERMATH_MS;
    return is_clients && authorship->key[0] && (authorship->running || has_just_run)
               ? authorship->key
               : NULL;
}

void authorship_note_form(struct authorship *authorship, struct span stack) {
    authorship->form_steady_ms = authorship_client_of(authorship, stack) ? clock_steady_ms() : 0;
}

const char *authorship_client_of_form(const struct authorship *authorship) {
    return authorship->form_steady_ms &&
                   clock_steady_ms() - authorship->form_steady_ms < AFTERMATH_MS
               ? authorship->key
               : NULL;
}

struct authorship *authorship_new(void) {
    return memory_new(sizeof(struct authorship));
}

void authorship_free(struct authorship *authorship) {
    free(authorship);
}
