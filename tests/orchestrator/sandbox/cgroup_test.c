/* Against a plain folder: which cgroup is chosen, and what is written there. */
#include "orchestrator/sandbox/cgroup.h"

#include "identity/policy/policy.h"
#include "tests/support/unit.h"

#include <sys/xattr.h>

static void put(const struct scratch *mount, const char *path, const char *text) {
    struct error err;
    cr_assert(file_write(mount->fd, path, span_of(text), &err), "%s", err.message);
}

static void expect_file(int fd, const char *path, const char *text) {
    struct error err;
    AUTO_BYTES struct bytes found = {.limit = KIB};
    cr_assert(file_read(fd, path, &found, &err), "%s", err.message);
    cr_assert_str_eq(bytes_span(&found).data, text);
}

static struct scratch mount_with_unit(void) {
    struct scratch mount = scratch_new();
    AUTO_FREE char *own = memory_format("%d\n", getpid());
    mkdirat(mount.fd, "unit", 0700);
    put(&mount, "unit/cgroup.controllers", "cpuset cpu io memory pids\n");
    put(&mount, "unit/cgroup.procs", own);
    put(&mount, "membership", "1:cpu:/other\n0::/unit\n");
    return mount;
}

/* `refusal` is NULL if the unit is to be chosen. */
static void expect_choice(const struct scratch *mount, bool named, const char *refusal) {
    struct error err;
    AUTO_FREE char *unit = memory_format("%s/unit", mount->path);
    AUTO_FREE char *membership = memory_format("%s/membership", mount->path);
    AUTO_FREE char *chosen = cgroup_choose(named ? unit : NULL, mount->path, membership, &err);
    cr_assert(refusal ? !chosen : text_equals(chosen, unit));
    if (refusal)
        assert_contains(err.message, refusal);
}

Test(cgroup, write_access_is_no_delegation_but_a_setting_is) {
    AUTO_SCRATCH struct scratch mount = mount_with_unit();
    expect_choice(&mount, false, "no cgroup is delegated");
    expect_choice(&mount, true, NULL);
    put(&mount, "membership", "1:cpu:/unit\n");
    expect_choice(&mount, false, "no cgroup v2");
}

Test(cgroup, the_mark_of_systemd_delegates) {
    AUTO_SCRATCH struct scratch mount = mount_with_unit();
    AUTO_FD int unit = openat(mount.fd, "unit", O_RDONLY | O_CLOEXEC);
    cr_assert_eq(
        fsetxattr(unit, "user.delegate", "1", 1, 0), 0,
        "this test needs /tmp on a file system with user extended attributes, such as ext4");
    expect_choice(&mount, false, NULL);
    put(&mount, "membership", "0::/unit/vitrine-server\n");
    expect_choice(&mount, false, NULL);
    put(&mount, "membership", "0::/unit/another.scope\n");
    expect_choice(&mount, false, "no cgroup is delegated");
}

Test(cgroup, one_that_is_shared_or_lacks_a_controller_is_not_used) {
    AUTO_SCRATCH struct scratch mount = mount_with_unit();
    put(&mount, "unit/cgroup.procs", "1\n2\n");
    expect_choice(&mount, true, "other processes are in it");
    put(&mount, "unit/cgroup.controllers", "cpuset memory pids\n");
    expect_choice(&mount, true, "lacks the cpu controller");
}

Test(cgroup, the_server_takes_a_leaf_and_a_session_gets_its_limits) {
    AUTO_SCRATCH struct scratch unit = scratch_new();
    struct error err;
    AUTO_FD int root = cgroup_take(unit.path, &err);
    AUTO_FREE char *own = memory_format("%d", getpid());
    expect_file(root, "vitrine-server/cgroup.procs", own);
    expect_file(root, "cgroup.subtree_control", "+cpu +memory +pids");
    AUTO_FD int events = cgroup_make(root, "a", &err);
    put(&unit, "session-a/memory.swap.max", "max");
    json_auto_t *document = unit_json("{'limits': {'memoryMb': 300, 'cpuShare': 25}}");
    AUTO_POLICY const struct policy *policy = policy_new(document);
    cr_assert(cgroup_add(root, "a", 77, &err) && cgroup_limit(root, "a", &policy->limits, &err));
    expect_file(root, "session-a/cgroup.procs", "77");
    expect_file(root, "session-a/memory.max", "314572800");
    expect_file(root, "session-a/memory.swap.max", "0");
    expect_file(root, "session-a/pids.max", "16384");
    expect_file(root, "session-a/cpu.weight", "25");

    cr_assert_eq(cgroup_read_memory(events), CGROUP_MEMORY_UNKNOWN);
    put(&unit, "session-a/memory.events", "low 0\noom 0\noom_kill 2\n");
    cr_assert_eq(cgroup_read_memory(events), CGROUP_MEMORY_WITHIN, "the machine's limit");
    put(&unit, "session-a/memory.events", "low 0\noom 1\noom_kill 0\n");
    cr_assert_eq(cgroup_read_memory(events), CGROUP_MEMORY_WITHIN);
    put(&unit, "session-a/memory.events", "low 0\noom 1\noom_kill 10\n");
    cr_assert(cgroup_ran_out_of_memory(root, "a"));
}

Test(cgroup, only_empty_cgroups_of_sessions_are_removed) {
    AUTO_SCRATCH struct scratch unit = scratch_new();
    struct error err;
    mkdirat(unit.fd, "session-left", 0700);
    mkdirat(unit.fd, "another", 0700);
    cr_assert(cgroup_add(unit.fd, "busy", 77, &err));
    cgroup_remove_empty(unit.fd);
    cr_assert_neq(faccessat(unit.fd, "session-left", F_OK, 0), 0);
    cr_assert_eq(faccessat(unit.fd, "another", F_OK, 0), 0);
    cr_assert_not(cgroup_remove(unit.fd, "busy"));
    cr_assert(cgroup_remove(unit.fd, "left"));
}

Test(cgroup, a_cgroup_that_is_killed_whole_needs_a_limit) {
    struct error err;
    AUTO_SCRATCH struct scratch mount = mount_with_unit();
    AUTO_FREE char *membership = memory_format("%s/membership", mount.path);
    AUTO_FD int fd = cgroup_open_own(mount.path, membership);
    put(&mount, "unit/memory.max", "max\n");
    put(&mount, "unit/memory.oom.group", "0\n");
    cr_assert(cgroup_check_kills(fd, &err) && cgroup_check_kills(-1, &err));
    put(&mount, "unit/memory.oom.group", "1\n");
    cr_assert_not(cgroup_check_kills(fd, &err));
    assert_contains(err.message, "singleProcessOOMKill");
    put(&mount, "unit/memory.max", "12884901888\n");
    cr_assert(cgroup_check_kills(fd, &err));
    cr_assert_eq(cgroup_memory_limit(fd), 12884901888);
}

Test(cgroup, caches_do_not_count_as_held_but_shared_memory_does) {
    AUTO_SCRATCH struct scratch folder = scratch_new();
    put(&folder, "memory.current", "1000\n");
    put(&folder, "memory.stat",
        "file 400\nshmem 100\ninactive_file 200\nactive_file 100\nslab_reclaimable 50\n");
    cr_assert_eq(cgroup_memory_held(folder.fd), 650);
}
