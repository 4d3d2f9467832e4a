#include "orchestrator/sandbox/programs.h"

#include "base/memory.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

bool programs_find_bubblewrap(struct path *out, struct error *err) {
    return process_find_on_path("bwrap", out) ||
           error_set(err, ERR_UNAVAILABLE,
                     "bwrap is not on PATH, and Vitrine never runs a browser without its sandbox; "
                     "install it: sudo apt-get install bubblewrap");
}

bool programs_find_certutil(struct path *out, struct error *err) {
    return process_find_on_path("certutil", out) ||
           error_set(err, ERR_UNAVAILABLE,
                     "the policy's certificates need certutil, which is not on PATH; install it: "
                     "sudo apt-get install libnss3-tools");
}

static bool is_binary(const char *path, struct path *real) {
    char magic[4];
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, magic, sizeof magic) != sizeof magic)
        return false;
    bool is_elf = memcmp(magic, "\177ELF", sizeof magic) == 0;
    return is_elf && access(path, X_OK) == 0 && realpath(path, real->text);
}

static bool unwrap(const char *found, struct path *out) {
    struct path script;
    if (is_binary(found, out))
        return true;
    if (!realpath(found, script.text))
        return false;
    char *name = strrchr(script.text, '/');
    *name++ = '\0';
    AUTO_FREE char *debian = memory_format("%s/../lib/chromium/%s", script.text, name);
    AUTO_FREE char *beside = memory_format("%s/chrome", script.text);
    return is_binary(debian, out) || is_binary(beside, out);
}

static bool find_chosen(const char *chosen, struct path *out) {
    if (!strchr(chosen, '/'))
        return process_find_on_path(chosen, out);
    TEXT_SET(out->text, chosen);
    return access(chosen, X_OK) == 0;
}

bool programs_find_chromium(const struct sandbox_settings *settings, enum browser_engine engine,
                            struct path *out, struct error *err) {
    bool full = engine == ENGINE_FULL;
    const char *name = browser_engine_names[engine];
    const char *chosen = full ? settings->chromium_full : settings->chromium_shell;
    const char *package = full ? "chromium" : "chromium-headless-shell";
    const char *googles_name = full ? "google-chrome" : "chrome-headless-shell";
    struct path found;
    if (chosen && !find_chosen(chosen, &found))
        return error_set(err, ERR_UNAVAILABLE,
                         "the setting chromium.%s names %s, which is no program; correct it, or "
                         "remove it to use %s from PATH",
                         name, chosen, package);
    if (!chosen && !process_find_on_path(package, &found) &&
        !process_find_on_path(googles_name, &found))
        return error_set(err, ERR_UNAVAILABLE,
                         "%s is not on PATH; install it (sudo apt-get install %s), or name it in "
                         "the setting chromium.%s",
                         package, package, name);
    if (!unwrap(found.text, out))
        return error_set(
            err, ERR_UNAVAILABLE,
            "%.200s is a script, and the browser that it starts was not found; name the "
            "browser's own program in the setting chromium.%s",
            found.text, name);
    return true;
}

static void stamp_file(struct sha256_ctx *state, const char *path) {
    struct stat file = {0};
    stat(path, &file);
    int64_t facts[] = {(int64_t)file.st_ino, file.st_size, file.st_mtim.tv_sec,
                       file.st_mtim.tv_nsec};
    crypto_digest_add(state, (struct span){(const char *)facts, sizeof facts});
}

struct digest programs_stamp(const struct sandbox_settings *settings, enum browser_engine engine) {
    struct sha256_ctx state;
    struct path path;
    struct error err;
    sha256_init(&state);
    if (programs_find_chromium(settings, engine, &path, &err))
        stamp_file(&state, path.text);
    if (process_find_helper("vitrine-host", &path, &err))
        stamp_file(&state, path.text);
    return crypto_digest_finish(&state);
}

bool programs_plan(const struct sandbox_settings *settings, const struct launch_settings *launch,
                   struct launch_plan *plan, struct error *err) {
    struct path bubblewrap, chromium, certutil = {""};
    if (!programs_find_bubblewrap(&bubblewrap, err) ||
        !programs_find_chromium(settings, launch->engine, &chromium, err))
        return false;
    if ((launch->ca_certificates || launch->client_certificates) &&
        !programs_find_certutil(&certutil, err))
        return false;
    struct launch_plan made = {.settings.isolation = launch->isolation,
                               .uid = settings->uid,
                               .merge_memory = settings->merge_memory,
                               .memory_events_fd = -1};
    if (tier_of(&made)->plan && !tier_of(&made)->plan(settings, &made, err))
        return false;
    *plan = made;
    launch_settings_copy(&plan->settings, launch);
    TEXT_SET(plan->bubblewrap, bubblewrap.text);
    TEXT_SET(plan->chromium, chromium.text);
    TEXT_SET(plan->certutil, certutil.text);
    return true;
}
