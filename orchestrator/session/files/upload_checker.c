#include "orchestrator/session/files/upload_checker.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"

#include <sys/mman.h>
#include <sys/queue.h>

struct accepted {
    LIST_ENTRY(accepted) link;
    struct kept_file file;
    bool is_in_page;
    size_t next_chunk; /* where the last chunk ended */
};

struct job {
    STAILQ_ENTRY(job) link;
    struct upload_checker *checker;
    bool (*work)(void *user, struct error *err);
    void (*done)(void *user, const struct error *failure);
    void *user;
};

struct upload_checker {
    struct session *session;
    struct file_log *log;
    struct serial *serial;
    STAILQ_HEAD(, job) jobs; /* the first is under way */
    _Atomic size_t taken;
    LIST_HEAD(, accepted) accepted; /* the newest first; only jobs touch it */
};

static bool work_on_job(void *user, struct error *err) {
    const struct job *job = user;
    return job->work(job->user, err);
}

static void on_job_step_done(void *user, const struct error *failure) {
    struct job *job = user;
    struct upload_checker *checker = job->checker;
    job->work = NULL;
    job->done(job->user, failure);
    bool is_over = !job->work;
    if (is_over) {
        STAILQ_REMOVE_HEAD(&checker->jobs, link);
        free(job);
    }
    if (!STAILQ_EMPTY(&checker->jobs))
        serial_run(checker->serial, work_on_job, on_job_step_done, STAILQ_FIRST(&checker->jobs));
    if (is_over)
        session_step(checker->session, SESSION_ENDING);
}

void upload_checker_run(struct upload_checker *checker, bool (*work)(void *user, struct error *err),
                        void (*done)(void *user, const struct error *failure), void *user) {
    struct job *job = memory_new(sizeof *job);
    *job = (struct job){.checker = checker, .work = work, .done = done, .user = user};
    STAILQ_INSERT_TAIL(&checker->jobs, job, link);
    if (STAILQ_FIRST(&checker->jobs) == job)
        serial_run(checker->serial, work_on_job, on_job_step_done, job);
}

void upload_checker_continue(struct upload_checker *checker,
                             bool (*work)(void *user, struct error *err),
                             void (*done)(void *user, const struct error *failure)) {
    struct job *job = STAILQ_FIRST(&checker->jobs);
    job->work = work;
    job->done = done;
}

static void remember(struct upload_checker *checker, const struct kept_file *file,
                     bool is_in_page) {
    struct accepted *accepted = memory_new(sizeof *accepted);
    *accepted = (struct accepted){.file = *file, .is_in_page = is_in_page};
    LIST_INSERT_HEAD(&checker->accepted, accepted, link);
}

static bool holds_chunk(struct accepted *accepted, struct span chunk) {
    struct error err;
    size_t size = (size_t)accepted->file.size;
    if (!chunk.len || chunk.len > size)
        return false;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, accepted->file.path, O_RDONLY, &err);
    char *whole = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (whole == MAP_FAILED)
        return false;
    const char *at =
        memmem(whole + accepted->next_chunk, size - accepted->next_chunk, chunk.data, chunk.len);
    if (!at && accepted->next_chunk)
        at = memmem(whole, size, chunk.data, chunk.len);
    if (at)
        accepted->next_chunk = (size_t)(at - whole) + chunk.len;
    munmap(whole, size);
    return at != NULL;
}

/* Only the last part of a name counts, because a form names a folder's files by their paths. */
static bool has_name(const struct kept_file *known, const struct kept_file *sent) {
    char one[sizeof known->name], other[sizeof sent->name];
    text_file_name(known->name, one, sizeof one);
    text_file_name(sent->name, other, sizeof other);
    return sent->is_nameless || text_equals(one, other);
}

static bool is_known(struct upload_checker *checker, const struct kept_file *file,
                     struct span content) {
    struct accepted *each;
    LIST_FOREACH (each, &checker->accepted, link)
        if (has_name(&each->file, file) && text_equals(each->file.digest.hex, file->digest.hex))
            return true;
    LIST_FOREACH (each, &checker->accepted, link)
        if (each->is_in_page && has_name(&each->file, file) && holds_chunk(each, content))
            return true;
    return false;
}

static bool allows_name_and_size(const struct upload_checker *checker, const char *name,
                                 int64_t size, struct error *err) {
    const struct file_rules *rules = &checker->session->policy->uploads;
    return file_rules_allow_name(rules, name, checker->taken, err) &&
           file_rules_allow_size(rules, size, err);
}

static bool keep(struct upload_checker *checker, struct kept_file *file, struct span content,
                 bool is_in_page, struct error *err) {
    file->size = (int64_t)content.len;
    if (!allows_name_and_size(checker, file->is_nameless ? NULL : file->name, file->size, err) ||
        !kept_file_keep_bytes(file, &checker->session->policy->uploads, content, err)) {
        file->digest = crypto_digest(content);
        return false;
    }
    checker->taken++;
    remember(checker, file, is_in_page);
    return true;
}

bool upload_checker_keep(struct upload_checker *checker, struct kept_file *file,
                         struct span content, struct error *err) {
    return keep(checker, file, content, true, err);
}

struct given_download {
    struct upload_checker *checker;
    struct kept_file file;
};

