#include "orchestrator/session/upload_judge.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/policy/file_rules.h"

#include <sys/mman.h>
#include <sys/queue.h>

struct accepted {
    SLIST_ENTRY(accepted) link;
    struct kept_file file;
    bool is_in_page;
    size_t next_chunk; /* where the last chunk ended */
};

struct upload_judge {
    struct session *session;
    struct serial *serial;
    STAILQ_HEAD(, job) jobs; /* the first is under way */
    _Atomic size_t taken;
    SLIST_HEAD(, accepted) accepted; /* the newest first; only jobs touch it */
};

struct job {
    STAILQ_ENTRY(job) link;
    struct upload_judge *judge;
    bool (*work)(void *user, struct error *err);
    void (*done)(void *user, const struct error *failure);
    void *user;
};

static bool work_on_job(void *user, struct error *err) {
    const struct job *job = user;
    return job->work(job->user, err);
}

static void end_job(void *user, const struct error *failure) {
    struct job *job = user;
    struct upload_judge *judge = job->judge;
    job->work = NULL;
    job->done(job->user, failure);
    bool is_over = !job->work;
    if (is_over) {
        STAILQ_REMOVE_HEAD(&judge->jobs, link);
        free(job);
    }
    if (!STAILQ_EMPTY(&judge->jobs))
        serial_run(judge->serial, work_on_job, end_job, STAILQ_FIRST(&judge->jobs));
    if (is_over)
        session_step(judge->session, SESSION_ENDING);
}

void upload_judge_run(struct upload_judge *judge, bool (*work)(void *user, struct error *err),
                      void (*done)(void *user, const struct error *failure), void *user) {
    struct job *job = memory_new(sizeof *job);
    *job = (struct job){.judge = judge, .work = work, .done = done, .user = user};
    STAILQ_INSERT_TAIL(&judge->jobs, job, link);
    if (STAILQ_FIRST(&judge->jobs) == job)
        serial_run(judge->serial, work_on_job, end_job, job);
}

void upload_judge_go_on(struct upload_judge *judge, bool (*work)(void *user, struct error *err),
                        void (*done)(void *user, const struct error *failure)) {
    struct job *job = STAILQ_FIRST(&judge->jobs);
    job->work = work;
    job->done = done;
}

static void remember(struct upload_judge *judge, const struct kept_file *file, bool is_in_page) {
    struct accepted *accepted = memory_new(sizeof *accepted);
    *accepted = (struct accepted){.file = *file, .is_in_page = is_in_page};
    SLIST_INSERT_HEAD(&judge->accepted, accepted, link);
}

static bool holds_chunk(struct accepted *accepted, struct span chunk) {
    struct error err;
    size_t size = (size_t)accepted->file.size;
    AUTO_FD int fd = chunk.len && chunk.len <= size
                         ? file_open(SESSION_FOLDER_FD, accepted->file.path, O_RDONLY, &err)
                         : -1;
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

/* A form names a folder's files by their paths. */
static bool has_name(const struct kept_file *known, const struct kept_file *sent) {
    char one[sizeof known->name], other[sizeof sent->name];
    text_file_name(known->name, one, sizeof one);
    text_file_name(sent->name, other, sizeof other);
    return sent->is_nameless || text_equals(one, other);
}

static bool is_known(struct upload_judge *judge, const struct kept_file *file,
                     struct span content) {
    struct accepted *each;
    SLIST_FOREACH(each, &judge->accepted, link)
    if (has_name(&each->file, file) && text_equals(each->file.digest.hex, file->digest.hex))
        return true;
    SLIST_FOREACH(each, &judge->accepted, link)
    if (each->is_in_page && has_name(&each->file, file) && holds_chunk(each, content))
        return true;
    return false;
}

static bool keep(struct upload_judge *judge, struct kept_file *file, struct span content,
                 bool is_in_page, struct error *err) {
    const json_t *policy = judge->session->policy;
    file->size = (int64_t)content.len;
    if (!file_rules_admit(policy, "uploads", file->is_nameless ? NULL : file->name, judge->taken,
                          err) ||
        !file_rules_admit_size(policy, "uploads", file->size, err) ||
        !files_keep_bytes(file, policy, content, err)) {
        file->digest = crypto_digest(content);
        return false;
    }
    judge->taken++;
    remember(judge, file, is_in_page);
    return true;
}

bool upload_judge_keep(struct upload_judge *judge, struct kept_file *file, struct span content,
                       struct error *err) {
    return keep(judge, file, content, true, err);
}

struct download {
    struct upload_judge *judge;
    struct kept_file file;
};

static bool remember_download(void *user, struct error *err) {
    (void)err;
    const struct download *download = user;
    remember(download->judge, &download->file, true);
    return true;
}

static void on_download_remembered(void *user, const struct error *failure) {
    (void)failure;
    free(user);
}

bool upload_judge_admit_download(struct upload_judge *judge, const char *name, const char *path,
                                 struct error *err) {
    const json_t *policy = judge->session->policy;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, path, O_RDONLY, err);
    int64_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    if (fd < 0 || !file_rules_admit(policy, "uploads", name, judge->taken, err) ||
        !file_rules_admit_size(policy, "uploads", size, err) ||
        !file_rules_admit_content(policy, "uploads", name, fd, err))
        return false;
    struct download *download = memory_new(sizeof *download);
    *download = (struct download){judge, {.size = size}};
    TEXT_SET(download->file.name, name);
    TEXT_SET(download->file.path, path);
    judge->taken++;
    upload_judge_run(judge, remember_download, on_download_remembered, download);
    return true;
}

