#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/data/settings.h"

#include <sys/mman.h>

#define REQUEST_FD 3

static struct settings *load_settings(struct invocation *call, struct error *err) {
    json_auto_t *flags =
        json_pack("{sO* sO* sO*}", "listen", json_at(call->flags, "listen"), "data",
                  json_at(call->flags, "data"), "allow", json_at(call->flags, "allow"));
    if (flag_is_set(call, "tls-certificate"))
        json_put(flags, "tls.certificate", json_incref(json_at(call->flags, "tls-certificate")));
    if (flag_is_set(call, "tls-key"))
        json_put(flags, "tls.key", json_incref(json_at(call->flags, "tls-key")));
    if (!flag_put_number(call, "pool", flags, "pool", err) ||
        !flag_put_number(call, "max-sessions", flags, "maxSessions", err))
        return NULL;
    AUTO_SETTINGS struct settings *flags_alone = settings_load(NULL, flags, err);
    if (!flags_alone && !flag_is_set(call, "config"))
        command_misused(call);
    return settings_load(flag_text(call, "config"), flags, err);
}

/* Becomes the server, so that the process id and the command line stay as they were started. */
static bool serve(struct invocation *call, struct error *err) {
    struct path program;
    AUTO_SETTINGS struct settings *settings = load_settings(call, err);
    if (!settings || !process_find_helper("vitrine-server", &program, err))
        return false;
    /* Settings that came through a pipe have no such path. */
    AUTO_FREE char *config =
        flag_is_set(call, "config") ? realpath(flag_text(call, "config"), NULL) : NULL;
    json_auto_t *request =
        json_pack("{sO ss* sb}", "settings", settings->document, "configPath", config, "showUrl",
                  flag_is_set(call, "show-url") || isatty(STDOUT_FILENO));
    AUTO_FREE char *text = json_compact(request);
    int fd = memfd_create("settings", 0);
    if (fd >= 0 && file_write_all(fd, span_of(text), err) && lseek(fd, 0, SEEK_SET) == 0 &&
        dup2(fd, REQUEST_FD) == REQUEST_FD)
        execv(program.text, call->argv);
    return error_set(err, ERR_SYSTEM, "cannot start %.300s: %m", program.text);
}

static const struct flag serve_flags[] = {
    {"listen", "ADDRESS:PORT", .help = "where to listen; " SETTINGS_DEFAULT_LISTEN " by default"},
    {"tls-certificate", "FILE",
     .help = "serve HTTPS with this PEM chain; reloaded when it changes"},
    {"tls-key", "FILE", .help = "the PEM file with that certificate's private key"},
    {"data", "DIR", .help = "the data folder; $XDG_DATA_HOME/vitrine by default"},
    {"config", "FILE", .help = "settings as JSON; flags go over them"},
    {"pool", "N", .help = "browsers to keep ready; 2 by default"},
    {"max-sessions", "N", .help = "sessions at once; 32 by default"},
    {"allow", "HOST", "add an entry to the default identity's egress.allow", .repeats = true},
    {"show-url", .help = "print a working connect URL even when the output is no terminal"},
    {0},
};

const struct command serve_commands[] = {
    {"serve", "", "Run the server", .flags = serve_flags, .run = serve},
    {0},
};