static bool remember_download(void *user, struct error *err) {
    (void)err;
    const struct given_download *download = user;
    remember(download->checker, &download->file, true);
    return true;
}

static void on_download_remembered(void *user, const struct error *failure) {
    (void)failure;
    free(user);
}

bool upload_checker_admit_download(struct upload_checker *checker, const char *name,
                                   const char *path, struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, path, O_RDONLY, err);
    if (fd < 0)
        return false;
    int64_t size = lseek(fd, 0, SEEK_END);
    if (!allows_name_and_size(checker, name, size, err) ||
        !file_rules_allow_content(&checker->session->policy->uploads, name, fd, err))
        return false;
    struct given_download *download = memory_new(sizeof *download);
    *download = (struct given_download){checker, {.size = size}};
    TEXT_SET(download->file.name, name);
    TEXT_SET(download->file.path, path);
    checker->taken++;
    upload_checker_run(checker, remember_download, on_download_remembered, download);
    return true;
}

/* A check under way. For each file it alternates between the job's thread, which does the work, and
 * the loop, which logs it. */
struct checking {
    struct upload_checker *checker;
    struct upload_check check;
    char key[SESSION_KEY_SIZE];
    json_t *logged_url;
    size_t next;           /* among the check's files */
    struct kept_file file; /* the one that is being checked */
};

static struct span name_from_url(struct span url) {
    struct span path = url_split(url).path, last = {0};
    while (path.len)
        last = span_cut(&path, '/');
    return last.len ? last : SPAN("body");
}

/* Fails if no file is left that needs an entry. */
static bool find_next(void *user, struct error *err) {
    struct checking *checking = user;
    const struct upload_check *check = &checking->check;
    struct kept_file *file = &checking->file;
    for (; checking->next < check->files.count; checking->next++) {
        const struct sent_file *sent = &check->files.items[checking->next];
        kept_file_init(file, "upload", sent->name.data ? sent->name : name_from_url(check->url));
        file->is_nameless = !sent->name.data;
        if (!check->url.data)
            return true;
        file->digest = crypto_digest(sent->content);
        if (!is_known(checking->checker, file, sent->content))
            return true;
    }
    return error_set(err, ERR_NOT_FOUND, "no file is left");
}

static bool keep_next(void *user, struct error *err) {
    struct checking *checking = user;
    const struct upload_check *check = &checking->check;
    struct span content = check->files.items[checking->next++].content;
    return keep(checking->checker, &checking->file, content, !check->url.data, err);
}

static void give_verdict(struct checking *checking, const struct error *failure) {
    free(checking->check.files.items);
    checking->check.on_verdict(checking->check.user, failure);
    json_decref(checking->logged_url);
    free(checking);
}

static void on_found(void *user, const struct error *none_left);

static void on_kept(void *user, const struct error *failure) {
    struct checking *checking = user;
    struct error verdict = {ERR_UNAVAILABLE, "the upload cannot be written to the action log"};
    bool is_logged = file_log_finish(checking->checker->log, &checking->file,
                                     &checking->check.action, checking->logged_url, failure);
    if (failure)
        error_set(&verdict, failure->kind, "the file \"%s\" may not be uploaded: %.300s",
                  checking->file.name, failure->message);
    if (failure || !is_logged)
        give_verdict(checking, &verdict);
    else
        upload_checker_continue(checking->checker, find_next, on_found);
}

static void on_found(void *user, const struct error *none_left) {
    struct checking *checking = user;
    struct upload_checker *checker = checking->checker;
    if (none_left) {
        give_verdict(checking, NULL);
        return;
    }
    if (checking->check.url.data && !checking->logged_url)
        checking->logged_url = journal_url(checker->session->journal, checking->check.url);
    file_log_start(checker->log, &checking->file, &checking->check.action, checking->logged_url);
    upload_checker_continue(checker, keep_next, on_kept);
}

void upload_checker_check(struct upload_checker *checker, struct upload_check check) {
    static const struct error ended = {ERR_UNAVAILABLE, "the session ended"};
    if (!check.files.count || checker->session->state != SESSION_RUNNING) {
        free(check.files.items);
        check.on_verdict(check.user, check.files.count ? &ended : NULL);
        return;
    }
    struct checking *checking = memory_new(sizeof *checking);
    *checking = (struct checking){.checker = checker, .check = check};
    TEXT_SET(checking->key, check.action.key);
    checking->check.action.key = check.action.key ? checking->key : NULL;
    upload_checker_run(checker, find_next, on_found, checking);
}

static void stop(void *user) {
    struct upload_checker *checker = user;
    for (const struct job *job = STAILQ_FIRST(&checker->jobs); job; job = STAILQ_NEXT(job, link))
        session_await(checker->session, SESSION_ENDING);
}

struct upload_checker *upload_checker_new(struct session *session, struct file_log *log) {
    struct upload_checker *checker = memory_new(sizeof *checker);
    checker->session = session;
    checker->log = log;
    STAILQ_INIT(&checker->jobs);
    checker->serial = serial_new(session->loop);
    return checker;
}

static void destroy(void *user) {
    struct upload_checker *checker = user;
    for (struct accepted *each = LIST_FIRST(&checker->accepted), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
    serial_free(checker->serial);
    free(checker);
}

const struct part upload_checker_part = {.stop = stop, .free = destroy};
