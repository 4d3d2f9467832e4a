#include "orchestrator/store/profile_store.h"

#include "base/text.h"

struct profile_folder profile_store_folder(const struct profile_store *store, const char *identity,
                                           const char *context) {
    struct profile_folder folder = store->root;
    TEXT_SET(folder.identity, identity);
    TEXT_SET(folder.context, context);
    return folder;
}

struct profile_folder profile_offers_of(const struct profile_folder *folder) {
    struct profile_folder offers = *folder;
    TEXT_SET(offers.context, profile_folder_offer_context(folder->context).text);
    return offers;
}

bool profile_is_same(const struct profile_folder *one, const struct profile_folder *other) {
    return text_equals(one->identity, other->identity) && text_equals(one->context, other->context);
}

bool profile_refuse_held(const struct profile_folder *folder, const struct profile_writer *writer,
                         struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the profile %s/%s is being written by the session %s (key %s); end that "
                     "session, or read a copy with persist: false",
                     folder->identity, folder->context, writer->session, writer->key);
}

bool profile_refuse_deleted(const struct profile_folder *folder, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the identity \"%s\" was deleted meanwhile; try again if it is back",
                     folder->identity);
}
