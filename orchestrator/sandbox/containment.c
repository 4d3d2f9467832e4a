#include "orchestrator/sandbox/containment.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/sandbox/arguments.h"
#include "orchestrator/sandbox/filter.h"
#include "orchestrator/sandbox/inside/fixtures.h"
#include "orchestrator/sandbox/inside/survey.h"
#include "orchestrator/sandbox/rig.h"

#include <sys/socket.h>
#include <sys/wait.h>

/* A process of its own, because starting a sandbox gives up root. */
struct neighbour {
    pid_t pid;
    int fd; /* it writes {fixtures, control} or {error} here, and lives until this is closed */
};

static json_t *ask(struct rig *rig, const char *method, const json_t *params) {
    return json_deep_copy(rig_call(rig, NULL, method, json_deep_copy(params)));
}

static _Noreturn void be_neighbour(const struct launch_plan *plan, int fd) {
    struct rig rig = {0};
    bool has_started = rig_start(&rig, plan);
    json_t *fixtures = has_started ? ask(&rig, "Probe.plant", NULL) : NULL;
    json_t *control = fixtures ? ask(&rig, "Probe.reach", fixtures) : NULL;
    json_t *said = control ? json_pack("{so so}", "fixtures", fixtures, "control", control)
                           : json_pack("{so}", "error", json_clean(rig.err.message));
    json_dumpfd(said, fd, JSON_COMPACT);
    shutdown(fd, SHUT_WR);
    bool ok = read(fd, &(char){0}, 1) == 0;
    if (has_started)
        rig_stop(&rig, true);
    _exit(!ok);
}

static json_t *start_neighbour(struct neighbour *neighbour, const struct launch_plan *plan,
                               struct error *err) {
    AUTO_FD int theirs = -1;
    if (!process_socket_pair(&neighbour->fd, &theirs, err))
        return NULL;
    neighbour->pid = fork();
    if (neighbour->pid == 0) {
        close(neighbour->fd);
        be_neighbour(plan, theirs);
    }
    drop_fd(&theirs);
    json_auto_t *said = json_loadfd(neighbour->fd, 0, NULL);
    if (json_at(said, "control"))
        return json_incref(said);
    error_set(err, ERR_UNAVAILABLE, "%s", json_text_or(said, "error", "the probe did not start"));
    return NULL;
}

static void add_check(json_t *checks, bool ok, const char *name) {
    json_array_append_new(checks, json_pack("{ss sb}", "name", name, "ok", ok));
}

/* `control` is what the fixtures' own side reaches of them. Without that, a miss proves nothing. */
static void add_reach_checks(json_t *checks, const char *whose, json_t *control,
                             const json_t *reached) {
    const char *kind;
    json_t *is_there;
    json_object_foreach (control, kind, is_there) {
        AUTO_FREE char *name = memory_format("reaches no %s of %s", kind, whose);
        add_check(checks, json_is_true(is_there) && json_is_false(json_object_get(reached, kind)),
                  name);
    }
}

static bool lists_number(const json_t *numbers, json_int_t number) {
    for (size_t i = 0; i < json_array_size(numbers); i++)
        if (json_integer_value(json_array_get(numbers, i)) == number)
            return true;
    return false;
}

/* A number that libseccomp cannot name is a gap in the table, or a call that is newer than it. */
static void add_calls(json_t *report, const json_t *survey, int64_t reported) {
    json_t *open = json_array(), *refused = json_array(), *checks = json_at(report, "checks");
    bool holds = json_at(survey, "openCalls") != NULL;
    int64_t ours = 0;
    for (uint32_t number = 0; number < SURVEY_CALLS; number++) {
        AUTO_FREE char *name = filter_call_name(number);
        if (!name)
            continue;
        bool is_open = lists_number(json_at(survey, "openCalls"), number);
        json_array_append_new(is_open ? open : refused, json_string(name));
        holds = holds && !(is_open && filter_refuses(name));
        ours += filter_refuses(name);
    }
    json_auto_t *families = json_pack("[iiii]", AF_UNIX, AF_INET, AF_INET6, AF_NETLINK);
    add_check(checks, holds && ours, "is refused each system call that the filter lists");
    add_check(checks, json_equal(families, json_at(survey, "openSocketFamilies")),
              "can open only Unix, IP and netlink sockets");
    add_check(checks, reported > 0, "has its refused calls reported for the log");
    json_put(report, "openCalls", open);
    json_put(report, "refusedCalls", refused);
}

static void add_survey_checks(json_t *checks, const struct launch_plan *plan,
                              const json_t *survey) {
    json_auto_t *loopback = json_pack("[s]", "lo");
    add_check(checks, !json_bool_or(survey, "capabilities", true), "has no capability");
    add_check(checks, !json_bool_or(survey, "rootWritable", true), "has a read-only root");
    add_check(checks, json_equal(json_at(survey, "interfaces"), loopback),
              "has no network but its own loopback");
    add_check(checks, json_int_or(survey, "descriptors", 1) == 0,
              "inherits no descriptor but its pipe and its output");
    AUTO_FREE char *own = survey_boot_id();
    const char *theirs = json_text_or(survey, "bootId", "");
    if (plan->settings.isolation == ISOLATION_VM)
        add_check(checks, *own && *theirs && !text_equals(own, theirs), "has a kernel of its own");
}

static json_t *examine(struct rig *rig, const struct launch_plan *plan, const json_t *host,
                       const json_t *other) {
    json_auto_t *control = fixtures_reach(host);
    json_auto_t *of_host = ask(rig, "Probe.reach", host);
    json_auto_t *of_other = ask(rig, "Probe.reach", json_at(other, "fixtures"));
    json_auto_t *survey = ask(rig, "Probe.survey", NULL);
    rig_stop(rig, survey);
    if (!of_host || !of_other || !survey)
        return NULL;

    json_t *report = json_pack("{sO* s[] so}", "kernel", json_at(survey, "kernel"), "checks",
                               "command", arguments_for(plan, ""));
    json_t *checks = json_at(report, "checks");
    add_reach_checks(checks, "the host", control, of_host);
    add_reach_checks(checks, "another session", json_at(other, "control"), of_other);
    add_survey_checks(checks, plan, survey);
    add_calls(report, survey, rig->refused_calls[plan->settings.isolation == ISOLATION_VM]);
    return report;
}

/* The fixtures are planted once root is given up, so that this process can remove them again. The
 * sandbox's own /tmp would hide a leak of the host's, which is why there is one in /var/tmp too. */
static json_t *try_walls(struct rig *rig, const struct launch_plan *plan, const json_t *other) {
    static const char *const folders[] = {"/var/tmp", "/tmp", "/dev/shm", NULL};
    if (!rig_start(rig, plan))
        return NULL;
    json_auto_t *host = fixtures_plant(folders, &rig->err);
    if (!host) {
        rig_stop(rig, true);
        return NULL;
    }
    json_t *report = examine(rig, plan, host, other);
    fixtures_remove(host);
    return report;
}

int containment_main(void) {
    struct rig rig = {0};
    struct neighbour neighbour = {.fd = -1};
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    bool ok = rig_read_plan(&plan, &rig.err);
    plan.runs_probe = true;
    json_auto_t *other = ok ? start_neighbour(&neighbour, &plan, &rig.err) : NULL;
    json_auto_t *report = other ? try_walls(&rig, &plan, other) : NULL;
    drop_fd(&neighbour.fd);
    if (neighbour.pid > 0)
        waitpid(neighbour.pid, NULL, 0);
    AUTO_FREE char *text = report ? json_compact(report) : NULL;
    puts(text ?: rig.err.message);
    return !report;
}
