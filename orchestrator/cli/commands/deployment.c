#include "orchestrator/cli/commands/deployment.h"

#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/sandbox/apparmor.h"
#include "orchestrator/sandbox/cgroup.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>

#define PROPERTIES_SIZE 256

/* Without Ubuntu's rules, a build in a checkout does well without a profile. */
bool deployment_has_apparmor(const struct settings *settings) {
    (void)settings;
    struct apparmor apparmor = apparmor_read();
    return apparmor.mode[0] || apparmor.enforced_on_caller[0] || apparmor.restricts_namespaces ||
           apparmor.has_bubblewrap_profile;
}

char *deployment_check_apparmor(const struct settings *settings, struct error *err) {
    (void)settings;
    struct apparmor apparmor = apparmor_read();
    if (!apparmor.enforced_on_caller[0] && text_equals(apparmor.mode, "enforce"))
        return memory_text("the profile vitrine is loaded and enforcing");
    AUTO_FREE char *obstacle = apparmor_obstacle(&apparmor);
    if (obstacle)
        error_set(err, ERR_UNAVAILABLE, "%s", obstacle);
    else if (apparmor.enforced_on_caller[0])
        return memory_format("the profile %s is enforcing", apparmor.enforced_on_caller);
    else
        error_set(err, ERR_UNAVAILABLE,
                  "the profile vitrine is in %s mode, and confines nothing; load the shipped one "
                  "(installing.md)",
                  apparmor.mode);
    return NULL;
}

static void on_shown(void *properties, int status, struct span output) {
    if (status == 0)
        span_copy(output, properties, PROPERTIES_SIZE);
}

/* Leaves `properties` empty where systemd does not answer. */
static void show_unit(char properties[PROPERTIES_SIZE]) {
    struct path systemctl;
    struct error err;
    properties[0] = '\0';
    if (access("/run/systemd/system", F_OK) < 0 || !process_find_on_path("systemctl", &systemctl))
        return;
    const char *argv[] = {systemctl.text, "show", "vitrine.service",
                          "--property=LoadState,PrivateTmp,NotifyAccess,OOMPolicy", NULL};
    uv_loop_t loop;
    uv_loop_init(&loop);
    process_run(&loop, argv, SPAN(""), -1, on_shown, properties, &err);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

bool deployment_has_unit(const struct settings *settings) {
    (void)settings;
    char properties[PROPERTIES_SIZE];
    show_unit(properties);
    return strstr(properties, "LoadState=loaded");
}

char *deployment_check_unit(const struct settings *settings, struct error *err) {
    (void)settings;
    char properties[PROPERTIES_SIZE];
    show_unit(properties);
    const char *private_tmp = strstr(properties, "PrivateTmp=no")
                                  ? ""
                                  : "; a restart deletes running sessions' extensions, so set "
                                    "PrivateTmp=no";
    const char *notify =
        strstr(properties, "NotifyAccess=none")
            ? "; TimeoutStopSec can cut a drain short and leave sessions unsealed, "
              "so set NotifyAccess=main"
            : "";
    const char *oom = strstr(properties, "OOMPolicy=continue")
                          ? ""
                          : "; one browser that runs out of memory stops the server, so set "
                            "OOMPolicy=continue";
    if (!*private_tmp && !*notify && !*oom)
        return memory_text(
            "vitrine.service keeps sessions through a restart, and waits for a drain");
    error_set(err, ERR_UNAVAILABLE, "run `systemctl edit vitrine`%s%s%s", private_tmp, notify, oom);
    return NULL;
}

bool deployment_is_killed_whole(const struct settings *settings) {
    (void)settings;
    AUTO_FD int fd = cgroup_open_own(CGROUP_MOUNT, CGROUP_MEMBERSHIP);
    return cgroup_is_killed_whole(fd);
}

char *deployment_check_kills(const struct settings *settings, struct error *err) {
    (void)settings;
    AUTO_FD int fd = cgroup_open_own(CGROUP_MOUNT, CGROUP_MEMBERSHIP);
    if (!cgroup_check_kills(fd, err))
        return NULL;
    return memory_format(
        "the server ends its largest browser before the container reaches %lld MiB",
        (long long)(cgroup_memory_limit(fd) / (int64_t)MIB));
}

bool deployment_is_pod(const struct settings *settings) {
    (void)settings;
    return getenv("KUBERNETES_SERVICE_HOST");
}

/* Any answer will do, even that the name is unknown. */
char *deployment_check_dns(const struct settings *settings, struct error *err) {
    (void)settings;
    struct __res_state resolver = {0};
    unsigned char answer[NS_PACKETSZ];
    char server[INET6_ADDRSTRLEN] = "in /etc/resolv.conf";
    if (res_ninit(&resolver) < 0) {
        error_set(err, ERR_SYSTEM, "cannot read /etc/resolv.conf: %m");
        return NULL;
    }
    if (resolver.nsaddr_list[0].sin_family == AF_INET)
        inet_ntop(AF_INET, &resolver.nsaddr_list[0].sin_addr, server, sizeof server);
    bool answers = res_nquery(&resolver, "kubernetes.default.svc.cluster.local", ns_c_in, ns_t_a,
                              answer, sizeof answer) >= 0 ||
                   resolver.res_h_errno != TRY_AGAIN;
    res_nclose(&resolver);
    if (answers)
        return memory_format("the name server %s answers", server);
    error_set(err, ERR_UNAVAILABLE,
              "the name server %s does not answer; if it is a node-local cache, add its address to "
              "the network policy vitrine-to-nodes-and-dns",
              server);
    return NULL;
}
