#include "orchestrator/fleet/import/source.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/catalog/catalog_migration.h"
#include "orchestrator/data/catalog/reindex.h"
#include "orchestrator/store/local/config_rows.h"
#include "orchestrator/store/local/extension_index.h"

#include <sys/file.h>

/* A backup has no lock file, and lacks the folders that would be empty. */
static bool open_folder(struct data_folder *data, struct error *err) {
    data->fd = open(data->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data_folder_is_node(data->fd))
        return error_set(err, ERR_CONFLICT,
                         "it is that of a node, whose data is in its fleet already; name the data "
                         "folder of a single server");
    if (data->fd < 0 || faccessat(data->fd, DATA_SERVER_KEY, R_OK, 0) < 0)
        return error_set(err, ERR_NOT_FOUND,
                         "cannot read its " DATA_SERVER_KEY ": %m; name the server's data folder, "
                         "and run this as its owner");
    const struct {
        const char *name;
        int *fd, flags;
    } parts[] = {{"lock", &data->lock_fd, 0},
                 {"live", &data->live_fd, O_DIRECTORY},
                 {"sessions", &data->sessions_fd, O_DIRECTORY},
                 {"profiles", &data->profiles_fd, O_DIRECTORY},
                 {"extensions", &data->extensions_fd, O_DIRECTORY}};
    for (size_t i = 0; i < COUNT(parts); i++) {
        *parts[i].fd = file_open(data->fd, parts[i].name, O_RDONLY | parts[i].flags, err);
        if (*parts[i].fd < 0 && err->kind != ERR_NOT_FOUND)
            return false;
    }
    if (data->lock_fd >= 0 && flock(data->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, ERR_CONFLICT,
                         "a server or another import is using it; stop that first");
    return data_folder_read_keys(data, NULL, err);
}

static bool pour_out(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

static bool copy_if_there(int from, int to, const char *name, struct error *err) {
    AUTO_FD int in = file_open(from, name, O_RDONLY, err);
    if (in < 0)
        return err->kind == ERR_NOT_FOUND;
    AUTO_FD int out = file_open(to, name, O_WRONLY | O_CREAT, err);
    return (out >= 0 && file_pour(in, pour_out, &out, err)) ||
           error_prefix(err, "cannot copy " CATALOG_FILE " to TMPDIR");
}

static bool load_copy(struct source *source, const char *folder, struct error *err) {
    AUTO_FD int to = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!copy_if_there(source->data.fd, to, CATALOG_FILE, err) ||
        !copy_if_there(source->data.fd, to, CATALOG_FILE "-wal", err))
        return false;
    source->catalog = catalog_open(NULL, folder, CATALOG_FILE, false, err);
    if (!source->catalog)
        return error_prefix(err, "the copy of its catalog");
    /* With any timestamp URL, the upgrade takes the timestamps from the audit log. */
    const struct settings settings = {.data = source->data.path, .timestamp_url = ""};
    json_auto_t *deletions = json_object();
    return catalog_migration_finish(source->catalog, &settings, err) &&
           config_rows_load(source->catalog, source->config, deletions, err);
}

/* SQLite writes even to a database that it only reads, and an old catalog needs an upgrade. The
 * copy loses its name at once, so that an interruption does not leave it behind. */
static bool load_catalog(struct source *source, struct error *err) {
    AUTO_FREE char *folder = memory_format("%s/vitrine-import-XXXXXX", source_scratch_folder());
    if (!mkdtemp(folder))
        return error_set(err, ERR_SYSTEM, "cannot make %.300s: %m; set TMPDIR", folder);
    bool ok = load_copy(source, folder, err);
    AUTO_FD int parent = open(source_scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct error ignored;
    file_remove_tree(parent, strrchr(folder, '/') + 1, &ignored);
    return ok;
}

static bool load_extensions(struct source *source, struct error *err) {
    if (source->data.extensions_fd < 0)
        return true;
    json_auto_t *lists = extension_index_read(source->data.extensions_fd, err);
    const char *name;
    json_t *list;
    json_object_foreach (lists, name, list)
        if (json_at(config_identity(source->config, name), "policy"))
            json_object_set(config_identity(source->config, name), "extensions", list);
    return lists != NULL;
}

static bool refuse_unsealed(const char *id, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "its session %s is not sealed; start the server, let its sessions end, and "
                     "stop it again",
                     id);
}

static bool check_unused(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    return !S_ISDIR(entry->stat.st_mode) || !reindex_was_used(entry->dir_fd, entry->name) ||
           refuse_unsealed(entry->name, err);
}

static bool check_all_sealed(const struct source *source, struct error *err) {
    json_auto_t *rows = catalog_run_now(
        source->catalog, "SELECT id FROM sessions WHERE NOT sealed LIMIT 1", NULL, err);
    if (json_array_size(rows))
        return refuse_unsealed(json_text_at(json_array_get(rows, 0), "id"), err);
    return rows && (source->data.live_fd < 0 ||
                    file_walk(source->data.live_fd, 1, check_unused, NULL, err));
}

bool source_open(struct source *source, const char *path, struct error *err) {
    *source = (struct source){.data = {.path = path,
                                       .fd = -1,
                                       .lock_fd = -1,
                                       .live_fd = -1,
                                       .sessions_fd = -1,
                                       .profiles_fd = -1,
                                       .extensions_fd = -1},
                              .config = config_new(NULL)};
    if (!open_folder(&source->data, err) || !load_catalog(source, err) ||
        !load_extensions(source, err) || !check_all_sealed(source, err) ||
        !trust_add_data_folder(&source->trust, path, err))
        return error_prefix(err, "data folder %s", path);
    struct digest name = mac_sign(&source->data.mac_key, "import", SPAN(""));
    memcpy(source->instance, name.hex, sizeof source->instance - 1);
    return true;
}

void source_close(struct source *source) {
    struct data_folder *data = &source->data;
    int *fds[] = {&data->fd,          &data->lock_fd,     &data->live_fd,
                  &data->sessions_fd, &data->profiles_fd, &data->extensions_fd};
    for (size_t i = 0; i < COUNT(fds); i++)
        drop_fd(fds[i]);
    catalog_close(source->catalog);
    json_decref(source->config);
}

const char *source_scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}
