#include "orchestrator/sandbox/inside/survey.h"

#include "base/memory.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define TRIAL_MARK 0x77616c6cL /* as the sixth argument */
#define FAMILIES 64
#define DESCRIPTORS 256

char *survey_boot_id(void) {
    char id[37] = {0};
    AUTO_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    return memory_text(read(fd, id, sizeof id - 1) > 0 ? id : "");
}

static bool has_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    return syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted || sets[1].permitted;
}

static bool is_root_writable(void) {
    static const char *const folders[] = {"/", "/usr/lib", "/etc", "/usr/share/fonts"};
    struct statvfs mount;
    for (size_t i = 0; i < COUNT(folders); i++)
        if (statvfs(folders[i], &mount) == 0 && !(mount.f_flag & ST_RDONLY))
            return true;
    return false;
}

/* A kernel with tunnel modules gives each namespace their devices, which are down. */
static json_t *list_interfaces(void) {
    json_t *names = json_array();
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_flags & IFF_UP && !json_lists(names, each->ifa_name))
            json_array_append_new(names, json_clean(each->ifa_name));
    freeifaddrs(all);
    return names;
}

static int count_descriptors(void) {
    int count = 0;
    for (int fd = SANDBOX_FD_REPLIES + 1; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) == 0; /* the probe's own are close-on-exec */
    return count;
}

/* Adds a filter that gives each marked call to a tracer. There is none, so such a call fails with
 * ENOSYS and never runs. A filter that refuses the call outranks this one, and gives its own error.
 * Every call can thus be tried without any effect. */
static bool make_trials_harmless(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool ok = filter != NULL;
    for (int call = 0; ok && call < SURVEY_CALLS; call++)
        ok = seccomp_rule_add_exact(filter, SCMP_ACT_TRACE(0), call, 1,
                                    SCMP_A5(SCMP_CMP_EQ, TRIAL_MARK, 0)) == 0;
    ok = ok && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return ok;
}

static bool is_open(long call, long first_argument) {
    enum { URETPROBE = 335, UPROBE }; /* no filter sees these, and they end any other caller */
    if (call == URETPROBE || call == UPROBE)
        return true;
    return syscall(call, first_argument, 0L, 0L, 0L, 0L, TRIAL_MARK) >= 0 || errno == ENOSYS;
}

static void add_open_calls(json_t *survey) {
    if (!make_trials_harmless())
        return;
    json_t *calls = json_array(), *families = json_array();
    for (long call = 0; call < SURVEY_CALLS; call++)
        if (is_open(call, AF_UNIX))
            json_array_append_new(calls, json_integer(call));
    for (long family = 0; family < FAMILIES; family++)
        if (is_open(SYS_socket, family))
            json_array_append_new(families, json_integer(family));
    json_put(survey, "openCalls", calls);
    json_put(survey, "openSocketFamilies", families);
}

json_t *survey_take(void) {
    struct utsname system = {0};
    uname(&system);
    AUTO_FREE char *boot_id = survey_boot_id();
    json_t *survey =
        json_pack("{ss ss sb sb so si}", "bootId", boot_id, "kernel", system.release,
                  "capabilities", has_capabilities(), "rootWritable", is_root_writable(),
                  "interfaces", list_interfaces(), "descriptors", count_descriptors());
    add_open_calls(survey);
    return survey;
}
