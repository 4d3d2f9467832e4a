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
                     "browser.caCertificates needs certutil, which is not on PATH; install it: "
                     "sudo apt-get install libnss3-tools");
}

static bool is_binary(const char *path, struct path *real) {
    char magic[4];
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, "\177ELF", sizeof magic) == 0 && access(path, X_OK) == 0 &&
           realpath(path, real->text);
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

bool programs_find_chromium(const char *engine, const char *chosen, struct path *out,
                            struct error *err) {
    bool full = text_equals(engine, "full");
    const char *package = full ? "chromium" : "chromium-headless-shell";
    struct path found;
    TEXT_SET(found.text, chosen);
    if (chosen &&
        (strchr(chosen, '/') ? access(chosen, X_OK) < 0 : !process_find_on_path(chosen, &found)))
        return error_set(err, ERR_UNAVAILABLE,
                         "the setting chromium.%s names %s, which is no program; correct it, or "
                         "remove it to use %s from PATH",
                         engine, chosen, package);
    if (!chosen && !process_find_on_path(package, &found) &&
        !process_find_on_path(full ? "google-chrome" : "chrome-headless-shell", &found))
        return error_set(err, ERR_UNAVAILABLE,
                         "%s is not on PATH; install it (sudo apt-get install %s), or name it in "
                         "the setting chromium.%s",
                         package, package, engine);
    return unwrap(found.text, out) ||
           error_set(err, ERR_UNAVAILABLE,
                     "%.200s is a script, and the browser that it starts was not found; name the "
                     "browser's own program in the setting chromium.%s",
                     found.text, engine);
}

static void stamp_file(struct sha256_ctx *state, const char *path) {
    struct stat file = {0};
    stat(path, &file);
    int64_t facts[] = {(int64_t)file.st_ino, file.st_size, file.st_mtim.tv_sec,
                       file.st_mtim.tv_nsec};
    crypto_digest_add(state, (struct span){(const char *)facts, sizeof facts});
}

struct digest programs_stamp(const json_t *settings, const char *engine) {
    struct sha256_ctx state;
    struct path path;
    struct error err;
    sha256_init(&state);
    if (programs_find_chromium(engine, json_text_at(json_at(settings, "chromium"), engine), &path,
                               &err))
        stamp_file(&state, path.text);
    if (process_find_helper("vitrine-host", &path, &err))
        stamp_file(&state, path.text);
    return crypto_digest_finish(&state);
}

json_t *programs_plan_launch(const json_t *settings, const json_t *launch_settings,
                             struct error *err) {
    struct path bubblewrap, chromium, certutil;
    const char *engine = json_text_at(launch_settings, "engine");
    const char *chosen = json_text_at(json_object_get(settings, "chromium"), engine);
    bool trusts = json_array_size(json_object_get(launch_settings, "caCertificates")) > 0;
    if (!programs_find_bubblewrap(&bubblewrap, err) ||
        !programs_find_chromium(engine, chosen, &chromium, err) ||
        (trusts && !programs_find_certutil(&certutil, err)))
        return NULL;
    json_t *plan = json_deep_copy(launch_settings);
    json_put(plan, "bubblewrap", json_string(bubblewrap.text));
    json_put(plan, "chromium", json_string(chromium.text));
    json_put(plan, "certutil", trusts ? json_string(certutil.text) : json_null());
    json_object_set(plan, "uid", json_object_get(settings, "sandboxUid"));
    json_object_set(plan, "mergeMemory", json_object_get(settings, "mergeMemory"));
    return plan;
}
