/* The tier vm: QEMU's microvm runs in the sandbox, and the browser runs in that. */
#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/sandbox/inside/guest.h"
#include "orchestrator/sandbox/mounts.h"
#include "orchestrator/sandbox/tier.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#define QEMU "qemu-system-x86_64"
#define KVM "/dev/kvm"
#define KERNEL_PREFIX "vmlinuz-"
#define OUTSIDE_MB 512 /* of limits.memoryMb, for QEMU, the host, the recorder and the folders */

/* Debian's kernels for clouds have no 9p. */
static char *newest_kernel(void) {
    char *newest = NULL;
    glob_t found = {0};
    glob("/boot/" KERNEL_PREFIX "*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        AUTO_FREE char *driver =
            memory_format("/lib/modules/%s/kernel/fs/9p", path + strlen("/boot/" KERNEL_PREFIX));
        if (access(driver, F_OK) == 0 && (!newest || strverscmp(path, newest) > 0))
            newest = found.gl_pathv[i];
    }
    newest = newest ? memory_text(newest) : NULL;
    globfree(&found);
    return newest;
}

static bool find_kernel(const char *named, struct launch_vm *vm, struct error *err) {
    AUTO_FREE char *path = named ? memory_text(named) : newest_kernel();
    if (!path)
        return error_set(err, ERR_UNAVAILABLE,
                         "/boot has no kernel with 9p for the guest; install one (sudo apt-get "
                         "install linux-image-amd64), or name one in the setting vm.kernel");
    if (!realpath(path, vm->kernel) || access(vm->kernel, R_OK) < 0)
        return error_set(err, ERR_UNAVAILABLE,
                         "cannot read the guest's kernel %.200s (%m); name a copy that every user "
                         "may read in the setting vm.kernel",
                         path);
    const char *name = strrchr(vm->kernel, '/') + 1;
    snprintf(vm->modules, sizeof vm->modules, "/lib/modules/%s",
             name + (text_starts(name, KERNEL_PREFIX) ? strlen(KERNEL_PREFIX) : 0));
    return access(vm->modules, R_OK) == 0 ||
           error_set(err, ERR_UNAVAILABLE,
                     "the guest's kernel has no modules in %.200s; the setting vm.kernel must name "
                     "a file " KERNEL_PREFIX "VERSION whose modules are installed",
                     vm->modules);
}

static bool can_run_guests(void) {
#ifdef __x86_64__
    return CPU_FEATURE_PRESENT(VMX) || CPU_FEATURE_PRESENT(SVM);
#else
    return false;
#endif
}

/* A host that is root gives that up before QEMU starts, so it needs the device's group. */
static bool find_kvm(struct launch_vm *vm, struct error *err) {
    /* Some virtual machines have the device all the same, and a guest on it never boots. */
    if (!can_run_guests())
        return error_set(err, ERR_UNAVAILABLE,
                         "this processor offers neither VT-x nor AMD-V; use a machine with "
                         "hardware virtualisation, or a virtual one with nested virtualisation");
    struct stat device;
    if (stat(KVM, &device) < 0)
        return error_set(err, ERR_UNAVAILABLE,
                         "this machine has no " KVM "; load the module kvm_intel or kvm_amd, and "
                         "give a container --device " KVM);
    bool is_for_all = device.st_mode & S_IWOTH;
    bool is_for_group = device.st_gid != 0 && device.st_mode & S_IWGRP;
    if (geteuid() == 0 ? !is_for_all && !is_for_group : access(KVM, R_OK | W_OK) < 0)
        return error_set(err, ERR_UNAVAILABLE,
                         "the browsers' user may not open " KVM "; give it the group kvm and the "
                         "mode 660, and add the server's user to that group");
    vm->kvm_group = is_for_all ? 0 : device.st_gid;
    return true;
}

static bool find_qemu(struct launch_vm *vm, struct error *err) {
    struct utsname system;
    struct path found;
    if (uname(&system) < 0 || !text_equals(system.machine, "x86_64"))
        return error_set(err, ERR_UNAVAILABLE, "QEMU's microvm is for x86-64 alone");
    return (process_find_on_path(QEMU, &found) && realpath(found.text, vm->qemu)) ||
           error_set(err, ERR_UNAVAILABLE,
                     QEMU " is not on PATH; install it: sudo apt-get install qemu-system-x86");
}

static bool plan_vm(const struct sandbox_settings *settings, struct launch_plan *plan,
                    struct error *err) {
    plan->vm.is_emulated = settings->vm_emulate;
    return (find_qemu(&plan->vm, err) && find_kernel(settings->vm_kernel, &plan->vm, err) &&
            (plan->vm.is_emulated || find_kvm(&plan->vm, err))) ||
           error_prefix(err, "browser.isolation is \"vm\", and Vitrine never uses a weaker tier");
}

static void add_mounts(json_t *arguments, const struct launch_plan *plan) {
    static const char *const folders[] = GUEST_WRITABLE_FOLDERS;
    static const char *const firmware[] = {"/usr/share/qemu", "/usr/share/seabios"};
    ADD(arguments, "--ro-bind", plan->vm.qemu, SANDBOX_QEMU, "--ro-bind", plan->vm.kernel,
        SANDBOX_KERNEL, "--ro-bind", plan->vm.modules, SANDBOX_MODULES);
    for (size_t i = 0; i < COUNT(firmware); i++)
        ADD(arguments, "--ro-bind-try", firmware[i], firmware[i]);
    if (!plan->vm.is_emulated)
        ADD(arguments, "--dev-bind", KVM, KVM);

    mounts_add_libraries(arguments, SANDBOX_GUEST_ROOT);
    ADD(arguments, "--dir", SANDBOX_EXTENSIONS, "--dir", SANDBOX_GUEST_ROOT "/proc", "--dir",
        SANDBOX_GUEST_ROOT "/dev");
    for (size_t i = 0; i < COUNT(folders); i++) {
        ADD(arguments, "--dir");
        ADD_FORMAT(arguments, SANDBOX_GUEST_ROOT "%s", folders[i]);
    }
}

static void add_starter(json_t *arguments, const struct launch_plan *plan) {
    ADD(arguments, SANDBOX_VM, plan->vm.is_emulated ? "tcg" : "kvm");
    ADD_FORMAT(arguments, "%lld", (long long)plan->settings.vm_memory_mb - OUTSIDE_MB);
}

const struct tier vm_tier = {
    {{"vitrine-init", SANDBOX_INIT}, {"vitrine-vm", SANDBOX_VM}, {"vitrine-guest", SANDBOX_GUEST}},
    SANDBOX_GUEST_ROOT,
    plan_vm,
    add_mounts,
    add_starter};
