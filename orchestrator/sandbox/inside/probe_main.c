/* vitrine-probe: runs in the browser's place, and answers these commands on the browser's pipe.
 *   Probe.plant             plants fixtures in the session's folders, and describes them
 *   Probe.reach {FIXTURES}  says which of them it reaches
 *   Probe.survey            see survey.h */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/sandbox/inside/fixtures.h"
#include "orchestrator/sandbox/inside/layout.h"
#include "orchestrator/sandbox/inside/survey.h"

static json_t *answer(const char *method, const json_t *params) {
    static const char *const folders[] = {SANDBOX_SHARED, SANDBOX_PROFILE, SANDBOX_DOWNLOADS,
                                          SANDBOX_TMP, NULL};
    struct error err;
    if (text_equals(method, "Probe.plant"))
        return fixtures_plant(folders, &err);
    return text_equals(method, "Probe.reach") ? fixtures_reach(params) : survey_take();
}

int main(void) {
    FILE *commands = fdopen(SANDBOX_FD_COMMANDS, "r");
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    while (commands && getdelim(&text, &size, '\0', commands) > 0) {
        json_auto_t *command = json_loads(text, 0, NULL);
        json_auto_t *reply =
            json_pack("{sO so}", "id", json_at(command, "id"), "result",
                      answer(json_text_at(command, "method"), json_at(command, "params")));
        AUTO_FREE char *written = reply ? json_compact(reply) : NULL;
        if (!written || dprintf(SANDBOX_FD_REPLIES, "%s%c", written, '\0') < 0)
            return 1;
    }
    return 0;
}