struct hearing {
    struct upload_judge *judge;
    struct upload_question question;
    char key[80];
    size_t next;           /* among the files of the question */
    struct kept_file file; /* the one that is being judged */
};

static struct span name_from_url(struct span url) {
    struct span path = url_split(url).path, last = {0};
    while (path.len)
        last = span_cut(&path, '/');
    return last.len ? last : SPAN("body");
}

/* Fails if no file is left that needs an entry. */
static bool find_next(void *user, struct error *err) {
    struct hearing *hearing = user;
    const struct upload_question *question = &hearing->question;
    struct kept_file *file = &hearing->file;
    for (; hearing->next < question->files.count; hearing->next++) {
        const struct sent_file *sent = &question->files.items[hearing->next];
        files_name(file, "upload", sent->name.data ? sent->name : name_from_url(question->url));
        file->is_nameless = !sent->name.data;
        if (!question->url.data)
            return true;
        file->digest = crypto_digest(sent->content);
        if (!is_known(hearing->judge, file, sent->content))
            return true;
    }
    return error_set(err, ERR_NOT_FOUND, "no file is left");
}

static bool hear(void *user, struct error *err) {
    struct hearing *hearing = user;
    const struct upload_question *question = &hearing->question;
    return keep(hearing->judge, &hearing->file, question->files.items[hearing->next++].content,
                !question->url.data, err);
}

static void give_verdict(struct hearing *hearing, const struct error *failure) {
    free(hearing->question.files.items);
    hearing->question.on_verdict(hearing->question.user, failure);
    free(hearing);
}

static json_t *url_of(const struct hearing *hearing) {
    struct span url = hearing->question.url;
    return url.data ? session_url(hearing->judge->session, url) : NULL;
}

static void on_found(void *user, const struct error *none);

static void on_heard(void *user, const struct error *failure) {
    struct hearing *hearing = user;
    struct error verdict = {ERR_UNAVAILABLE, "the upload cannot be written to the action log"};
    bool logged = files_record(hearing->judge->session, &hearing->file, &hearing->question.action,
                               json_pack("{so*}", "url", url_of(hearing)), failure) != NULL;
    if (failure)
        error_set(&verdict, failure->kind, "the file \"%s\" may not be uploaded: %.300s",
                  hearing->file.name, failure->message);
    if (failure || !logged)
        give_verdict(hearing, &verdict);
    else
        upload_judge_go_on(hearing->judge, find_next, on_found);
}

static void on_found(void *user, const struct error *none) {
    struct hearing *hearing = user;
    if (none) {
        give_verdict(hearing, NULL);
        return;
    }
    json_auto_t *url = url_of(hearing);
    files_announce(hearing->judge->session, &hearing->file, &hearing->question.action, url);
    upload_judge_go_on(hearing->judge, hear, on_heard);
}

void upload_judge_ask(struct upload_judge *judge, struct upload_question question) {
    bool ended = judge->session->state != SESSION_RUNNING;
    if (ended || !question.files.count) {
        bool refused = question.files.count > 0;
        free(question.files.items);
        question.on_verdict(question.user,
                            refused ? &(struct error){ERR_UNAVAILABLE, "the session ended"} : NULL);
        return;
    }
    struct hearing *hearing = memory_new(sizeof *hearing);
    *hearing = (struct hearing){.judge = judge, .question = question};
    TEXT_SET(hearing->key, question.action.key);
    hearing->question.action.key = question.action.key ? hearing->key : NULL;
    upload_judge_run(judge, find_next, on_found, hearing);
}

void upload_judge_stop(struct upload_judge *judge) {
    const struct job *job;
    STAILQ_FOREACH(job, &judge->jobs, link)
    session_await(judge->session, SESSION_ENDING);
}

struct upload_judge *upload_judge_new(struct session *session) {
    struct upload_judge *judge = memory_new(sizeof *judge);
    judge->session = session;
    STAILQ_INIT(&judge->jobs);
    judge->serial = serial_new(session->loop);
    return judge;
}

void upload_judge_free(struct upload_judge *judge) {
    for (struct accepted *each = SLIST_FIRST(&judge->accepted), *next; each; each = next) {
        next = SLIST_NEXT(each, link);
        free(each);
    }
    serial_free(judge->serial);
    free(judge);
}
