#include "orchestrator/server/profiles/checkout.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/profiles/profiles_private.h"
#include "orchestrator/wire/handover.h"

static bool find_site(const struct profile_folder *folder, int64_t version,
                      struct launch_profile *out, struct error *err) {
    *out = (struct launch_profile){.version = version};
    AUTO_FD int fd = profile_folder_open(folder, version, PROFILE_FOLDER_SITE, &out->site_key, err);
    if (fd < 0)
        return false;
    TEXT_SET(out->identity, folder->identity);
    TEXT_SET(out->context, folder->context);
    out->site_id = vault_id(fd);
    return true;
}

bool checkout_open(const struct profiles *profiles, const char *identity, const char *context,
                   int64_t version, bool writes, struct checkout *out, struct error *err) {
    struct profile_folder folder = profile_store_folder(profiles->store, identity, context);
    *out = (struct checkout){.version = version, .jar_fd = -1};
    if (version == CHECKOUT_LATEST && !profile_folder_latest(&folder, &out->version, err))
        return false;
    if (writes && !profile_folder_has_room(&folder, err))
        return false;
    if (writes)
        profile_folder_new_key(&folder, &out->write_key);
    if (!out->version)
        return true;
    AUTO_FD int jar =
        profile_folder_open(&folder, out->version, PROFILE_FOLDER_JAR, &out->jar_key, err);
    if (jar < 0) {
        out->version = 0;
        return version != CHECKOUT_LATEST && err->kind == ERR_NOT_FOUND;
    }
    out->has_site = find_site(&folder, out->version, &out->site, err);
    if (!out->has_site && err->kind != ERR_NOT_FOUND)
        return false;
    out->jar_fd = take_fd(&jar);
    return true;
}

bool checkout_hand_over_jar(const struct profiles *profiles, const struct checkout *checkout,
                            const char *session, struct error *err) {
    if (checkout->jar_fd < 0)
        return true;
    AUTO_FD int folder = file_open(profiles->live_fd, session, O_RDONLY | O_DIRECTORY, err);
    return folder >= 0 && file_link(checkout->jar_fd, folder, HANDOVER_STORED_JAR, err);
}

bool checkout_latest_site(const struct profiles *profiles, const char *identity,
                          const char *context, struct launch_profile *out) {
    struct profile_folder folder = profile_store_folder(profiles->store, identity, context);
    int64_t version = 0;
    struct error ignored;
    if (profile_table_writer(&profiles->table, &folder))
        return false;
    return profile_folder_latest(&folder, &version, &ignored) &&
           find_site(&folder, version, out, &ignored);
}

bool checkout_hand_over_site(const struct profiles *profiles, const struct launch_profile *site,
                             int folder_fd, struct error *err) {
    struct profile_folder folder =
        profile_store_folder(profiles->store, site->identity, site->context);
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(&folder, site->version, PROFILE_FOLDER_SITE, &key, err);
    if (fd < 0)
        return false;
    /* Another file may have had this version's number before a deletion, or under a lost lease. */
    if (!text_equals(vault_id(fd).hex, site->site_id.hex))
        return error_set(err, ERR_UNAVAILABLE, "the profile has just been replaced; try again");
    return file_link(fd, folder_fd, HANDOVER_STORED_SITE, err);
}
