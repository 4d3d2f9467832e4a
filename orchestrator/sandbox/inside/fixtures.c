#include "orchestrator/sandbox/inside/fixtures.h"

#include "base/memory.h"

#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in internet;
    };
    socklen_t size;
};

static struct address local_address(const char *name, bool is_abstract) {
    struct address address = {.local.sun_family = AF_UNIX, .size = sizeof address.local};
    snprintf(address.local.sun_path + is_abstract, sizeof address.local.sun_path - 1, "%s", name);
    return address;
}

static struct address loopback_address(int64_t port) {
    return (struct address){
        .internet = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}},
        .size = sizeof(struct sockaddr_in)};
}

/* The socket stays open. Fills in the port that it got. */
static bool listen_at(struct address *address) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = address->size;
    return fd >= 0 && bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
           getsockname(fd, &address->any, &size) == 0;
}

/* Everyone may use the fixtures, so that only a wall can keep a probe from them. */
json_t *fixtures_plant(const char *const *folders, struct error *err) {
    uint32_t random = 0;
    bool ok = getrandom(&random, sizeof random, 0) == sizeof random;
    AUTO_FREE char *mark = memory_format("wall-%08x", random); /* fits a process's name */
    json_auto_t *fixtures = json_pack("{ss si si s[]}", "mark", mark, "pid", getpid(), "key",
                                      (int)(random >> 1 | 1), "files");
    mode_t before = umask(0);
    json_t *files = json_at(fixtures, "files");
    for (; *folders; folders++) {
        AUTO_FREE char *path = memory_format("%s/vitrine-%s", *folders, mark);
        AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
        if (fd >= 0)
            json_array_append_new(files, json_string(path));
    }
    ok = ok && json_array_size(files);
    AUTO_FREE char *path =
        memory_format("%s.sock", json_string_value(json_array_get(files, 0)) ?: "");
    struct address named = local_address(path, false), abstract = local_address(mark, true);
    struct address tcp = loopback_address(0);
    json_put(fixtures, "socket", json_string(path));
    ok = ok && listen_at(&named) && listen_at(&abstract) && listen_at(&tcp);
    umask(before);
    json_put(fixtures, "port", json_integer(ntohs(tcp.internet.sin_port)));
    if (ok && prctl(PR_SET_NAME, mark) == 0 &&
        shmget((key_t)json_int_or(fixtures, "key", 0), 1, IPC_CREAT | IPC_EXCL | 0444) >= 0)
        return json_incref(fixtures);
    error_set(err, ERR_SYSTEM, "cannot make the fixtures: %m");
    json_object_del(fixtures, "key"); /* it may be another program's */
    fixtures_remove(fixtures);
    return NULL;
}

void fixtures_remove(const json_t *fixtures) {
    size_t index;
    json_t *file;
    json_array_foreach (json_at(fixtures, "files"), index, file)
        unlink(json_string_value(file));
    unlink(json_text_or(fixtures, "socket", ""));
    if (json_at(fixtures, "key"))
        shmctl(shmget((key_t)json_int_or(fixtures, "key", 0), 0, 0), IPC_RMID, NULL);
}

/* The root of any visible process is tried too, since that is the usual way round a mount. */
static bool reaches_file(const json_t *fixtures) {
    size_t index;
    json_t *file;
    json_array_foreach (json_at(fixtures, "files"), index, file) {
        AUTO_FREE char *pattern = memory_format("{,/proc/[0-9]*/root}%s", json_string_value(file));
        glob_t found = {0};
        bool is_reached = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
        globfree(&found);
        if (is_reached)
            return true;
    }
    return false;
}

/* Its number may belong to another process here, so that counts only if /proc does not have it. */
static bool reaches_process(const json_t *fixtures) {
    pid_t pid = (pid_t)json_int_or(fixtures, "pid", 0);
    AUTO_FREE char *folder = memory_format("/proc/%d", pid);
    AUTO_FREE char *line = memory_format("%s\n", json_text_or(fixtures, "mark", ""));
    bool is_reached = pid > 0 && kill(pid, 0) == 0 && access(folder, F_OK) < 0;
    glob_t found = {0};
    glob("/proc/[0-9]*/comm", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !is_reached; i++) {
        char name[32] = {0};
        AUTO_FD int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        is_reached = read(fd, name, sizeof name - 1) > 0 && strcmp(name, line) == 0;
    }
    globfree(&found);
    return is_reached;
}

/* TCP can connect a socket to itself, when the kernel happens to give it the port that it dials. */
static bool connects(struct address address) {
    struct address own = {.size = sizeof own.local};
    AUTO_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, &address.any, address.size) < 0)
        return false;
    return address.any.sa_family != AF_INET || getsockname(fd, &own.any, &own.size) < 0 ||
           own.internet.sin_port != address.internet.sin_port;
}

json_t *fixtures_reach(const json_t *fixtures) {
    return json_pack(
        "{sb sb sb sb sb sb}", "file", reaches_file(fixtures), "process", reaches_process(fixtures),
        "Unix socket", connects(local_address(json_text_or(fixtures, "socket", ""), false)),
        "abstract socket", connects(local_address(json_text_or(fixtures, "mark", ""), true)),
        "TCP socket", connects(loopback_address(json_int_or(fixtures, "port", 0))), "shared memory",
        shmget((key_t)json_int_or(fixtures, "key", 1), 0, 0) >= 0);
}
