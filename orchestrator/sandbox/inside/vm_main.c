/* vitrine-vm kvm|tcg MEMORY_MB PROGRAM ARGUMENTS...: runs the program in a virtual machine. It
 * starts the outer end of the conduit, and becomes QEMU. QEMU is thus inside the sandbox, so a
 * guest that breaks out of it has only reached where a browser of the other tier begins. */
#include "base/memory.h"
#include "orchestrator/sandbox/inside/conduit.h"
#include "orchestrator/sandbox/inside/guest.h"
#include "orchestrator/sandbox/inside/initramfs.h"
#include "orchestrator/sandbox/inside/supervisor.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#define BOOT_OPTIONS "console=ttyS0 loglevel=1 panic=-1 reboot=t apparmor=0 cryptomgr.notests"

struct command {
    const char *words[96];
    size_t count;
};

static void add(struct command *qemu, const char *option, const char *value) {
    qemu->words[qemu->count++] = option;
    if (value)
        qemu->words[qemu->count++] = value;
}

static void add_port(struct command *qemu, enum guest_port port, int fd) {
    add(qemu, "-chardev", memory_format("socket,id=port%d,fd=%d", port, fd));
    add(qemu, "-device", memory_format("virtserialport,nr=%d,chardev=port%d", port, port));
}

static void add_folder(struct command *qemu, const char *path, const char *options) {
    size_t id = qemu->count;
    add(qemu, "-fsdev",
        memory_format("local,id=folder%zu,path=%s,security_model=none,multidevs=remap%s", id, path,
                      options));
    add(qemu, "-device", memory_format("virtio-9p-device,fsdev=folder%zu,mount_tag=%s", id, path));
}

static int64_t count_ticks(void) {
#ifdef __x86_64__
    return (int64_t)__builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* An emulated guest has the host's time stamp counter. It would measure the counter's rate against
 * an emulated timer, which fails on a busy machine and leaves the boot stuck. */
static int64_t measure_tick_khz(void) {
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    int64_t ticks = -count_ticks();
    usleep(200000);
    clock_gettime(CLOCK_MONOTONIC, &to);
    ticks += count_ticks();
    return ticks * 1000000 / ((to.tv_sec - from.tv_sec) * 1000000000 + to.tv_nsec - from.tv_nsec);
}

static void add_machine(struct command *qemu, const char *accelerator, const char *memory_mb) {
    bool is_kvm = strcmp(accelerator, "kvm") == 0;
    add(qemu, "-machine", "microvm,pcie=off,usb=off,mem-merge=off");
    add(qemu, "-accel", is_kvm ? "kvm" : "tcg,tb-size=256");
    /* A guest has no use for guests of its own, and emulated AVX is slower than none. */
    add(qemu, "-cpu", is_kvm ? "host,-vmx,-svm" : "Nehalem");
    add(qemu, "-append",
        is_kvm ? BOOT_OPTIONS
               : memory_format(BOOT_OPTIONS " no_timer_check tsc=reliable tsc_early_khz=%lld",
                               (long long)measure_tick_khz()));
    add(qemu, "-smp", "2");
    add(qemu, "-m", memory_mb);
    add(qemu, "-nodefaults", NULL);
    add(qemu, "-no-user-config", NULL);
    add(qemu, "-no-reboot", NULL);
    add(qemu, "-display", "none");
    add(qemu, "-nic", "none");
    add(qemu, "-L", "/usr/share/qemu");
    add(qemu, "-L", "/usr/share/seabios");
    add(qemu, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny");
    add(qemu, "-global", "virtio-mmio.force-legacy=false");
    add(qemu, "-device", "virtio-rng-device");
    add(qemu, "-device", "virtio-balloon-device,free-page-reporting=on");
    add(qemu, "-chardev", "socket,id=console,fd=2");
    add(qemu, "-serial", "chardev:console");
}

/* The conduit's end ends QEMU too, since the browser would have no network without it. */
static int start_conduit(void) {
    int pair[2];
    pid_t qemu = getpid();
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 ? -1 : fork();
    if (child < 0)
        return -1;
    if (child == 0) {
        dup2(pair[0], STDIN_FILENO);
        close_range(SANDBOX_FD_COMMANDS, ~0U, 0);
        conduit_dial(STDIN_FILENO, SANDBOX_GATE_PORT);
        _exit(kill(qemu, SIGTERM) < 0);
    }
    close(pair[0]);
    return pair[1];
}

int main(int argc, char **argv) {
    static const char *const folders[] = GUEST_WRITABLE_FOLDERS;
    static struct command qemu = {{SANDBOX_QEMU}, 1};
    if (argc < 4)
        return 2;
    int gate = start_conduit();
    if (gate < 0)
        return !failed_to("start the conduit to the gate");
    int initramfs = initramfs_make(argv + 3);
    if (initramfs < 0)
        return 1;

    add_machine(&qemu, argv[1], argv[2]);
    add(&qemu, "-kernel", SANDBOX_KERNEL);
    add(&qemu, "-initrd", memory_format("/proc/self/fd/%d", initramfs));
    add(&qemu, "-device", "virtio-serial-device,max_ports=4");
    add_port(&qemu, GUEST_PORT_CDP, SANDBOX_FD_COMMANDS); /* one socket serves both ways */
    add_port(&qemu, GUEST_PORT_GATE, gate);
    add_port(&qemu, GUEST_PORT_REPORTS, SANDBOX_FD_GUEST_REPORTS);
    add_folder(&qemu, SANDBOX_GUEST_ROOT, ",readonly=on");
    for (size_t i = 0; i < COUNT(folders); i++)
        add_folder(&qemu, folders[i], "");
    close(SANDBOX_FD_REPLIES);
    execv(SANDBOX_QEMU, (char *const *)qemu.words);
    return !failed_to("start QEMU");
}
